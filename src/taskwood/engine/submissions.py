"""Checks what was asked for, and stores it as a run. Bad input stops here, with nothing run."""

import asyncio
import hashlib
import json
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from taskwood.engine.services import Services
from taskwood.errors import NotFoundError, ValidationError
from taskwood.formats.json_data import to_plain
from taskwood.plans.checking import check_plan
from taskwood.plans.dependencies import with_templates
from taskwood.plans.files import read_plan_file
from taskwood.plans.growth import graft
from taskwood.plans.plan import ROOT, Item, Plan
from taskwood.plans.reading import plan_to_data, read_plan
from taskwood.plans.references.syntax import rename_tasks, substitute
from taskwood.runs.entries import Brief, Progress, Source, Task
from taskwood.runs.results import filled_in
from taskwood.runs.state import RunState
from taskwood.text import one_line

RUN_ID = re.compile(r"\w[\w.:@-]{0,127}")
TITLE_LIMIT = 120
KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "skill": ((str,), "text"),
    "inputs": ((dict,), "a dict"),
    "run_id": ((str,), "text"),
    "conversation": ((str,), "text"),
    "temperature": ((int, float), "a number"),
}


@dataclass(frozen=True)
class Order:
    """A request in words, a plan (its data, or the path of its file), or a skill."""

    request: str | None = None
    plan: Any = None
    skill: str | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    yes: bool = False
    run_id: str | None = None
    conversation: str | None = None
    background: str | None = None  # for prompts, in place of the conversation's stored turns
    temperature: float | None = None
    is_heartbeat: bool = False


async def open_run(services: Services, order: Order) -> str:
    """The id of the order's run: a new one, or the one that the same order opened before."""
    _check_shape(order)
    plan, name = await asyncio.to_thread(_given_plan, services, order)
    fingerprint = _fingerprint(order, plan)
    if order.run_id and await _is_repeat(services, order.run_id, fingerprint):
        return order.run_id

    request = (order.request or "").strip() or (plan and plan.title) or name
    brief = Brief(
        request=services.redact(request),
        workspace=str(services.settings.workspace),
        source=_source(order),
        fingerprint=fingerprint,
        inputs=to_plain(order.inputs),
        conversation=order.conversation,
        background=services.redact(order.background or ""),
        temperature=order.temperature,
    )
    if order.conversation is not None and order.background is None:
        brief.background = await services.memory.background(order.conversation)
    state = new_run(order.run_id, brief, yes=order.yes)
    if plan is None:
        services.models.require("planner")
    toolbox = await services.toolbox()
    if plan is not None:
        check_plan(
            plan,
            schema_of=lambda tool: toolbox.get(tool).schema,
            inputs=plan.inputs | order.inputs,
            source=name,
        )
        for role in _roles_needed(plan):
            services.models.require(role)
        for task in adopt_plan(state, state.root, plan, by_model=False):
            state.put(task)
    if not await services.database.run(services.runs.add, state):
        await _is_repeat(services, state.id, fingerprint)  # a rival stored it first
    return state.id


def new_run(run_id: str | None, brief: Brief, *, yes: bool = False) -> RunState:
    title = one_line(brief.request, TITLE_LIMIT)
    state = RunState(Progress(run_id or secrets.token_hex(6), title, yes=yes), brief)
    state.put(Task(Item(ROOT, title, parent=None, expand=True), title))
    return state


def adopt_plan(state: RunState, parent: Task, plan: Plan, *, by_model: bool) -> list[Task]:
    """Make `plan` the parent's. Returns the new subtasks, for the caller to add to the run."""
    items = graft(plan, parent.id, state.tasks)
    state.brief.inputs = to_plain(plan.inputs) | state.brief.inputs
    new_ids = {old.id: new.id for old, new in zip(plan.items, items, strict=True)}
    parent.answer = rename_tasks(plan.answer, new_ids)
    if parent.id == ROOT:
        parent.item.description = plan.context
        if plan.title:
            state.progress.title = parent.title = title_of(state, parent, plan.title)
    tasks = [Task(item, item.title, by_model) for item in items]
    for task in tasks:
        task.title = title_of(state, task, task.item.title)
    return tasks


def title_of(state: RunState, task: Task, written: str) -> str:
    if not task.item.element:  # a for_each's own title is written for its children
        written = substitute(written, lambda found: "…" if found.source == "item" else found.text)
    return one_line(filled_in(state, task, written, limit=60), 2 * TITLE_LIMIT)


def _check_shape(order: Order) -> None:
    if order.request is not None and not isinstance(order.request, str):
        raise ValidationError("A request is text. Pass a plan as `plan`.")
    for name, (kinds, described) in KINDS.items():
        if (value := getattr(order, name)) is not None and not isinstance(value, kinds):
            raise ValidationError(f"`{name}` must be {described}, not {type(value).__name__}.")
    if order.plan is not None and order.skill is not None:
        raise ValidationError("Give a plan or a skill, not both.")
    if order.plan is None and order.skill is None and not (order.request or "").strip():
        raise ValidationError("Nothing to do: give a request in words, a plan or a skill.")
    if order.run_id is not None and not RUN_ID.fullmatch(order.run_id):
        raise ValidationError(
            f"{order.run_id[:200]!r} is no run id. Use up to 128 letters, digits and . _ - : @"
        )


def _given_plan(services: Services, order: Order) -> tuple[Plan | None, str]:
    """The plan, if the order has one, and what messages call it."""
    if order.skill is not None:
        return services.memory.skills.plan(order.skill), f"Skill {order.skill}"
    if isinstance(order.plan, str | os.PathLike):
        return read_plan_file(Path(order.plan).expanduser()), os.fspath(order.plan)
    if order.plan is not None:
        return read_plan(order.plan, source="The plan", strict=True), "The plan"
    return None, ""


def _source(order: Order) -> Source:
    if order.is_heartbeat:
        return "heartbeat"
    if order.skill is not None:
        return "skill"
    return "request" if order.plan is None else "plan"


def _roles_needed(plan: Plan) -> set[str]:
    items = list(with_templates(plan.items))
    parents = {item.parent for item in items}
    return {
        "planner" if item.expand else "executor"
        for item in items
        if not item.tool and item.id not in parents
    }


def _fingerprint(order: Order, plan: Plan | None) -> str:
    asked = [(order.request or "").strip(), plan and plan_to_data(plan), to_plain(order.inputs)]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


async def _is_repeat(services: Services, run_id: str, fingerprint: str) -> bool:
    try:
        brief = await services.database.run(services.runs.brief, run_id)
    except NotFoundError:
        return False
    if brief.fingerprint != fingerprint:
        raise ValidationError(
            f"Run {run_id} exists, with a different request, plan or inputs. Choose another id, "
            f"or go on with it: taskwood execute {run_id}"
        )
    if brief.workspace != str(services.settings.workspace) and not services.database.is_shared:
        raise ValidationError(
            f"Run {run_id} belongs to {brief.workspace}. Choose another id, "
            f"or go on with it there: taskwood execute {run_id}"
        )
    return True
