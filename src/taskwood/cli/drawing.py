"""How a run looks in a terminal."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from taskwood.core.plan import ROOT
from taskwood.core.record import Json
from taskwood.core.text import as_json, one_line, printable

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
LOOKS = {
    "pending": ("○", "dim"),
    "in_progress": ("●", "cyan"),
    "waiting": ("?", "bold yellow"),
    "needUserInput": ("?", "bold yellow"),
    "completed": ("✓", "green"),
    "cancelled": ("⊘", "yellow"),
    "skipped": ("–", "dim"),
}
FAILED = ("✗", "red")
# Which rows stay on a screen that is too small for all.
URGENCY = {"needUserInput": 0, "in_progress": 1, "pending": 3, "completed": 4}


def icon(status: str, *, spins: bool = False) -> Text:
    if spins and status == "in_progress":
        return Text(SPINNER[int(time.monotonic() * 12) % len(SPINNER)], "cyan")
    return Text(*LOOKS.get(status, FAILED))


def status_label(status: str) -> Text:
    sign = icon(status)
    return Text(f"{sign.plain} {status.replace('_', ' ')}", sign.style)


def tree(run: Json, *, height: int | None = None, is_live: bool = False) -> RenderableType:
    """The title, a row for each task (the most urgent, if they exceed `height`), and the totals."""
    rows = list(_rows(_children(run["tasks"]), ROOT, ""))
    hidden = max(len(rows) - max(height - 3, 1), 0) if height else 0
    if hidden:
        ranked = sorted(range(len(rows)), key=lambda at: URGENCY.get(rows[at][1]["status"], 2))
        rows = [rows[at] for at in sorted(ranked[:-hidden])]
    head = Text.assemble(icon(run["status"], spins=is_live), " ", (_line(run["title"]), "bold"))
    if is_live and not run["tasks"]:
        head.append("  planning…", "dim")
    lines = [head, *(task_row(task, branch, is_live=is_live) for branch, task in rows)]
    if hidden:
        lines.append(Text(f"   … and {hidden} more", "dim"))
    lines.append(Text(_totals(run), "dim"))
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return Group(*lines)


def task_row(task: Json, branch: str = "", *, is_live: bool = False) -> Text:
    status = "skipped" if task["skipped"] else task["status"]
    title_style = "dim" if task["skipped"] else ""
    row = Text.assemble((branch, "dim"), icon(status, spins=is_live), " ")
    row.append(_line(task["title"]), title_style)
    if task["tool"] and not task["title"].startswith(task["tool"]):
        row.append(f"  {_line(task['tool'])}", "blue")
    if (seconds := _seconds(task)) >= 1:
        row.append(f"  {seconds:.0f}s", "dim")
    if task["status"] == "pending":
        row.append(_as_planned(task), "dim")
    elif task["userQuestion"]:
        row.append(f"  {_line(task['userQuestion'])}", "yellow")
    elif task.get("isParent") and not task["skipped"]:
        pass  # its children's rows say it all
    elif task["error"]:
        row.append(f"  {_line(task['error'])}", "dim" if task["skipped"] else icon(status).style)
    elif task["result"]:
        row.append(f"  {_line(task['result'])}", "dim")
    return row


def question_card(question: Json) -> RenderableType:
    """The question, and for a call its exact arguments, never shortened."""
    text = Text.assemble(icon("waiting"), " ", (printable(question["text"]), "bold"))
    text.append(f"  {question['id']}, task {printable(question['taskId'])}", "dim")
    if not question["args"]:
        return text
    arguments = Table.grid(padding=(0, 2))
    arguments.add_column(style="blue", overflow="fold")
    arguments.add_column(overflow="fold")
    for name, value in question["args"].items():
        shown = value if isinstance(value, str) and value.strip() else as_json(value)
        arguments.add_row(Text(printable(name)), Text(printable(shown)))
    return Group(text, Padding.indent(arguments, 4))


def table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    """Only the last column wraps, so that ids and names can be copied."""
    drawn = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings[:-1]:
        drawn.add_column(heading, no_wrap=True)
    drawn.add_column(headings[-1], overflow="fold")
    for row in rows:
        drawn.add_row(*(c if isinstance(c, Text) else Text(printable(str(c))) for c in row))
    return drawn


def _as_planned(task: Json) -> str:
    parts = [
        task["forEach"] is not None and f"for each of {task['forEach']}",
        task["when"] is not None and f"if {task['when']}",
        " → ".join(subtask["tool"] or subtask["title"] for subtask in task["template"]),
        as_json(task["args"]) if task["args"] else task["description"],
    ]
    return "".join(f"  {_line(part)}" for part in parts if part)


def _children(tasks: list[Json]) -> dict[str, list[Json]]:
    children = defaultdict(list)
    for task in tasks:
        children[task["parent"]].append(task)
    return children


def _rows(children: dict[str, list[Json]], parent: str, indent: str) -> Iterator[tuple[str, Json]]:
    for task in children.get(parent, ()):
        is_last = task is children[parent][-1]
        branch = indent + ("└─ " if is_last else "├─ ")
        if task["id"] in children:
            yield branch, task | {"isParent": True, "args": None}
            yield from _rows(children, task["id"], indent + ("   " if is_last else "│  "))
        else:
            yield branch, task


def _totals(run: Json) -> str:
    metrics = run["metrics"]
    tokens = metrics["inputTokens"] + metrics["outputTokens"]
    parts = [
        f"run {run['runId']}",
        run["status"].replace("_", " "),
        _count(metrics["toolCalls"], "tool call"),
        _count(metrics["modelCalls"], "model call"),
        *[_count(tokens, "token")] * bool(tokens),
        f"{metrics['durationSeconds']:.1f}s",
    ]
    return " · ".join(parts)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _seconds(task: Json) -> float:
    if not task["startedAt"] or not (task["completedAt"] or task["status"] == "in_progress"):
        return 0
    end = datetime.fromisoformat(task["completedAt"]) if task["completedAt"] else datetime.now(UTC)
    return (end - datetime.fromisoformat(task["startedAt"])).total_seconds()


def _line(text: str) -> str:
    return printable(one_line(text, 240))
