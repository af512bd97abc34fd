"""What is decided about a task, with no model and no tool, once all it waits for has ended."""

from taskwood.engine.submissions import title_of
from taskwood.errors import ValidationError
from taskwood.formats.json_data import show
from taskwood.plans.growth import applies_per_element, unroll
from taskwood.plans.plan import MAX_TASKS
from taskwood.plans.references.resolving import holds, resolve
from taskwood.runs.entries import FAILURES, Outcome, Task
from taskwood.runs.results import is_lost, scope_of
from taskwood.runs.state import RunState
from taskwood.store.journal import Journal
from taskwood.text import clip


def admit(journal: Journal, task: Task) -> Outcome | None:
    """How the task ends without being run, or None if it is to run. Unrolls a for_each."""
    if outcome := _barred_by_others(journal, task):
        return outcome
    item = task.item
    if task.recovery or (journal.is_parent(task) and item.for_each is not None):
        return None
    task.title = title_of(journal, task, item.title)
    try:
        if not applies_per_element(item) and not holds(item.when, scope_of(journal, task)):
            return _skip(journal.phrases.condition_false.format(when=clip(str(item.when), 200)))
        return None if item.for_each is None else _unroll(journal, task)
    except ValidationError as error:
        return Outcome("failed", error=str(error))


def not_run_because_of(state: RunState, cause: Task) -> Outcome:
    """A task that was itself not run passes on the cause that stopped it."""
    assert cause.outcome is not None
    cause_id = cause.outcome.metadata.get("cause", cause.id) if cause.skipped else cause.id
    if cause.status == "completed":
        return _skip(state.phrases.cause_skipped.format(id=cause.id))
    has_failed = cause.status in FAILURES
    phrase = state.phrases.cause_failed if has_failed else state.phrases.cause_cancelled
    return Outcome(
        "failed" if has_failed else "cancelled",
        error=phrase.format(id=cause_id),
        skipped=True,
        ended_by="rule",
        metadata={"cause": cause_id},
    )


def _barred_by_others(state: RunState, task: Task) -> Outcome | None:
    item = task.item
    undone = [state.tasks[id] for id in item.depends_on if state.tasks[id].status != "completed"]
    if undone:
        return not_run_because_of(state, max(undone, key=lambda each: each.status in FAILURES))
    for source in (state.tasks[id] for id in item.refers_to):
        if source.skipped and (item.tool or item.for_each is not None):
            return not_run_because_of(state, source)
        if is_lost(state, source):
            error = state.phrases.unknown_result.format(id=source.id)
            return Outcome("failed", error=error, ended_by="rule")
    return None


def _unroll(journal: Journal, task: Task) -> Outcome | None:
    source = clip(str(task.item.for_each), 200)
    values = resolve(task.item.for_each, scope_of(journal, task))
    if values in ([], "", None):
        return _skip(journal.phrases.empty_list.format(source=source))
    if not isinstance(values, list):
        raise ValidationError(f"for_each needs a list, but {source} is {show(values)}.")
    if len(journal.tasks) + len(values) * (1 + len(task.item.template)) > 2 * MAX_TASKS:
        raise ValidationError(f"{source} has {len(values):,} elements: too many for one run.")
    for item in unroll(task.item, values, journal.tasks):
        child = Task(item, item.title, task.by_model)
        child.title = title_of(journal, child, item.title)
        journal.save(child)
    return None


def _skip(reason: str) -> Outcome:
    return Outcome("completed", result=reason, skipped=True)
