"""What a task's references find in the run."""

from collections.abc import Iterator
from functools import partial

from taskwood.errors import ValidationError
from taskwood.formats.json_data import NOT_JSON, decode
from taskwood.plans.plan import Item, Plan
from taskwood.plans.references.paths import MissingValue
from taskwood.plans.references.resolving import Scope, render
from taskwood.plans.references.syntax import Reference, substitute
from taskwood.runs.entries import Task
from taskwood.runs.state import RunState
from taskwood.text import as_json


def scope_of(state: RunState, task: Task) -> Scope:
    return Scope(partial(text_of, state), state.spec.inputs, task.item.element, state.parsed)


def filled_in(state: RunState, task: Task, text: str, limit: int | None = None) -> str:
    """`text` with the references that lead somewhere replaced, and the others left as written."""
    scope = scope_of(state, task)

    def shown(reference: Reference) -> str:
        try:
            return render(reference.text, scope, limit)
        except ValidationError:
            return reference.text

    return substitute(text, shown)


def plan_of(state: RunState) -> Plan:
    """The run's plan as it was first written, without the tasks that grew from it."""

    def written(parent: Task) -> Iterator[Item]:
        for task in state.children(parent):
            if task.was_replaced:
                continue
            yield task.item
            if not (task.item.expand or task.item.for_each is not None or task.attempt.replanned):
                yield from written(task)

    root = state.root
    context = root.item.description
    return Plan(list(written(root)), state.progress.title, context, state.spec.inputs, root.answer)


def is_lost(state: RunState, task: Task) -> bool:
    """Whether the result is unknown: its call was in doubt, and the user said `done`."""
    if not state.has_lost_results:
        return False
    if _is_loop(state, task):
        return any(is_lost(state, child) for child in state.children(task))
    call = state.result_call(task)
    return call is not None and call.result_lost


def text_of(state: RunState, task_id: str) -> str:
    if task_id not in state.texts:
        state.texts[task_id] = _value_of(state, task_id)
    return state.texts[task_id]


def _value_of(state: RunState, task_id: str) -> str:
    task = state.tasks.get(task_id)
    if task is None or task.outcome is None or task.status != "completed" or task.skipped:
        raise MissingValue(f"The task '{task_id}' has no result.")
    if _is_loop(state, task):
        texts = [_value_of(state, child.id) for child in state.children(task) if not child.skipped]
        return as_json([text if (data := decode(text)) is NOT_JSON else data for text in texts])
    call = state.result_call(task)
    return call.result if call else task.outcome.result or ""


def _is_loop(state: RunState, task: Task) -> bool:
    return task.item.for_each is not None and state.is_parent(task) and task.recovery != "replan"
