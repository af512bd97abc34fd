"""One call, from first to last: the rules, the approval, the stored intent, the call, the result.

Each call has a fixed place in the run, and `perform` first looks there. So a node that calls it
may run any number of times, in any process, and the tool is still called once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.errors import ValidationError
from taskwood.gate.proposal import Confirm, Proposal, Reject, Reuse
from taskwood.gate.rules import decide
from taskwood.runs.entries import Call, CallState, Outcome, ToolUse, now
from taskwood.tools.base import ConnectionLost, Denied, InDoubt, Tool, ToolResult


@dataclass(frozen=True)
class ToolRequest:
    """A call that a plan or a model asks for."""

    turn: int  # of the executor; 0 for a direct step
    index: int
    tool: str
    written_args: dict[str, Any]
    arguments: Callable[[Tool], dict[str, Any]]  # those to send; raises ValidationError


async def perform(context: TaskContext, request: ToolRequest) -> Call | None:
    """How the call ended, or None while it waits for the user."""
    task, abandoned = context.task, None
    for repeat in count():
        call_id = f"{task.id}/{task.attempt.number}.{request.turn}.{request.index}.{repeat}"
        call = context.run.calls.get(call_id)
        if call is None:
            start = (
                _repeat(context, call_id, abandoned)
                if abandoned
                else _begin(context, call_id, request)
            )
            call = await start
        if call is not None and call.state == "started":
            call = await _settle_doubt(context, call)
        if call is None or call.state != "abandoned":
            break
        abandoned = call
    return call


def stopped_by(context: TaskContext, call: Call) -> Outcome | None:
    """The end of the task, if the call was forbidden. Nothing may work around that."""
    if call.state == "refused":
        error = context.run.phrases.refused.format(tool=call.tool)
        return Outcome("cancelled", error=error, ended_by="refusal")
    if call.state == "denied":
        return Outcome(
            "failed", error=call.result, ended_by="rule", metadata={"toolUsed": call.tool}
        )
    return None


async def _begin(context: TaskContext, call_id: str, request: ToolRequest) -> Call | None:
    task = context.task
    call = Call(
        call_id, task.id, task.attempt.number, request.turn or 1, request.tool, request.written_args
    )
    approval = context.question_about(call_id)
    if approval and approval.answer == "no":
        return await _store(context, call, "refused")
    try:
        tool = context.toolbox.get(request.tool)
    except ValidationError as error:
        return await _store(context, call, "unknown", str(error))
    call = replace(call, tool=tool.name, changing=not tool.read_only, is_research=tool.is_research)
    if await context.toolbox.policy(tool) == "deny":
        return await _store(context, call, "denied", f"The policy denies the tool '{tool.name}'.")
    try:
        call.args = request.arguments(tool)
    except ValidationError as error:
        return await _store(context, call, "rejected", str(error))

    if approval is None:
        match decide(await _proposal(context, tool, call)):
            case Reuse(earlier):
                call.result_lost = earlier.result_lost
                return await _store(context, call, "replayed", earlier.result)
            case Reject(reason):
                return await _store(context, call, "rejected", reason)
            case Confirm(warning):
                text = f"{warning} {context.run.phrases.approve.format(tool=tool.name)}".strip()
                approval = await context.ask_user(
                    call_id, "approval", text, tool=tool.name, args=call.args, insists=bool(warning)
                )
    if approval is not None:
        if approval.state == "open":
            return None
        approved = approval.args if approval.edited_args is None else approval.edited_args
        call.edited = approved != approval.args
        call.args = approved or {}
    return await _make(context, tool, call)


async def _make(context: TaskContext, tool: Tool, call: Call) -> Call:
    await context.run.verify()
    if call.changing:
        await _store(context, call, "started")  # if this fails, the call is not made
    try:
        result = await _call_tool(context, tool, call)
    except Denied as denial:
        return await _store(context, call, "denied", str(denial))
    except InDoubt as silence:
        if call.changing:
            return await _store(context, call, "started", str(silence))
        result = ToolResult(str(silence), is_error=True)
    call.images = list(result.images)
    return await _store(context, call, "failed" if result.is_error else "succeeded", result.text)


async def _call_tool(context: TaskContext, tool: Tool, call: Call) -> ToolResult:
    try:
        return await context.toolbox.call(tool, call.args, context.caller)
    except ConnectionLost:
        if call.changing:
            raise
        return await context.toolbox.call(tool, call.args, context.caller)


async def _settle_doubt(context: TaskContext, call: Call) -> Call | None:
    phrases = context.run.phrases
    text = f"{call.result} {phrases.in_doubt.format(tool=call.tool)}".strip()
    question = await context.ask_user(
        _doubt(call), "in_doubt", text, tool=call.tool, args=call.args
    )
    if question.state == "open":
        return None
    if question.answer == "done":
        call.result_lost = True
        return await _store(context, call, "assumed", phrases.assumed)
    return await _store(context, call, "abandoned", call.result)


async def _repeat(context: TaskContext, call_id: str, abandoned: Call) -> Call:
    """What follows a call in doubt. The answer `retry` is its approval."""
    call = replace(abandoned, id=call_id, result="", started_at=now(), ended_at=None)
    question = context.question_about(_doubt(abandoned))
    if question is None or question.answer != "retry":
        return await _store(context, call, "refused")
    try:
        tool = context.toolbox.get(call.tool)
    except ValidationError as error:
        return await _store(context, call, "unknown", str(error))
    return await _make(context, tool, call)


async def _store(context: TaskContext, call: Call, state: CallState, result: str = "") -> Call:
    call.state, call.result = state, result
    if state != "started":
        call.ended_at = now()
        if call.was_made:
            use = context.run.progress.by_tool.setdefault(call.tool, ToolUse())
            use.calls += 1
            use.failed += not call.worked
    context.run.save(call)
    await context.run.commit()
    context.log("call", id=call.id, tool=call.tool, state=state)
    return call


async def _proposal(context: TaskContext, tool: Tool, call: Call) -> Proposal:
    run, task = context.run, context.task
    roles = ["planner"] * task.by_model + ["executor"] * (not task.item.tool)
    is_trusted = all(context.models.abilities(role).acts_unasked for role in roles)
    policy = await context.toolbox.policy(tool, call.args)
    return Proposal(run, task, call, run.calls_so_far(task), policy, is_trusted)


def _doubt(call: Call) -> str:
    return f"{call.id}?"
