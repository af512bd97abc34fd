"""How a run looks in a notebook cell, as HTML and as plain text. Both are bounded in size."""

from html import escape

from taskwood.agent.outline import Outline, and_more, look_of, status_of, tool_of, totals
from taskwood.plans.plan import ROOT
from taskwood.runs.answers import CHOICES
from taskwood.runs.record import Json
from taskwood.text import as_json, clip, one_line, printable

MAX_ROWS, MAX_QUESTIONS, MAX_ARGUMENTS = 100, 10, 30
LINE_LIMIT, DETAIL_LIMIT, ANSWER_LIMIT = 160, 1_000, 10_000

# Every colour is mixed with the cell's own text colour, so any theme fits with no need to know it.
STYLE = """
.tw{--line:color-mix(in srgb,currentColor 20%,transparent);--wash:#8881;max-width:60em;
 box-sizing:border-box;margin:.3em 0;padding:.8em 1em;border:1px solid var(--line);
 border-radius:10px;font:14px/1.5 system-ui,sans-serif;text-align:left}
.tw .tw-good{--tone:#12b35c}.tw .tw-bad{--tone:#fa3e3e}.tw .tw-asks{--tone:#f59700}
.tw .tw-busy,.tw .tw-tool{--tone:#2f81f7}.tw .tw-quiet{--tone:#888}
.tw .tw-sign,.tw .tw-pill,.tw .tw-tool{flex:none;padding:0 .6em;border-radius:1em;font-size:12px;
 color:color-mix(in srgb,var(--tone) 65%,currentColor);
 background:color-mix(in srgb,var(--tone) 16%,transparent)}
.tw .tw-sign{width:19px;padding:0;line-height:19px;text-align:center;font-weight:700}
.tw .tw-tool{border-radius:4px;padding:0 .4em;font-family:ui-monospace,monospace}
.tw .tw-row{display:flex;gap:.55em;align-items:center;min-height:28px;white-space:nowrap}
.tw summary.tw-row{cursor:pointer;border-radius:6px}.tw summary:hover{background:var(--wash)}
.tw .tw-title,.tw .tw-note{overflow:hidden;text-overflow:ellipsis}
.tw .tw-note{flex:1 1 0;opacity:.7;font-size:13px}
.tw .tw-head{font-size:15px;font-weight:600}
.tw .tw-tree{margin-left:9px;padding-left:16px;border-left:1px solid var(--line)}
.tw .tw-text{white-space:pre-wrap;overflow-wrap:anywhere;max-height:24em;overflow:auto}
.tw details>.tw-text{margin:2px 0 6px 27px;padding:.4em .7em;border-radius:6px;
 background:var(--wash);font:12px/1.5 ui-monospace,monospace}
.tw .tw-card{margin-top:.7em;padding:.5em .8em;border-left:3px solid var(--tone);
 border-radius:6px;background:color-mix(in srgb,var(--tone) 9%,transparent)}
.tw .tw-args{display:grid;grid-template-columns:fit-content(30%) 1fr;gap:0 1em;margin:.3em 0;
 font:13px/1.5 ui-monospace,monospace}
.tw .tw-small{opacity:.7;font-size:12px}.tw>.tw-small{margin-top:.6em}
"""


def as_html(run: Json) -> str:
    status = run["status"]
    head = _tag("tw-head tw-title", _line(run["title"]), "span")
    pill = _tag(f"tw-pill tw-{look_of(status)[1]}", status.replace("_", " "), "span")
    parts = [
        _box("tw-row", _sign(status), head, pill),
        _branch(Outline(run["tasks"], MAX_ROWS), ROOT),
        *map(_question_card, run["questions"][:MAX_QUESTIONS]),
    ]
    if (more := len(run["questions"]) - MAX_QUESTIONS) > 0:
        parts.append(_tag("tw-small", f"{and_more(more)} in run.questions"))
    if answer := _answer(run):
        parts.append(_box(f"tw-card tw-{look_of(status)[1]}", _tag("tw-text", answer)))
    parts.append(_tag("tw-small", totals(run)))
    # Without the last two classes, Jupyter typesets whatever stands between two dollar signs.
    return f"<style>{STYLE}</style>" + _box("tw tex2jax_ignore mathjax_ignore", *parts)


