"""One call, from first to last: the rules, the approval, the stored intent, the call, the result.

Each call has a fixed place in the run, and `perform` first looks there. So a node that calls it
may run any number of times, in any process, and the tool is still called once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.errors import LimitError, ValidationError
from taskwood.gate import consent
from taskwood.gate.invocation import caller_of, invoke
from taskwood.gate.proposal import Confirm, Proposal, Reject, Reuse
from taskwood.gate.rules import decide
from taskwood.runs.entries import Call, CallState, Outcome, Question, ToolUse, now
from taskwood.text import digest
from taskwood.tools.base import Caller, Denied, InDoubt, Tool, ToolResult
from taskwood.tools.policy import strictest

STALE = "What was approved has changed since."


@dataclass(frozen=True)
class ToolRequest:
    """A call that a plan, a model or a program asks for."""

    place: str  # within the task's attempt
    tool: str
    written_args: dict[str, Any]
    arguments: Callable[[Tool], dict[str, Any]]  # those to send; raises ValidationError
    by_model: bool
    turn: int = 1
    program: str | None = None
    is_dropped: bool = False  # it comes too late to be made, and is only to be accounted for

    @cached_property
    def digest(self) -> str:
        return digest([self.tool, self.written_args])


async def perform(context: TaskContext, request: ToolRequest) -> Call | None:
    """How the call ended, or None while it waits for the user or for a new plan."""
    previous = None
    for repeat in count():
        call_id = f"{context.attempt_id}.{request.place}.{repeat}"
        call = context.run.calls.get(call_id)
        stored = call or context.question_about(call_id)
        if stored and stored.request not in ("", request.digest):
            continue  # a lost turn asked for something else here
        if call is None:
            call = await _begin(context, _new_call(context, call_id, request), request, previous)
        if call is not None and call.state == "started":
            call = await _settle_doubt(context, call)
        if call is None or call.state not in ("abandoned", "withdrawn"):
            break
        previous = call
    return call


def stopped_by(context: TaskContext, call: Call) -> Outcome | None:
    """The end of the task, if the call was forbidden. Nothing may work around that."""
    if call.state == "refused":
        error = context.run.phrases.refused.format(tool=call.tool)
        return Outcome("cancelled", error=error, ended_by="refusal")
    if call.state == "denied":
        metadata = {"toolUsed": call.tool}
        return Outcome("failed", error=call.result, ended_by="rule", metadata=metadata)
    return None


def _new_call(context: TaskContext, call_id: str, request: ToolRequest) -> Call:
    task = context.task
    call = Call(
        call_id, task.id, task.attempt.number, request.turn, request.tool, request.written_args
    )
    return replace(call, request=request.digest, program=request.program)


async def _begin(
    context: TaskContext, call: Call, request: ToolRequest, previous: Call | None
) -> Call | None:
    """`previous` was in doubt or was withdrawn, and this call is to take its place."""
    if context.run.unread_notes:
        return None
    question = context.question_about(call.id)
    if previous and previous.state == "abandoned":  # the answer `retry` is its approval
        question = question or consent.question_about_doubt(context, previous)
    if question and question.answer in ("no", "cancel"):
        call = replace(call, tool=question.tool or "", args=question.args or {})
        call.changing, call.server = question.changing, question.server
        return await _store(context, call, "skipped" if question.is_about_a_repeat else "refused")
    try:
        tool = context.toolbox.get(request.tool)
    except ValidationError as error:
        return await _store(context, call, "unknown", str(error))
    call.tool, call.server, call.changing = tool.name, tool.server, not tool.read_only
    call.is_research, call.is_public = tool.is_research, tool.is_public
    if request.is_dropped and not (previous and previous.state == "abandoned"):
        return await _store(context, call, "dropped")
    try:
        source = previous or (None if request.by_model else _edit_to_keep(context, call))
        call.args = source.args if source else request.arguments(tool)
        call.edited = bool(source and source.edited)
    except ValidationError as error:
        if not context.denies(tool):
            state: CallState = "denied" if isinstance(error, LimitError) else "rejected"
            return await _store(context, call, state, str(error))
    if context.denies(tool):
        return await _store(context, call, "denied", f"The policy denies the tool '{tool.name}'.")

    await context.run.verify()
    caller = caller_of(context, call, by_model=request.by_model)
    if question is None:
        is_stale = previous is not None and previous.result == STALE
        match decide(await _proposal(context, tool, call, caller, is_stale=is_stale)):
            case Reuse(earlier):
                call.result_lost = earlier.result_lost
                return await _store(context, call, "replayed", earlier.result)
            case Reject(reason):
                return await _store(context, call, "rejected", reason)
            case Confirm() as why:
                question = await consent.ask_approval(context, tool, call, why)
            case None:
                return await _make(context, tool, call, caller)
    if question.state == "open":
        return None
    return await _make_as_approved(context, tool, call, caller, question)


def _edit_to_keep(context: TaskContext, call: Call) -> Call | None:
    """A person's program that tries a call again makes it as they last wanted it."""
    edits = (
        each
        for each in reversed(context.run.call_index.edited)
        if (each.task_id, each.request) == (call.task_id, call.request)
        if each.failed or each.attempt != call.attempt
    )
    return next(edits, None)


