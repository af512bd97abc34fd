"""Combines a parent's finished subtasks. A model may write the words, but never the status."""

from dataclasses import replace

from langgraph.runtime import Runtime

from taskwood.engine.context import Job, Step, TaskState, end_with
from taskwood.errors import (
    ApiError,
    BudgetError,
    ConfigurationError,
    TimeoutError,
    ValidationError,
)
from taskwood.models.messages import Message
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


async def aggregator(state: TaskState, runtime: Runtime[Job]) -> Step:
    job = runtime.context
    outcome = join(job.journal, job.task)
    words = _plans_own_answer(job.journal, job.task)
    if words is None and _is_worth_a_model(job):
        words = await _summary(job)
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


def _is_worth_a_model(job: Job) -> bool:
    journal, parent, models = job.journal, job.task, job.services.models
    if not models.available("aggregator") or models.is_trial("aggregator"):
        return False
    # A for_each, one of its rounds, or a replanned direct step: others read its result as data.
    if parent.item.for_each is not None or parent.item.element or parent.item.tool:
        return False
    first, *others = journal.children(parent)
    if not others and not journal.is_parent(first) and (first.recovery or not first.item.tool):
        return False
    return not all(_needs_no_model(journal, task) for task in journal.descendants(parent))


def _needs_no_model(state: RunState, task: Task) -> bool:
    return not task.by_model and bool(task.item.tool or task.item.template or state.is_parent(task))


async def _summary(job: Job) -> str | None:
    journal, parent = job.journal, job.task
    children = journal.children(parent)
    fed = {child.id for child in children if only_fed_another(journal, child)}
    share = share_of(len(children) - len(fed))
    reports = (report_of(job, c, LEAST_SHARE // 2 if c.id in fed else share) for c in children)
    is_root = parent.id == ROOT
    request = sections(
        ("The user's request", journal.brief.request),
        (
            "The part to report on",
            None if is_root else f"{parent.title}\n{parent.item.description}",
        ),
        ("Subtasks", bounded(journal, reports, len(children), 2 * RESULTS_LIMIT)),
        ("Length", f"Up to {500 if is_root else 300} words."),
    )
    messages = [Message("system", PROMPTS["aggregator"]), Message("user", request)]
    try:
        reply = await job.ask_model("aggregator", messages)
    except (ApiError, TimeoutError, BudgetError, ConfigurationError) as error:
        job.log("aggregator failed", error=str(error))
        return None
    return None if reply.cut_off else reply.text.strip() or None
