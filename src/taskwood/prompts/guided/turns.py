"""One turn of a guided model: few choices, and a second try if it chose badly.

The tools in the prompt are the same in every turn, so that it is cached. Only the schema narrows.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.gate.consent import preview_of
from taskwood.models.messages import Message, Options, Reply, ToolCall, ToolSpec
from taskwood.models.wire.schemas import closed_object
from taskwood.prompts import offers
from taskwood.prompts.guided.advice import Advice, advice_after, searched_in_vain, the_job
from taskwood.prompts.guided.wording import wording_for
from taskwood.prompts.roles import TEXTS
from taskwood.prompts.transcript import Entry, made_in, messages_of, turns
from taskwood.runs.entries import Call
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
BAD_CHOICES = 2  # in one turn; after that it can only end the task

_REMOVES_A_LINE = re.compile(r"^-(?!-- )", re.MULTILINE)
_STRAY_SPACE = re.compile(r"^ (?=[^\W\x00-\x7f])")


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


class Turn:
    def __init__(
        self, context: TaskContext, transcript: list[Entry], tools: Sequence[ToolSpec]
    ) -> None:
        self._context, self._transcript = context, transcript
        self._finish = offers.as_offered(context, FINISH)
        self._give_up, self._chat = (_named_apart(each, tools) for each in (GIVE_UP, CHAT))
        self._tools = [self._finish if tool.name == self._finish.name else tool for tool in tools]
        self._tools += [self._give_up, self._chat]
        self._names = {tool.name for tool in self._tools}
        self._readers = [t for t in context.toolbox.tools if t.read_only and t.name in self._names]
        self._calls = [call for turn in turns(transcript) for call in made_in(context, turn)]
        self._advice = {
            call.id: advice_after(context, self._calls[:count], self._readers)
            for count, call in enumerate(self._calls, 1)
        }

    async def take(self, opening: Sequence[Message]) -> Reply:
        """A call, or an ending in the form that any executor may write."""
        context = self._context
        if (last := self._last_call) and searched_in_vain(last, self._readers):
            return Reply(wording_for(context.run).listing_all, (ToolCall(last.tool, {}),))
        words = {id: advice.words for id, advice in self._advice.items()}
        reply = await self._choose([*opening, *messages_of(context, self._transcript, words)])
        if not reply.calls:
            return reply
        call = reply.calls[0]
        if call.name == self._give_up.name:
            return _ending(reply, status="failed", error=call.args.get("reason"))
        if call.name == self._chat.name:
            return _ending(reply, status="completed", result=call.args.get("reply"))
        if await self._overwrites_unread(call):
            look = ToolCall("read_file", {"path": call.args["path"]})
            return Reply(wording_for(context.run).reading_first, (look,))
        return reply

    async def _choose(self, messages: Sequence[Message]) -> Reply:
        allowed = self._allowed()
        for _ in range(BAD_CHOICES):
            reply = await self._ask(messages, allowed)
            if not (reply.calls and await self._is_a_bad_choice(reply.calls[0])):
                return reply
            allowed = (allowed - {reply.calls[0].name}) or self._endings()
        reply = await self._ask(messages, self._endings())
        is_chat = bool(reply.calls) and reply.calls[0].name == self._chat.name
        return replace(reply, calls=(), cut_off=True, flaw="used no tool") if is_chat else reply

    async def _ask(self, messages: Sequence[Message], allowed: set[str]) -> Reply:
        held = _options(self._context, allowed_tools=frozenset(allowed))
        reply = await self._context.ask_model("executor", messages, self._tools, held)
        return replace(reply, calls=tuple(map(_tidied, reply.calls)))

    def _allowed(self) -> set[str]:
        context, so_far = self._context, turns(self._transcript)
        questions = sum("answers" in turn for turn in so_far)
        if len(so_far) - questions + 1 >= max(context.settings.max_iterations, 2):
            return self._endings()
        last = self._last_call
        if tool := (self._advice[last.id] if last else Advice()).tool:
            return {tool}
        withheld = {self._chat.name if self._has_grounds else self._finish.name}
        has_just_asked = bool(so_far) and "answers" in so_far[-1]
        if has_just_asked or (self._readers and not self._has_grounds):
            withheld.add(offers.as_offered(context, offers.ASK_USER).name)
        return self._names - withheld

    def _endings(self) -> set[str]:
        return {self._give_up.name, *[self._finish.name] * self._has_grounds}

    @property
    def _last_call(self) -> Call | None:
        """The call whose result it has just been given."""
        made = made_in(self._context, turns(self._transcript)[-1]) if self._calls else []
        return made[-1] if made else None

    @property
    def _has_grounds(self) -> bool:
        """Whether a result can rest on something: a call, or what the task was handed."""
        run, task = self._context.run, self._context.task
        return bool(run.calls_so_far(task) or run.given_to(task)) or task.item.data is not None

    async def _is_a_bad_choice(self, chosen: ToolCall) -> bool:
        if chosen.name == self._chat.name:
            return not await _needs_no_tool(self._context)
        failures = 0
        for call in reversed(self._calls):
            if (call.tool, call.args) == (chosen.name, chosen.args):
                failures += call.state == "failed"
                if call.worked or failures == 2:
                    return True
            elif call.changing and call.worked:  # so the same call may now give something new
                break
        return False

    async def _overwrites_unread(self, call: ToolCall) -> bool:
        """Asked to add a line to a file, it writes a file of that one line."""
        path = call.args.get("path")
        if call.name != "write_file" or not {"read_file", "write_file"} <= self._names:
            return False
        if not isinstance(path, str) or any(_has_shown(each, path) for each in self._calls):
            return False
        preview = await preview_of(self._context.toolbox.get(call.name), call.args)
        return bool(preview and _REMOVES_A_LINE.search(preview.diff or ""))


def _options(context: TaskContext, **more: Any) -> Options:
    return Options(temperature=context.run.spec.temperature or 0, **more)


def _named_apart(own: ToolSpec, tools: Sequence[ToolSpec]) -> ToolSpec:
    is_taken = any(tool.name == own.name for tool in tools)
    return replace(own, name=OWN_PREFIX + own.name) if is_taken else own


async def _needs_no_tool(context: TaskContext) -> bool:
    """Asked apart, since a model that has begun to answer will say that it has booked the table."""
    messages = [Message("system", TEXTS["guided_sort"]), Message("user", the_job(context))]
    held = _options(context, json_schema={"enum": [*NEED_NO_TOOL, *NEED_A_TOOL]})
    reply = await context.ask_model("executor", messages, options=held)
    return any(kind in reply.text for kind in NEED_NO_TOOL)


def _has_shown(call: Call, path: str) -> bool:
    """A read counts even if it failed, or it would be made for ever."""
    is_whole = call.tool == "read_file" or (call.tool == "write_file" and call.worked)
    return is_whole and call.args.get("path") == path


def _tidied(call: ToolCall) -> ToolCall:
    """Outside English, a word's likeliest token starts with a space, even after a quote."""
    args = {
        name: _STRAY_SPACE.sub("", value) if isinstance(value, str) else value
        for name, value in call.args.items()
    }
    return replace(call, args=args)


def _ending(reply: Reply, **fields: object) -> Reply:
    return replace(reply, text=as_json(fields), calls=())
