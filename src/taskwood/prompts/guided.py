"""What a guided model is asked: a short prompt with no example to copy, and few choices a turn.

The prompt is the same in every turn, so that the server can cache it. Only the schema narrows.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from taskwood.clock import local_time
from taskwood.engine.context import TaskContext
from taskwood.gate.provenance import LOOK_IT_UP
from taskwood.models.messages import Message, Options, Reply, ToolSpec
from taskwood.models.wire.schemas import closed_object
from taskwood.prompts import offers
from taskwood.prompts.roles import TEXTS
from taskwood.prompts.sections import Section
from taskwood.runs.entries import Call, now
from taskwood.text import as_json
from taskwood.tools.names import OWN_PREFIX
from taskwood.tools.schemas import text_parameters

FINISH = replace(offers.FINISH, description="End the task, and tell the user the result.")
GIVE_UP = ToolSpec(
    "give_up",
    "End the task as failed, if no tool can do it or a tool keeps failing. Say why.",
    text_parameters("reason"),
)
CHAT = ToolSpec(
    "chat",
    "Reply to small talk or to a question of general knowledge. It does nothing.",
    text_parameters("reply"),
)
NEED_NO_TOOL = ("small talk", "general knowledge", "writing")
NEED_A_TOOL = ("private question", "action")
MAX_TASKS = 12


def planning_options(context: TaskContext, *, may_be_empty: bool) -> Options:
    """Its plan is a list of tasks in words, since it cannot write a call before it has looked."""
    task = closed_object(title={"type": "string"})
    items = {
        "type": "array",
        "items": task,
        "minItems": int(not may_be_empty),
        "maxItems": MAX_TASKS,
    }
    return _options(context, json_schema=closed_object(items=items))


def the_days(context: TaskContext) -> Section:
    """A small model cannot count days."""
    today = date.fromisoformat(local_time(context.task.started_at or now()).split()[1])
    names = {-1: "yesterday", 0: "today", 1: "tomorrow", 2: "the day after tomorrow"}
    days = {number: today + timedelta(days=number) for number in range(-1, 8)}
    lines = (f"{day} {day:%A} {names.get(number, '')}".strip() for number, day in days.items())
    return "Dates", "\n".join(lines)


async def take_turn(
    context: TaskContext, messages: Sequence[Message], tools: Sequence[ToolSpec]
) -> Reply:
    """A call, or an ending in the form that any executor may write."""
    finish = offers.as_offered(context, FINISH)
    give_up, chat = (_named_apart(each, tools) for each in (GIVE_UP, CHAT))
    tools = [*(finish if tool.name == finish.name else tool for tool in tools), give_up, chat]
    allowed = {tool.name for tool in tools} - _withheld(context)
    allowed.discard(chat.name if _has_grounds(context) else finish.name)

    async def ask() -> Reply:
        held = _options(context, allowed_tools=frozenset(allowed))
        return await context.ask_model("executor", messages, tools, held)

    reply = await ask()
    if _is_call_of(reply, chat) and not await _needs_no_tool(context):
        allowed.discard(chat.name)
        reply = await ask()
    if _is_call_of(reply, give_up):
        return _ending(reply, status="failed", error=reply.calls[0].args.get("reason"))
    if _is_call_of(reply, chat) and chat.name in allowed:
        return _ending(reply, status="completed", result=reply.calls[0].args.get("reply"))
    return reply


def _options(context: TaskContext, **more: Any) -> Options:
    return Options(temperature=context.run.spec.temperature or 0, **more)


def _named_apart(own: ToolSpec, tools: Sequence[ToolSpec]) -> ToolSpec:
    is_taken = any(tool.name == own.name for tool in tools)
    return replace(own, name=OWN_PREFIX + own.name) if is_taken else own


def _has_grounds(context: TaskContext) -> bool:
    """Whether a result can rest on something: a call, or what the task was handed."""
    run, task = context.run, context.task
    return bool(run.calls_so_far(task) or run.given_to(task)) or task.item.data is not None


def _withheld(context: TaskContext) -> set[str]:
    """The tools that would keep it in a rut."""
    calls = context.run.calls_of(context.task)
    withheld = set()
    if calls and _still_has_to_look_up(context, calls[-1]):
        withheld |= {tool.name for tool in context.toolbox.tools if not tool.read_only}
    if len(calls) > 1 and calls[-1].equals(calls[-2]):
        withheld.add(calls[-1].tool)
    return withheld


def _still_has_to_look_up(context: TaskContext, last: Call) -> bool:
    """It was sent back for a value that it made up, and has not asked the user since."""
    was_invented = last.state == "rejected" and last.result.endswith(LOOK_IT_UP.format(value=""))
    answers = (question.answered_at or "" for question in context.run.inputs_given)
    return was_invented and max(answers, default="") < last.started_at


async def _needs_no_tool(context: TaskContext) -> bool:
    """Asked apart, since a model that has begun to answer will say that it has booked the table."""
    run, task = context.run, context.task
    words = run.spec.request if task.title == run.root.title else task.title
    messages = [Message("system", TEXTS["guided_sort"]), Message("user", words)]
    held = _options(context, json_schema={"enum": [*NEED_NO_TOOL, *NEED_A_TOOL]})
    reply = await context.ask_model("executor", messages, options=held)
    return any(kind in reply.text for kind in NEED_NO_TOOL)


def _is_call_of(reply: Reply, tool: ToolSpec) -> bool:
    return bool(reply.calls) and reply.calls[0].name == tool.name


def _ending(reply: Reply, **fields: object) -> Reply:
    return replace(reply, text=as_json(fields), calls=())
