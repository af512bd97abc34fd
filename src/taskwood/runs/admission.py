"""What is decided about a task, with no model and no tool, once all it waits for has ended."""

from taskwood.errors import LimitError, ValidationError
from taskwood.formats.json_data import show
from taskwood.plans.growth import applies_per_element, unroll
from taskwood.plans.plan import MAX_TASKS
from taskwood.plans.references.resolving import holds, resolve
from taskwood.runs.adoption import add_tasks, title_of
from taskwood.runs.entries import FAILURES, Outcome, Task
from taskwood.runs.results import is_lost, scope_of
from taskwood.runs.state import RunState
from taskwood.text import clip


def admit(run: RunState, task: Task) -> Outcome | None:
    """How the task ends without being run, or None if it is to run. Unrolls a for_each."""
    if outcome := _barred_by_others(run, task):
        return outcome
    item = task.item
    if task.recovery or item.spawned_at or (run.is_parent(task) and item.for_each is not None):
        return None
    task.title = title_of(run, task, item.title)
    try:
        if not applies_per_element(item) and not holds(item.when, scope_of(run, task)):
            return _skip(run.phrases.condition_false.format(when=clip(str(item.when), 200)))
        return None if item.for_each is None else _unroll(run, task)
    except ValidationError as error:
        return Outcome.of(error)


def not_run_because_of(run: RunState, cause: Task) -> Outcome:
    """A task that was itself not run passes on the cause that stopped it."""
    assert cause.outcome is not None
    cause_id = cause.outcome.metadata.get("cause", cause.id) if cause.skipped else cause.id
    if cause.status == "completed":
        return _skip(run.phrases.cause_skipped.format(id=cause.id))
    has_failed = cause.status in FAILURES
    phrase = run.phrases.cause_failed if has_failed else run.phrases.cause_cancelled
    return Outcome(
        "failed" if has_failed else "cancelled",
        error=phrase.format(id=cause_id),
        skipped=True,
        ended_by="rule",
        metadata={"cause": cause_id},
    )


def _barred_by_others(run: RunState, task: Task) -> Outcome | None:
    item = task.item
    undone = [run.tasks[id] for id in item.depends_on if run.tasks[id].status != "completed"]
    if undone:
        return not_run_because_of(run, max(undone, key=lambda each: each.status in FAILURES))
    for source in (run.tasks[id] for id in item.refers_to):
        if source.skipped and (item.tool or item.for_each is not None):
            return not_run_because_of(run, source)
        if is_lost(run, source):
            error = run.phrases.unknown_result.format(id=source.id)
            return Outcome("failed", error=error, ended_by="rule")
    return None


def _unroll(run: RunState, task: Task) -> Outcome | None:
    source = clip(str(task.item.for_each), 200)
    values = resolve(task.item.for_each, scope_of(run, task))
    if values in ([], "", None):
        return _skip(run.phrases.empty_list.format(source=source))
    if not isinstance(values, list):
        raise ValidationError(f"for_each needs a list, but {source} is {show(values)}.")
    if len(run.tasks) + len(values) * (1 + len(task.item.template)) > 2 * MAX_TASKS:
        raise LimitError(
            f"{source} has {len(values):,} elements, and a run may have {2 * MAX_TASKS:,} tasks. "
            "That is too many for one run: split the job."
        )
    add_tasks(run, unroll(task.item, values, run.tasks), by_model=task.by_model, note=task.note)
    return None


def _skip(reason: str) -> Outcome:
    return Outcome("completed", result=reason, skipped=True)
