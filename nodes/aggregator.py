"""Combines a parent's finished subtasks. A model may write the words, but never the status."""

from dataclasses import replace

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.errors import (
    ApiError,
    BudgetError,
    ConfigurationError,
    TimeoutError,
    ValidationError,
)
from taskwood.models.messages import Message
from taskwood.nodes.state import TaskState, end_with
from taskwood.plans.plan import ROOT
from taskwood.plans.references.resolving import render
from taskwood.prompts.sections import (
    LEAST_SHARE,
    PROMPTS,
    RESULTS_LIMIT,
    report_of,
    sections,
    share_of,
)
from taskwood.runs.entries import Task
from taskwood.runs.reports import bounded, join, only_fed_another
from taskwood.runs.results import is_lost, scope_of
from taskwood.runs.state import RunState


async def aggregator(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context = runtime.context
    outcome = join(context.run, context.task)
    words = _plans_own_answer(context.run, context.task)
    if words is None and _is_worth_a_model(context):
        words = await _summary(context)
    return end_with(outcome if words is None else replace(outcome, result=words, call=None))


def _plans_own_answer(state: RunState, parent: Task) -> str | None:
    if parent.answer is None:
        return None
    if not all(_went_as_planned(state, task) for task in state.descendants(parent)):
        return None
    try:
        return render(parent.answer, scope_of(state, parent))
    except ValidationError:
        return None


def _went_as_planned(state: RunState, task: Task) -> bool:
    was_changed = task.recovery or any(call.edited for call in state.calls_of(task))
    is_unknown = not state.is_parent(task) and is_lost(state, task)
    return task.status == "completed" and not (task.skipped or was_changed or is_unknown)


def _is_worth_a_model(context: TaskContext) -> bool:
    run, parent, models = context.run, context.task, context.models
    if not models.available("aggregator") or not models.abilities("aggregator").writes_reports:
        return False
    # A for_each, one of its rounds, or a replanned direct step: others read its result as data.
    if parent.item.for_each is not None or parent.item.element or parent.item.tool:
        return False
    first, *others = run.children(parent)
    if not others and not run.is_parent(first) and (first.recovery or not first.item.tool):
        return False
    return not all(_needs_no_model(run, task) for task in run.descendants(parent))


def _needs_no_model(state: RunState, task: Task) -> bool:
    return not task.by_model and bool(task.item.tool or task.item.template or state.is_parent(task))


async def _summary(context: TaskContext) -> str | None:
    run, parent = context.run, context.task
    children = run.children(parent)
    fed = {child.id for child in children if only_fed_another(run, child)}
    share = share_of(len(children) - len(fed))
    reports = (report_of(context, c, LEAST_SHARE // 2 if c.id in fed else share) for c in children)
    is_root = parent.id == ROOT
    request = sections(
        ("The user's request", run.spec.request),
        (
            "The part to report on",
            None if is_root else f"{parent.title}\n{parent.item.description}",
        ),
        ("Subtasks", bounded(run, reports, len(children), 2 * RESULTS_LIMIT)),
        ("Length", f"Up to {500 if is_root else 300} words."),
    )
    messages = [Message("system", PROMPTS["aggregator"]), Message("user", request)]
    try:
        reply = await context.ask_model("aggregator", messages)
    except (ApiError, TimeoutError, BudgetError, ConfigurationError) as error:
        context.log("aggregator failed", error=str(error))
        return None
    return None if reply.cut_off else reply.text.strip() or None
