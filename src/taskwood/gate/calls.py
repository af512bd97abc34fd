"""The one way to a tool: the policy, the approval, the stored intent, the call, the result.

Each call has a fixed place in the run, and `perform` first looks there. So a node that calls it
may run any number of times, in any process, and the tool is still called once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from taskwood.engine.context import Job
from taskwood.errors import ValidationError
from taskwood.runs.entries import Call, CallState, Outcome, ToolUse, now
from taskwood.tools.base import ConnectionLost, Denied, NoReply, Tool, ToolResult


@dataclass(frozen=True)
class ToolRequest:
    """A call that a plan or a model asks for."""

    turn: int  # of the executor; 0 for a direct step
    index: int
    tool: str
    written_args: dict[str, Any]
    arguments: Callable[[Tool], dict[str, Any]]  # those to send; raises ValidationError


async def perform(job: Job, wish: ToolRequest) -> Call | None:
    """How the call ended, or None while it waits for the user."""
    abandoned = None
    for repeat in count():
        call_id = f"{job.task.id}/{job.task.attempt}.{wish.turn}.{wish.index}.{repeat}"
        call = job.journal.calls.get(call_id)
        if call is None:
            start = _repeat(job, call_id, abandoned) if abandoned else _begin(job, call_id, wish)
            call = await start
        if call is not None and call.state == "started":
            call = await _settle_doubt(job, call)
        if call is None or call.state != "abandoned":
            break
        abandoned = call
    return call


def stopped_by(job: Job, call: Call) -> Outcome | None:
    """The end of the task, if the call was forbidden. Nothing may work around that."""
    if call.state == "refused":
        error = job.journal.phrases.refused.format(tool=call.tool)
        return Outcome("cancelled", error=error, ended_by="refusal")
    if call.state == "denied":
        return Outcome(
            "failed", error=call.result, ended_by="rule", metadata={"toolUsed": call.tool}
        )
    return None


def calls_so_far(job: Job) -> list[Call]:
    """The task's own calls, after those of each task that it was planned to stand in for."""
    tasks = list(job.journal.lineage(job.task))
    return [call for task in reversed(tasks) for call in job.journal.calls_of(task)]


async def _begin(job: Job, call_id: str, wish: ToolRequest) -> Call | None:
    task = job.task
    call = Call(call_id, task.id, task.attempt, wish.turn or 1, wish.tool, wish.written_args)
    approval = job.question_about(call_id)
    if approval and approval.answer == "no":
        return await _store(job, call, "refused")
    try:
        tool = job.toolbox.get(wish.tool)
    except ValidationError as error:
        return await _store(job, call, "unknown", str(error))
    call = replace(call, tool=tool.name, changing=not tool.read_only, is_research=tool.is_research)
    if await job.toolbox.policy(tool) == "deny":
        return await _store(job, call, "denied", f"The policy denies the tool '{tool.name}'.")
    try:
        call.args = wish.arguments(tool)
    except ValidationError as error:
        return await _store(job, call, "rejected", str(error))

    if approval is None:
        history = calls_so_far(job)
        if twin := _already_done(job, call, history):
            call.result_lost = twin.result_lost
            return await _store(job, call, "replayed", twin.result)
        if _has_failed_twice(job, call, history):
            reason = "This call has failed twice with these arguments, so it was not made again."
            return await _store(job, call, "rejected", reason)
        warning = _reason_to_insist(job, call, history)
        if warning or await _needs_approval(job, tool, call):
            text = f"{warning} {job.journal.phrases.approve.format(tool=tool.name)}".strip()
            approval = await job.ask_user(
                call_id, "approval", text, tool=tool.name, args=call.args, insists=bool(warning)
            )
    if approval is not None:
        if approval.state == "open":
            return None
        approved = approval.args if approval.edited_args is None else approval.edited_args
        call.edited = approved != approval.args
        call.args = approved or {}
    return await _make(job, tool, call)


