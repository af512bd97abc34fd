"""How a run looks in a notebook cell, as HTML and as plain text. Both are bounded in size."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from html import escape

from taskwood.core.answers import CHOICES
from taskwood.core.plan import ROOT
from taskwood.core.record import Json
from taskwood.core.text import as_json, clip, one_line, printable

MAX_ROWS, MAX_QUESTIONS, MAX_ARGUMENTS = 100, 10, 30
LINE_LIMIT, DETAIL_LIMIT, ANSWER_LIMIT = 160, 1_000, 10_000
LOOKS = {  # the sign and the tone
    "pending": ("○", "quiet"),
    "in_progress": ("●", "busy"),
    "waiting": ("?", "asks"),
    "needUserInput": ("?", "asks"),
    "completed": ("✓", "good"),
    "cancelled": ("⊘", "asks"),
    "skipped": ("–", "quiet"),
}
FAILED = ("✗", "bad")
# Which rows stay when there are too many. Failures rank 1.
URGENCY = {"needUserInput": 0, "in_progress": 2, "pending": 3, "completed": 4, "skipped": 4}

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


class _Outline:
    """The tasks to show: the most urgent, each with its ancestors, in their written order."""

    def __init__(self, tasks: list[Json]) -> None:
        parents = {task["id"]: task["parent"] for task in tasks}
        kept = {ROOT}
        for task in sorted(tasks, key=lambda task: URGENCY.get(_status(task), 1)):
            if len(kept) > MAX_ROWS:
                break
            task_id = task["id"]
            while task_id not in kept:
                kept.add(task_id)
                task_id = parents[task_id]
        self.parents = set(parents.values())
        self.left_out = Counter(task["parent"] for task in tasks if task["id"] not in kept)
        self.children: dict[str, list[Json]] = defaultdict(list)
        for task in tasks:
            if task["id"] in kept:
                self.children[task["parent"]].append(task)

    def note(self, task: Json) -> str:
        """The one thing worth reading beside a task's title."""
        if task["id"] in self.parents and not task["skipped"]:
            return ""
        planned = as_json(task["args"]) if task["args"] and not task["completedAt"] else ""
        return _line(task["userQuestion"] or task["error"] or task["result"] or planned)


def as_html(run: Json) -> str:
    status = run["status"]
    head = _tag("tw-head tw-title", _line(run["title"]), "span")
    pill = _tag(f"tw-pill tw-{_look(status)[1]}", status.replace("_", " "), "span")
    parts = [
        _box("tw-row", _sign(status), head, pill),
        _branch(_Outline(run["tasks"]), ROOT),
        *map(_question_card, run["questions"][:MAX_QUESTIONS]),
    ]
    if (more := len(run["questions"]) - MAX_QUESTIONS) > 0:
        parts.append(_tag("tw-small", f"{_more(more)} in run.questions"))
    if answer := _answer(run):
        parts.append(_box(f"tw-card tw-{_look(status)[1]}", _tag("tw-text", answer)))
    parts.append(_tag("tw-small", _totals(run)))
    # Without the last two classes, Jupyter typesets whatever stands between two dollar signs.
    return f"<style>{STYLE}</style>" + _box("tw tex2jax_ignore mathjax_ignore", *parts)


def as_text(run: Json) -> str:
    lines = [f"{_look(run['status'])[0]} {_line(run['title'])}"]
    lines += _text_rows(_Outline(run["tasks"]), ROOT, "")
    for question in run["questions"][:MAX_QUESTIONS]:
        lines += ["", f"? {_whole(question['text'])}  ({_hint(question)})"]
        lines += [f"    {name}: {value}" for name, value in _arguments(question)]
    if (more := len(run["questions"]) - MAX_QUESTIONS) > 0:
        lines.append(f"{_more(more)} in run.questions")
    if answer := _answer(run):
        lines += ["", answer]
    return printable("\n".join([*lines, "", f"{run['status']} · {_totals(run)}"]))


def _text_rows(outline: _Outline, parent: str, indent: str) -> Iterator[str]:
    children, more = outline.children[parent], outline.left_out[parent]
    for task in children:
        is_last = task is children[-1] and not more
        cells = filter(None, [_line(task["title"]), _tool(task), outline.note(task)])
        yield f"{indent}{'└─' if is_last else '├─'} {_look(_status(task))[0]} {'  '.join(cells)}"
        yield from _text_rows(outline, task["id"], indent + ("   " if is_last else "│  "))
    if more:
        yield f"{indent}└─ {_more(more)}"


def _branch(outline: _Outline, parent: str) -> str:
    rows = [_row(outline, task) + _branch(outline, task["id"]) for task in outline.children[parent]]
    if more := outline.left_out[parent]:
        rows.append(_tag("tw-row tw-small", f"{_more(more)} in run.tasks"))
    return _box("tw-tree", *rows) if rows else ""


def _row(outline: _Outline, task: Json) -> str:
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
        _sign(_status(task)),
        _tag("tw-title", _line(task["title"]), "span"),
        _tag("tw-tool", _tool(task), "span") if _tool(task) else "",
        _tag("tw-note", outline.note(task), "span"),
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


def _totals(run: Json) -> str:
    metrics = run["metrics"]
    counts = {"tool call": metrics["toolCalls"], "model call": metrics["modelCalls"]}
    if tokens := metrics["inputTokens"] + metrics["outputTokens"]:
        counts["token"] = tokens
    counted = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    return " · ".join([f"run {run['runId']}", *counted, f"{metrics['durationSeconds']:.1f}s"])


def _status(task: Json) -> str:
    return "skipped" if task["skipped"] else str(task["status"])


def _look(status: str) -> tuple[str, str]:
    return LOOKS.get(status, FAILED)


def _sign(status: str) -> str:
    sign, tone = _look(status)
    return f'<span class="tw-sign tw-{tone}" title="{escape(status)}">{sign}</span>'


def _tool(task: Json) -> str:
    tool = task["tool"] or ""
    return "" if task["title"].startswith(tool) else _line(tool)


def _more(count: int) -> str:
    return f"… and {count:,} more"


def _line(text: str) -> str:
    return one_line(text, LINE_LIMIT)


def _tag(classes: str, text: str, name: str = "div") -> str:
    """The only way by which a user's, a model's or a tool's text gets into the HTML."""
    return _box(classes, escape(printable(text)), name=name)


def _box(classes: str, *markup: str, name: str = "div") -> str:
    return f'<{name} class="{classes}">{"".join(markup)}</{name}>'