def as_text(run: Json) -> str:
    lines = [f"{look_of(run['status'])[0]} {_line(run['title'])}"]
    outline = Outline(run["tasks"], MAX_ROWS)
    lines += [branch + _text_row(outline, row) for branch, row in outline.rows()]
    for question in run["questions"][:MAX_QUESTIONS]:
        lines += ["", f"? {_whole(question['text'])}  ({_hint(question)})"]
        lines += [f"    {name}: {value}" for name, value in _arguments(question)]
    if (more := len(run["questions"]) - MAX_QUESTIONS) > 0:
        lines.append(f"{and_more(more)} in run.questions")
    if answer := _answer(run):
        lines += ["", answer]
    return printable("\n".join([*lines, "", f"{run['status']} · {totals(run)}"]))


def _text_row(outline: Outline, row: Json | int) -> str:
    if isinstance(row, int):
        return and_more(row)
    cells = filter(None, map(_line, [row["title"], tool_of(row), outline.note(row)]))
    return f"{look_of(status_of(row))[0]} {'  '.join(cells)}"


def _branch(outline: Outline, parent: str) -> str:
    rows = [_row(outline, task) + _branch(outline, task["id"]) for task in outline.children[parent]]
    if more := outline.left_out[parent]:
        rows.append(_tag("tw-row tw-small", f"{and_more(more)} in run.tasks"))
    return _box("tw-tree", *rows) if rows else ""


def _row(outline: Outline, task: Json) -> str:
    facts = {
        "id": task["id"],
        "status": task["status"],
        "after": ", ".join(task["dependsOn"]),
        "args": task["args"] and as_json(task["args"]),
        "result": task["result"],
        "error": task["error"],
    }
    details = (f"{name}: {clip(text, DETAIL_LIMIT)}" for name, text in facts.items() if text)
    summary = [
        _sign(status_of(task)),
        _tag("tw-title", _line(task["title"]), "span"),
        _tag("tw-tool", _line(tool_of(task)), "span") if tool_of(task) else "",
        _tag("tw-note", _line(outline.note(task)), "span"),
    ]
    opened = _tag("tw-text", "\n".join(details))
    return f"<details>{_box('tw-row', *summary, name='summary')}{opened}</details>"


def _question_card(question: Json) -> str:
    cells = [
        _tag("tw-text tw-small", name) + _tag("tw-text", value)
        for name, value in _arguments(question)
    ]
    return _box(
        "tw-card tw-asks",
        _tag("tw-text", _whole(question["text"])),
        _box("tw-args", *cells) if cells else "",
        _tag("tw-small", _hint(question)),
    )


def _arguments(question: Json) -> list[tuple[str, str]]:
    pairs = list((question["args"] or {}).items())
    shown = [
        (_line(name), _whole(value if isinstance(value, str) and value.strip() else as_json(value)))
        for name, value in pairs[:MAX_ARGUMENTS]
    ]
    more = len(pairs) - len(shown)
    return [*shown, ("…", f"{more:,} more in run.questions")] if more else shown


def _whole(text: str) -> str:
    """What is to be approved is never shortened without saying so."""
    more = len(text) - DETAIL_LIMIT
    cut = f"{text[:DETAIL_LIMIT]}… [{more:,} more characters in run.questions]"
    return cut if more > 0 else text


def _hint(question: Json) -> str:
    choices = CHOICES.get(question["kind"], "in your own words")
    return f"{question['id']} · task {_line(question['taskId'])} · answer {choices}"


def _answer(run: Json) -> str:
    return clip(run["finalAnswer"] or run["error"] or "", ANSWER_LIMIT)


def _sign(status: str) -> str:
    sign, tone = look_of(status)
    return f'<span class="tw-sign tw-{tone}" title="{escape(status)}">{sign}</span>'


def _line(text: str) -> str:
    return one_line(text, LINE_LIMIT)


def _tag(classes: str, text: str, name: str = "div") -> str:
    """The only way by which a user's, a model's or a tool's text gets into the HTML."""
    return _box(classes, escape(printable(text)), name=name)


def _box(classes: str, *markup: str, name: str = "div") -> str:
    return f'<{name} class="{classes}">{"".join(markup)}</{name}>'