async def _make(job: Job, tool: Tool, call: Call) -> Call:
    await job.journal.verify()
    if call.changing:
        await _store(job, call, "started")  # if this fails, the call is not made
    try:
        result = await _call_tool(job, tool, call)
    except Denied as denial:
        return await _store(job, call, "denied", str(denial))
    except NoReply as silence:
        if call.changing:
            return await _store(job, call, "started", str(silence))
        result = ToolResult(str(silence), is_error=True)
    call.images = list(result.images)
    return await _store(job, call, "failed" if result.is_error else "succeeded", result.text)


async def _call_tool(job: Job, tool: Tool, call: Call) -> ToolResult:
    try:
        return await job.toolbox.call(tool, call.args, job.caller)
    except ConnectionLost:
        if call.changing:
            raise
        return await job.toolbox.call(tool, call.args, job.caller)


async def _settle_doubt(job: Job, call: Call) -> Call | None:
    phrases = job.journal.phrases
    text = f"{call.result} {phrases.in_doubt.format(tool=call.tool)}".strip()
    question = await job.ask_user(_doubt(call), "in_doubt", text, tool=call.tool, args=call.args)
    if question.state == "open":
        return None
    if question.answer == "done":
        call.result_lost = True
        return await _store(job, call, "assumed", phrases.assumed)
    return await _store(job, call, "abandoned", call.result)


async def _repeat(job: Job, call_id: str, abandoned: Call) -> Call:
    """What follows a call in doubt. The answer `retry` is its approval."""
    call = replace(abandoned, id=call_id, result="", started_at=now(), ended_at=None)
    question = job.question_about(_doubt(abandoned))
    if question is None or question.answer != "retry":
        return await _store(job, call, "refused")
    try:
        tool = job.toolbox.get(call.tool)
    except ValidationError as error:
        return await _store(job, call, "unknown", str(error))
    return await _make(job, tool, call)


async def _store(job: Job, call: Call, state: CallState, result: str = "") -> Call:
    call.state, call.result = state, result
    if state != "started":
        call.ended_at = now()
        if call.was_made:
            use = job.journal.progress.by_tool.setdefault(call.tool, ToolUse())
            use.calls += 1
            use.failed += not call.worked
    job.journal.save(call)
    await job.journal.commit()
    job.log("call", id=call.id, tool=call.tool, state=state)
    return call


async def _needs_approval(job: Job, tool: Tool, call: Call) -> bool:
    if job.journal.progress.yes:
        return False
    models = job.services.models
    is_trial_models_idea = (job.task.by_model and models.is_trial("planner")) or (
        not job.task.item.tool and models.is_trial("executor")
    )
    if call.changing and is_trial_models_idea:
        return True
    return await job.toolbox.policy(tool, call.args) != "allow"


def _reason_to_insist(job: Job, call: Call, history: list[Call]) -> str:
    """Why the user is asked whatever the policy and --yes say; empty if there is no such reason."""
    if not call.changing:
        return ""
    same_tool = [done for done in history if done.tool == call.tool]
    if any(done.edited and done.args != call.args for done in same_tool):
        return job.journal.phrases.edited_before.format(tool=call.tool)
    if any(_is_from_before(job, d) or d.args == call.args for d in same_tool if d.worked):
        return job.journal.phrases.called_before.format(tool=call.tool)
    return job.journal.phrases.after_failure if job.task.cautious else ""


def _already_done(job: Job, call: Call, history: list[Call]) -> Call | None:
    """An equal change that succeeded in an earlier attempt, or with no other change since."""
    changes = [done for done in history if done.changing and done.was_made]
    for done in changes:
        is_equal = done.worked and (done.tool, done.args) == (call.tool, call.args)
        if is_equal and (_is_from_before(job, done) or done is changes[-1]):
            return done
    return None


def _has_failed_twice(job: Job, call: Call, history: list[Call]) -> bool:
    failures = [
        done
        for done in history
        if done.state == "failed"
        and (done.tool, done.args) == (call.tool, call.args)
        and done.attempt >= job.journal.tasks[done.task_id].retried_at
    ]
    return len(failures) >= 2


def _is_from_before(job: Job, call: Call) -> bool:
    return (call.task_id, call.attempt) != (job.task.id, job.task.attempt)


def _doubt(call: Call) -> str:
    return f"{call.id}?"
