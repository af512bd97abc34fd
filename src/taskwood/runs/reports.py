"""A parent's outcome from its children's, with no model."""

from collections.abc import Iterable
from dataclasses import replace

from taskwood.runs.entries import FAILURES, Outcome, Task, TaskStatus
from taskwood.runs.evidence import describe_call
from taskwood.runs.state import RunState
from taskwood.text import clip, one_line

RESULT_LIMIT = 4_000  # of one result among several; the task itself keeps it whole
JOIN_LIMIT = 40_000


def only_fed_another(state: RunState, task: Task) -> bool:
    """Whether another task took the result further, so that a reader needs little of it."""
    return any(
        reader.status == "completed" and not reader.skipped for reader in state.readers(task)
    )


def join(state: RunState, parent: Task) -> Outcome:
    """A parent completes only if all its children did."""
    children = state.children(parent)
    statuses = {child.status for child in children}
    if statuses == {"completed"}:
        outcome = Outcome("completed", skipped=all(child.skipped for child in children))
    else:
        status: TaskStatus = "failed" if statuses & FAILURES else "cancelled"
        shortfalls = _shortfalls(state, state.descendants(parent))
        outcome = Outcome(status, error=_listed(shortfalls), ended_by="rule", shortfalls=shortfalls)
    done = [child for child in children if _has_work_to_show(state, child)]
    shown = [child for child in done if not only_fed_another(state, child)] or done
    if len(shown) == 1 and outcome.status == "completed" and not shown[0].skipped:
        own = shown[0].outcome
        assert own is not None
        return replace(outcome, result=own.result, call=own.call)
    entries = (_entry(child.title, state.result(child) or "") for child in shown)
    return replace(outcome, result=bounded(state, entries, len(shown), JOIN_LIMIT) or None)


def with_all_that_went_wrong(state: RunState, outcome: Outcome) -> Outcome:
    """The root's outcome as the final answer, which never leaves out a failure."""
    call = state.calls[outcome.call] if outcome.call else None
    answer = outcome.result or (call.result if call else "")
    error, shortfalls = outcome.error or "", outcome.shortfalls
    if outcome.ended_by == "cancel":
        shortfalls = _shortfalls(state, (t for t in state.tasks.values() if t.ended_by != "cancel"))
        error = f"{_listed(shortfalls)}\n{error}".strip()
    additions = [
        state.describe_failed(change)
        for change in state.calls.values()
        if change.changing and change.failed and one_line(change.result, 300) not in error
    ]
    additions = [note for note in dict.fromkeys(additions) if note not in answer]
    additions += [
        state.phrases.left_in_doubt.format(call=describe_call(call))
        for call in state.calls.values()
        if call.state in ("started", "abandoned")
    ]
    if error:
        additions.append(f"{state.phrases.not_done}\n{error}" if shortfalls else error)
    if not additions:
        return outcome
    notes = bounded(state, additions, len(additions), JOIN_LIMIT)
    return replace(outcome, result=f"{answer}\n\n{notes}".strip())


def bounded(state: RunState, entries: Iterable[str], count: int, limit: int) -> str:
    return "\n".join(_fitting(state, entries, count, limit)).strip()


def _fitting(state: RunState, entries: Iterable[str], count: int, limit: int) -> list[str]:
    """As many of the `count` entries as fit, and the number of the rest."""
    kept: list[str] = []
    for entry in entries:
        limit -= len(entry)
        if kept and limit < 0:
            return [*kept, state.phrases.and_more.format(count=count - len(kept))]
        kept.append(entry)
    return kept


def _has_work_to_show(state: RunState, task: Task) -> bool:
    is_partly_done = state.is_parent(task) and bool(task.outcome and task.outcome.result)
    return task.status == "completed" or is_partly_done


def _entry(title: str, result: str) -> str:
    result = clip(result.strip(), RESULT_LIMIT)
    return f"{title}:\n{result}\n" if "\n" in result else f"{title}: {result}"


def _shortfalls(state: RunState, tasks: Iterable[Task]) -> list[str]:
    undone = [t for t in tasks if t.ended and t.status != "completed" and not state.was_opened(t)]
    causes = [task for task in undone if not task.skipped] or undone
    lines = (f"{task.title} ({task.id}): {one_line(task.error or '', 600)}" for task in causes)
    kept = _fitting(state, lines, len(causes), RESULT_LIMIT)
    if causes is not undone and (not_run := [task.title for task in undone if task.skipped]):
        kept.append(state.phrases.not_run.format(titles=clip("; ".join(not_run), 600)))
    return kept


def _listed(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