async def _make_as_approved(
    context: TaskContext, tool: Tool, call: Call, caller: Caller, approval: Question
) -> Call:
    call.args = (approval.args if approval.edited_args is None else approval.edited_args) or {}
    call.edited |= call.args != approval.args
    if not await consent.still_covers(context, approval, tool):
        return await _store(context, call, "withdrawn", STALE)
    fingerprint = approval.fingerprint if call.args == approval.args else None
    return await _make(context, tool, call, replace(caller, approved=fingerprint))


async def _make(context: TaskContext, tool: Tool, call: Call, caller: Caller) -> Call:
    if not call.changing:
        return await _call_tool(context, tool, call, caller)
    with context.changing():
        await _store(context, call, "started")  # if this fails, the call is not made
        if context.run.unread_notes:
            return await _store(context, call, "withdrawn")
        return await _call_tool(context, tool, call, caller)


async def _call_tool(context: TaskContext, tool: Tool, call: Call, caller: Caller) -> Call:
    try:
        result = await invoke(context, tool, call, caller)
    except Denied as denial:
        return await _store(context, call, "denied", str(denial))
    except InDoubt as doubt:
        if call.changing:
            return await _store(context, call, "started", str(doubt))
        result = ToolResult(str(doubt), is_error=True)
    call.images, call.result_lost = list(result.images), result.is_lost
    return await _store(context, call, "failed" if result.is_error else "succeeded", result.text)


async def _settle_doubt(context: TaskContext, call: Call) -> Call | None:
    tool = next((each for each in context.toolbox.tools if each.name == call.tool), None)
    question = await consent.ask_about_doubt(context, tool, call, caller_of(context, call))
    if question.state == "open":
        return None
    if question.answer == "done":
        call.result_lost = True
        return await _store(context, call, "assumed", context.run.phrases.assumed)
    return await _store(context, call, "abandoned", call.result)


async def _store(context: TaskContext, call: Call, state: CallState, result: str = "") -> Call:
    run = context.run
    call.state, call.result, call.sequence = state, result, run.sequence + 1
    if state != "started":
        call.ended_at = now()
        if call.was_made:
            use = run.progress.by_tool.setdefault(call.tool, ToolUse())
            use.calls += 1
            use.failed += not call.worked
    run.save(call)
    await run.commit_and_listen()
    context.log("call", id=call.id, tool=call.tool, state=state)
    return call


async def _proposal(
    context: TaskContext, tool: Tool, call: Call, caller: Caller, *, is_stale: bool
) -> Proposal:
    task = context.task
    roles = ["planner"] * task.by_model + ["executor"] * (not task.item.tool or bool(task.recovery))
    authors = [context.abilities(role) for role in roles if caller.by_model]
    policy = await context.toolbox.policy(tool, call.args, caller)
    return Proposal(
        context.run,
        task,
        call,
        tool,
        policy=strictest([policy, context.tightened(tool)]) or policy,
        has_rule=context.toolbox.rule_for(tool) is not None,
        by_model=caller.by_model,
        is_trusted=all(author.acts_unasked for author in authors),
        is_guided=any(author.is_guided for author in authors),
        is_stale=is_stale,
    )
