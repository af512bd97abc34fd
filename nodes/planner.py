"""Has a model plan the request, a task marked `expand`, or a way around a failure."""

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.errors import ValidationError
from taskwood.models.messages import Message, Reply
from taskwood.models.replies import find_json
from taskwood.nodes.router import MAX_DEPTH, MAX_MODEL_MADE_TASKS, depth_of
from taskwood.nodes.state import TaskState, end_with
from taskwood.plans.checking import check_plan
from taskwood.plans.plan import ROOT, Plan
from taskwood.plans.reading import read_plan
from taskwood.prompts.sections import PROMPTS, local_time, request_heading, sections, situation
from taskwood.prompts.trial_planner import plan_simply
from taskwood.runs.adoption import adopt_plan
from taskwood.runs.entries import Expanded, Outcome, now
from taskwood.runs.reports import bounded
from taskwood.text import as_json
from taskwood.tools.signatures import signature

TRIES = 3
TOOLS_SHOWN = 40
MORE_TOOLS = "(There are more. A task without `tool` can search for them.)"


async def planner(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    end = await plan_task(runtime.context)
    return end_with(end) if isinstance(end, Outcome) else {}


async def plan_task(context: TaskContext) -> Outcome | Expanded:
    run, task = context.run, context.task
    role = "replanner" if task.recovery == "replan" else "planner"
    plans_trees = context.models.abilities(role).plans_trees
    try:
        plan = await (_plan(context, role) if plans_trees else _trial_plan(context))
    except ValidationError as error:
        return task.attempt.failure or Outcome("failed", error=str(error))
    if not plan.items:
        if plan.answer and not task.attempt.failure:
            return Outcome("completed", result=plan.answer)
        return task.attempt.failure or Outcome(
            "failed", error="The planner found no way to do this."
        )
    adopt_plan(run, task, plan, by_model=True)
    run.save_spec()
    await run.commit()  # before any subtask has a checkpoint that another plan could inherit
    return Expanded()


async def _plan(context: TaskContext, role: str) -> Plan:
    messages = [
        Message("system", _instructions(context)),
        Message("user", await _question(context, role)),
    ]
    for _ in range(TRIES):
        reply = await context.ask_model(role, messages)
        try:
            return _checked(context, _read(reply))
        except ValidationError as error:
            reasons = str(error)
        context.log("plan refused", reasons=reasons)
        complaint = f"{reasons}\nReply with the whole plan again, corrected, as JSON."
        messages += [
            Message("assistant", reply.text, extra=reply.extra),
            Message("user", complaint),
        ]
    raise ValidationError(f"The model gave no usable plan in {TRIES} tries. {reasons}")


async def _trial_plan(context: TaskContext) -> Plan:
    task = context.task
    request = context.run.spec.request if task.id == ROOT else task.title
    data = await plan_simply(
        request,
        context.toolbox.offered(request)[0],
        lambda messages, options: context.ask_model("planner", messages, options=options),
    )
    return _checked(context, read_plan(data, source="The trial model's plan", strict=False))


def _instructions(context: TaskContext) -> str:
    query = f"{context.run.spec.request} {context.task.title} {context.task.item.description}"
    tools, there_are_more = context.toolbox.offered(query, TOOLS_SHOWN)
    lines = [*map(signature, tools), *[MORE_TOOLS] * there_are_more]
    return "\n".join([PROMPTS["planner"], "\n# Tools", *lines])


async def _question(context: TaskContext, role: str) -> str:
    run, spec = context.run, context.run.spec
    if context.task.id == ROOT:
        return sections(
            ("Now", local_time(now())),
            ("From memory", await context.memory.briefing(spec.request)),
            ("Conversation so far", spec.background),
            ("Inputs, as {{inputs.NAME}}", as_json(spec.inputs) if spec.inputs else None),
            (request_heading(context), spec.request),
        )
    if role == "planner":
        return f"{situation(context)}\n\n{PROMPTS['expand']}"
    done = [f"- {t.id}: {t.title}" for t in run.tasks.values() if t.status == "completed"]
    finished = sections(("Already done in this run", bounded(run, done, len(done), 4_000)))
    return f"{situation(context)}\n\n{finished}\n\n{PROMPTS['replan']}"


def _read(reply: Reply) -> Plan:
    if reply.cut_off:
        raise ValidationError("The reply was cut off. Make the plan shorter.")
    data = find_json(reply.text, ["items", "answer"])
    if data is None:
        raise ValidationError('The reply holds no JSON object with "items" or "answer".')
    return read_plan(data, source="The plan", strict=False)


def _checked(context: TaskContext, plan: Plan) -> Plan:
    if not plan.items:
        return plan
    run = context.run
    room = MAX_MODEL_MADE_TASKS - run.model_made
    if len(plan.items) > room:
        raise ValidationError(f"The plan may have {room} tasks at most. Use for_each.")
    finished = {task.id for task in run.tasks.values() if task.status == "completed"}
    _check_depth(plan, max(MAX_DEPTH - depth_of(context), 1))
    plan.inputs |= run.spec.inputs
    check_plan(
        plan,
        schema_of=lambda name: context.toolbox.get(name).schema,
        finished=finished,
        inputs=plan.inputs,
        source="The plan",
    )
    return plan


def _check_depth(plan: Plan, levels: int) -> None:
    depths: dict[str | None, int] = {ROOT: 0}
    for item in plan.items:
        depths[item.id] = depths[item.parent] + 1
        if depths[item.id] > levels:
            raise ValidationError(f"The plan may be {levels} levels deep. Flatten it.")
