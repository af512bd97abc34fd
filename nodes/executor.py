"""One turn of a model that works on one task. `act` makes the calls that it asks for."""

from dataclasses import replace

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.models.messages import Message
from taskwood.nodes.state import TaskState, end_with
from taskwood.prompts.endings import read_claim
from taskwood.prompts.executor_tools import tools_for
from taskwood.prompts.sections import PROMPTS, situation
from taskwood.prompts.transcript import Entry, messages_of, said, told, turns
from taskwood.runs.entries import Outcome
from taskwood.runs.evidence import failure_of, judge, unmended_failure

SAME_TURNS = 4  # in a row, and the model is taken to be looping
CUT_OFF = "Your reply was cut off, so nothing in it was done. Try again, more briefly."
EMPTY = "Your reply held no call, no result and no question. Go on with the task."


async def executor(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context, transcript = runtime.context, state.get("transcript", [])
    limit = context.settings.max_iterations
    questions = sum("answers" in entry for entry in transcript)  # these turns are not counted
    if len(turns(transcript)) - questions >= limit:
        return _give_up(context, f"No result after {limit} turns (TASKWOOD_MAX_ITERATIONS).")

    messages = opening(context) + messages_of(context, transcript)
    reply = await context.ask_model("executor", messages, tools_for(context, transcript, messages))
    transcript = [*transcript, said(reply)]
    if reply.cut_off:
        return {"transcript": [*transcript, told(CUT_OFF)], "next": "executor"}
    if reply.calls:
        if _is_looping(transcript):
            return _give_up(context, f"The model kept repeating a call of {reply.calls[0].name}.")
        return {"transcript": transcript, "next": "act"}

    claim = read_claim(reply.text)
    if claim is None:
        return {"transcript": [*transcript, told(EMPTY)], "next": "executor"}
    if claim.status == "needUserInput":
        return {"transcript": transcript, "asking": claim.result, "next": "human"}
    return end_with(
        _with_the_tools_own_result(context, judge(claim, context.run.calls_of(context.task)))
    )


def opening(context: TaskContext) -> list[Message]:
    return [Message("system", PROMPTS["executor"]), Message("user", situation(context))]


def _with_the_tools_own_result(context: TaskContext, outcome: Outcome) -> Outcome:
    """Steps that refer to a repaired step expect its tool's result, not the model's words."""
    item = context.task.item
    if outcome.status != "completed" or not item.tool or item.for_each is not None:
        return outcome
    calls = context.run.calls_of(context.task)
    worked = [call for call in calls if call.worked and call.tool == calls[0].tool]
    return replace(outcome, call=worked[-1].id) if worked else outcome


def _is_looping(transcript: list[Entry]) -> bool:
    recent = [
        [(call["name"], call["args"]) for call in entry.get("calls", [])]
        for entry in turns(transcript)[-SAME_TURNS:]
    ]
    return len(recent) == SAME_TURNS and all(calls == recent[0] for calls in recent)


def _give_up(context: TaskContext, reason: str) -> TaskState:
    calls = context.run.calls_of(context.task)
    if culprit := unmended_failure(calls):
        failure = failure_of(culprit, calls)
        return end_with(replace(failure, error=f"{reason} {failure.error}"))
    return end_with(Outcome("failed", error=reason))
