"""What the terminal and the notebook both show of a run. Each gives it its own colours."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from taskwood.plans.plan import ROOT
from taskwood.runs.record import Json
from taskwood.text import as_json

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
# Which rows stay when there are too many. Failures rank 2.
URGENCY = {"needUserInput": 0, "in_progress": 1, "pending": 3, "completed": 4, "skipped": 4}


class Outline:
    """The tasks to show: the most urgent, each with its ancestors, in their written order."""

    def __init__(self, tasks: list[Json], max_rows: int) -> None:
        parents = {task["id"]: task["parent"] for task in tasks}
        kept = {ROOT}
        for task in sorted(tasks, key=lambda task: URGENCY.get(status_of(task), 2)):
            if len(kept) > max_rows:
                break
            task_id = task["id"]
            while task_id not in kept:
                kept.add(task_id)
                task_id = parents[task_id]
        self._parents = set(parents.values())
        self.left_out = Counter(task["parent"] for task in tasks if task["id"] not in kept)
        self.children: dict[str, list[Json]] = defaultdict(list)
        for task in tasks:
            if task["id"] in kept:
                self.children[task["parent"]].append(task)

    def rows(self, parent: str = ROOT, indent: str = "") -> Iterator[tuple[str, Json | int]]:
        """Each row's branch of the tree, with its task or the number of tasks left out there."""
        children, more = self.children[parent], self.left_out[parent]
        for task in children:
            is_last = task is children[-1] and not more
            yield indent + ("└─ " if is_last else "├─ "), task
            yield from self.rows(task["id"], indent + ("   " if is_last else "│  "))
        if more:
            yield indent + "└─ ", more

    def note(self, task: Json) -> str:
        """A parent's children say it all."""
        return "" if task["id"] in self._parents and not task["skipped"] else note_on(task)


def note_on(task: Json) -> str:
    """The one thing worth reading beside a task's title."""
    if task["completedAt"] or task["userQuestion"]:
        return str(task["userQuestion"] or task["error"] or task["result"] or "")
    as_planned = [
        task["forEach"] is not None and f"for each of {task['forEach']}",
        task["when"] is not None and f"if {task['when']}",
        " → ".join(subtask["tool"] or subtask["title"] for subtask in task["template"]),
        as_json(task["args"]) if task["args"] else task["description"],
    ]
    return " · ".join(part for part in as_planned if part)


def status_of(task: Json) -> str:
    return "skipped" if task["skipped"] else str(task["status"])


def look_of(status: str) -> tuple[str, str]:
    return LOOKS.get(status, FAILED)


def tool_of(task: Json) -> str:
    """Nothing, if the title names it already."""
    tool = task["tool"] or ""
    return "" if task["title"].startswith(tool) else tool


def and_more(count: int) -> str:
    return f"… and {count:,} more"


def totals(run: Json) -> str:
    metrics = run["metrics"]
    counts = {"tool call": metrics["toolCalls"], "model call": metrics["modelCalls"]}
    if tokens := metrics["inputTokens"] + metrics["outputTokens"]:
        counts["token"] = tokens
    counted = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    return " · ".join([f"run {run['runId']}", *counted, f"{metrics['durationSeconds']:.1f}s"])
