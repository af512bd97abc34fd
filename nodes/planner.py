"""Has a model plan the request, a task marked `expand`, or a way around a failure."""

from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.types import Command

from taskwood.engine.context import Job, Step, TaskState, end_with
from taskwood.engine.submissions import adopt_plan
from taskwood.errors import ValidationError
from taskwood.models.messages import Message, Reply
from taskwood.models.replies import find_json
from taskwood.nodes.router import MAX_DEPTH, MAX_MODEL_MADE_TASKS, depth_of
from taskwood.plans.checking import check_plan
from taskwood.plans.plan import ROOT, Plan
from taskwood.plans.reading import read_plan
from taskwood.prompts.sections import PROMPTS, local_time, request_heading, sections, situation
from taskwood.prompts.trial_planner import plan_simply
from taskwood.runs.entries import Outcome, now
from taskwood.runs.reports import bounded
from taskwood.text import as_json
from taskwood.tools.signatures import signature

TRIES = 3
TOOLS_SHOWN = 40
MORE_TOOLS = "(There are more. A task without `tool` can search for them.)"


async def planner(state: TaskState, runtime: Runtime[Job]) -> Step:
    outcome = await plan_task(runtime.context)
    return end_with(outcome) if outcome else Command(goto=END)


async def plan_task(job: Job) -> Outcome | None:
    """Give the task its subtasks. If it gets none, return how it ends."""
    journal, task = job.journal, job.task
    role = "replanner" if task.recovery == "replan" else "planner"
    try:
        plan = await (_trial_plan(job) if job.services.models.is_trial(role) else _plan(job, role))
    except ValidationError as error:
        return task.failure or Outcome("failed", error=str(error))
    if not plan.items:
        if plan.answer and not task.failure:
            return Outcome("completed", result=plan.answer)
        return task.failure or Outcome("failed", error="The planner found no way to do this.")
    for child in adopt_plan(journal, task, plan, by_model=True):
        journal.save(child)
    journal.save(task)
    journal.save_brief()
    await journal.commit()  # before any subtask has a checkpoint that another plan could inherit
    return None


async def _plan(job: Job, role: str) -> Plan:
    messages = [Message("system", _instructions(job)), Message("user", await _question(job, role))]
    for _ in range(TRIES):
        reply = await job.ask_model(role, messages)
        try:
            return _checked(job, _read(reply))
        except ValidationError as error:
            reasons = str(error)
        job.log("plan refused", reasons=reasons)
        complaint = f"{reasons}\nReply with the whole plan again, corrected, as JSON."
        messages += [
            Message("assistant", reply.text, extra=reply.extra),
            Message("user", complaint),
        ]
    raise ValidationError(f"The model gave no usable plan in {TRIES} tries. {reasons}")


async def _trial_plan(job: Job) -> Plan:
    task = job.task
    request = job.journal.brief.request if task.id == ROOT else task.title
    data = await plan_simply(
        request,
        job.toolbox.offered(request)[0],
        lambda messages, options: job.ask_model("planner", messages, options=options),
    )
    return _checked(job, read_plan(data, source="The trial model's plan", strict=False))


def _instructions(job: Job) -> str:
    query = f"{job.journal.brief.request} {job.task.title} {job.task.item.description}"
    tools, there_are_more = job.toolbox.offered(query, TOOLS_SHOWN)
    lines = [*map(signature, tools), *[MORE_TOOLS] * there_are_more]
    return "\n".join([PROMPTS["planner"], "\n# Tools", *lines])


async def _question(job: Job, role: str) -> str:
    journal, brief = job.journal, job.journal.brief
    if job.task.id == ROOT:
        return sections(
            ("Now", local_time(now())),
            ("From memory", await job.services.memory.briefing(brief.request)),
            ("Conversation so far", brief.background),
            ("Inputs, as {{inputs.NAME}}", as_json(brief.inputs) if brief.inputs else None),
            (request_heading(job), brief.request),
        )
    if role == "planner":
        return f"{situation(job)}\n\n{PROMPTS['expand']}"
    done = [f"- {t.id}: {t.title}" for t in journal.tasks.values() if t.status == "completed"]
    finished = sections(("Already done in this run", bounded(journal, done, len(done), 4_000)))
    return f"{situation(job)}\n\n{finished}\n\n{PROMPTS['replan']}"


def _read(reply: Reply) -> Plan:
    if reply.cut_off:
        raise ValidationError("The reply was cut off. Make the plan shorter.")
    data = find_json(reply.text, ["items", "answer"])
    if data is None:
        raise ValidationError('The reply holds no JSON object with "items" or "answer".')
    return read_plan(data, source="The plan", strict=False)


def _checked(job: Job, plan: Plan) -> Plan:
    if not plan.items:
        return plan
    journal = job.journal
    room = MAX_MODEL_MADE_TASKS - journal.model_made
    if len(plan.items) > room:
        raise ValidationError(f"The plan may have {room} tasks at most. Use for_each.")
    finished = {task.id for task in journal.tasks.values() if task.status == "completed"}
    _check_depth(plan, max(MAX_DEPTH - depth_of(job), 1))
    plan.inputs |= journal.brief.inputs
    check_plan(
        plan,
        schema_of=lambda name: job.toolbox.get(name).schema,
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
