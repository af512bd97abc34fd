"""How a run begins, and how a plan's items become its tasks."""

import secrets

from taskwood.formats.json_data import to_plain
from taskwood.plans.growth import graft
from taskwood.plans.plan import ROOT, Item, Plan
from taskwood.plans.references.syntax import rename_tasks, substitute
from taskwood.runs.entries import Progress, RunSpec, Task
from taskwood.runs.results import filled_in
from taskwood.runs.state import RunState
from taskwood.text import one_line

TITLE_LIMIT = 120


def new_run(run_id: str | None, spec: RunSpec, *, yes: bool = False) -> RunState:
    title = one_line(spec.request, TITLE_LIMIT)
    state = RunState(Progress(run_id or secrets.token_hex(6), title, yes=yes), spec)
    state.put(Task(Item(ROOT, title, parent=None, expand=True), title))
    return state


def adopt_plan(
    state: RunState, parent: Task, plan: Plan, *, by_model: bool, note: str | None = None
) -> None:
    """Make the plan's items the parent's subtasks."""
    items = graft(plan, parent.id, state.tasks)
    state.spec.inputs = to_plain(plan.inputs) | state.spec.inputs
    new_ids = {old.id: new.id for old, new in zip(plan.items, items, strict=True)}
    parent.answer = rename_tasks(plan.answer, new_ids)
    if parent.id == ROOT:
        parent.item.description = plan.context
        if plan.title:
            state.progress.title = parent.title = title_of(state, parent, plan.title)
    state.save(parent)
    add_tasks(state, items, by_model=by_model, note=note or parent.note)


def add_tasks(state: RunState, items: list[Item], *, by_model: bool, note: str | None) -> None:
    for item in items:
        task = Task(item, item.title, by_model, note=note)
        task.title = title_of(state, task, item.title)
        state.save(task)


def title_of(state: RunState, task: Task, written: str) -> str:
    if not task.item.element:  # a for_each's own title is written for its children
        written = substitute(written, lambda found: "…" if found.source == "item" else found.text)
    return one_line(filled_in(state, task, written, limit=60), 2 * TITLE_LIMIT)
