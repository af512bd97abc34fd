"""Has a model plan the request, a task marked `expand`, a way around a failure, or a new course."""

from copy import deepcopy
from dataclasses import replace

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.engine.hooks import COMPLAINTS, complaint_of
from taskwood.engine.plan_checks import fit_to_tools
from taskwood.errors import ValidationError
from taskwood.models.messages import Message, Reply
from taskwood.models.replies import find_json
from taskwood.nodes.aggregator import with_output
from taskwood.nodes.router import MAX_DEPTH, MAX_MODEL_MADE_TASKS, depth_of
from taskwood.nodes.state import TaskState, end_with
from taskwood.plans.dependencies import with_templates
from taskwood.plans.plan import ROOT, Item, Plan
from taskwood.plans.reading import read_plan
from taskwood.plans.writing import plan_to_data
from taskwood.prompts.endings import program_in
from taskwood.prompts.planning import planning_messages, planning_options
from taskwood.prompts.trial_planner import plan_simply
from taskwood.runs import transitions
from taskwood.runs.adoption import adopt_plan
from taskwood.runs.entries import Expanded, Outcome
from taskwood.text import as_json


class NoUsablePlan(ValidationError):
    """The model wrote none that could run. A check of the user's did not stop it."""


async def planner(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    end = await plan_task(runtime.context)
    return end_with(end) if isinstance(end, Outcome) else {}


async def plan_task(context: TaskContext) -> Outcome | Expanded:
    """Give the task its subtasks. If it gets none, return how it ends."""
    run, task = context.run, context.task
    notes = run.unread_notes if task.id == ROOT else []
    is_steered = bool(notes) and run.is_parent(task)
    role = "replanner" if is_steered or task.recovery == "replan" else "planner"
    abilities = context.abilities(role)
    if abilities.is_guided and task.by_model and task.attempt.failure:
        return task.attempt.failure  # its way round a failure is too often a change nobody wanted
    may_go_unplanned = task.id == ROOT and not is_steered and not run.progress.awaits_review
    try:
        if not abilities.plans_trees:
            plan = await _trial_plan(context)
        elif may_go_unplanned and abilities.is_guided and not context.hooks.check_plan:
            plan = _as_one_task(context)  # a plan made before the first look would be guesswork
        else:
            plan = await _plan(context, role)
    except ValidationError as error:
        if not (isinstance(error, NoUsablePlan) and may_go_unplanned):
            return task.attempt.failure or Outcome("failed", error=str(error))
        run.progress.is_guided = True
        plan = _as_one_task(context)
    for note in notes:
        run.save(replace(note, is_read=True))
    if is_steered:
        transitions.replace_unfinished(run)
    elif not plan.items:
        if plan.answer and not task.attempt.failure:
            return await with_output(context, Outcome("completed", result=plan.answer))
        return task.attempt.failure or Outcome(
            "failed", error="The planner found no way to do this."
        )
    note_id = next((note.id for note in notes if note.refusal), notes[-1].id) if notes else None
    adopt_plan(run, task, plan, by_model=True, note=note_id)
    run.save_spec()
    await run.commit()  # before any subtask has a checkpoint that another plan could inherit
    return Expanded()


async def _plan(context: TaskContext, role: str) -> Plan:
    messages = await planning_messages(context, role)
    options = planning_options(context, role)
    failure: type[ValidationError] = NoUsablePlan
    for _ in range(COMPLAINTS + 1):
        reply = await context.ask_model(role, messages, options=options)
        try:
            plan = await _checked(context, _read(context, reply))
        except ValidationError as error:
            reasons: str | None = str(error)
        else:
            reasons, failure = await _users_complaint(context, plan), ValidationError
            if reasons is None:
                return plan
        context.log("plan refused", reasons=reasons)
        complaint = f"{reasons}\nSend your whole reply again, corrected."
        messages += [
            Message("assistant", reply.text, extra=reply.extra),
            Message("user", complaint),
        ]
    what = "usable plan" if failure is NoUsablePlan else "plan that check_plan accepts"
    raise failure(f"The model gave no {what} in {COMPLAINTS + 1} tries. {reasons}")


async def _trial_plan(context: TaskContext) -> Plan:
    task = context.task
    request = context.run.spec.request if task.id == ROOT else task.title
    data = await plan_simply(
        request,
        [tool for tool in context.toolbox.offered(request)[0] if not tool.yields_name],
        lambda messages, options: context.ask_model("planner", messages, options=options),
    )
    plan = await _checked(context, read_plan(data, source="The trial model's plan", strict=False))
    if complaint := await _users_complaint(context, plan):
        raise ValidationError(complaint)
    return plan


async def _users_complaint(context: TaskContext, plan: Plan) -> str | None:
    return await complaint_of(context.hooks.check_plan, lambda: deepcopy(plan_to_data(plan)))


def _as_one_task(context: TaskContext) -> Plan:
    inputs = as_json(context.run.spec.inputs).replace("{{", "{ {")
    given = f"Its inputs: {inputs}" if context.run.spec.inputs else ""
    return Plan([Item("t1", _whole_job(context), description=given)])


def _whole_job(context: TaskContext) -> str:
    """The title of a lone task that does it all. Nothing in it is a reference."""
    return context.task.title.replace("{{", "{ {")


def _read(context: TaskContext, reply: Reply) -> Plan:
    if reply.cut_off:
        raise ValidationError(f"The reply {reply.flaw}.")
    if code := program_in(reply.text):
        plan = read_plan([{"id": "t1", "code": code}], source="The program", strict=False)
        plan.items[0].title, plan.items[0].is_open_ended = _whole_job(context), True
        return plan
    data = find_json(reply.text, ["items", "answer"])
    if data is None:
        raise ValidationError('The reply holds no JSON object with "items" or "answer".')
    return read_plan(data, source="The plan", strict=False)


async def _checked(context: TaskContext, plan: Plan) -> Plan:
    if not plan.items:
        return plan
    run = context.run
    if run.progress.awaits_review and any(item.code for item in with_templates(plan.items)):
        raise ValidationError("The user will review this plan, so it is JSON and holds no program.")
    room = MAX_MODEL_MADE_TASKS - run.model_made
    if len(plan.items) > room:
        raise ValidationError(f"The plan may have {room} tasks at most. Use for_each.")
    _check_depth(plan, max(MAX_DEPTH - depth_of(context), 1))
    plan.inputs |= run.spec.inputs
    finished = {task.id for task in run.tasks.values() if task.status == "completed"}
    await fit_to_tools(
        plan,
        context.toolbox,
        context.settings,
        inputs=plan.inputs,
        source="The plan",
        finished=finished,
    )
    return plan


def _check_depth(plan: Plan, levels: int) -> None:
    depths: dict[str | None, int] = {ROOT: 0}
    for item in plan.items:
        depths[item.id] = depths[item.parent] + 1
        if depths[item.id] > levels:
            raise ValidationError(f"The plan may be {levels} levels deep. Flatten it.")
