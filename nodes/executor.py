"""One turn of a model that works on one task. `act` makes the calls that it asks for."""

from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import Command

from taskwood.engine.context import Job, Step, TaskState, end_with
from taskwood.models.messages import Message
from taskwood.prompts.endings import read_claim
from taskwood.prompts.executor_tools import tools_for
from taskwood.prompts.sections import PROMPTS, situation
from taskwood.prompts.transcript import Entry, messages_of, said, told, turns
from taskwood.runs.entries import Outcome
from taskwood.runs.evidence import failure_of, judge, unmended_failure

SAME_TURNS = 4  # in a row, and the model is taken to be looping
CUT_OFF = "Your reply was cut off, so nothing in it was done. Try again, more briefly."
EMPTY = "Your reply held no call, no result and no question. Go on with the task."


async def executor(state: TaskState, runtime: Runtime[Job]) -> Step:
    job, transcript = runtime.context, state.get("transcript", [])
    limit = job.services.settings.max_iterations
    questions = sum("answers" in entry for entry in transcript)  # these turns are not counted
    if len(turns(transcript)) - questions >= limit:
        return _give_up(job, f"No result after {limit} turns (TASKWOOD_MAX_ITERATIONS).")

    messages = opening(job) + messages_of(job, transcript)
    reply = await job.ask_model("executor", messages, tools_for(job, transcript, messages))
    transcript = [*transcript, said(reply)]
    if reply.cut_off:
        return Command(update={"transcript": [*transcript, told(CUT_OFF)]}, goto="executor")
    if reply.calls:
        if _is_looping(transcript):
            return _give_up(job, f"The model kept repeating a call of {reply.calls[0].name}.")
        return Command(update={"transcript": transcript}, goto="act")

    claim = read_claim(reply.text)
    if claim is None:
        return Command(update={"transcript": [*transcript, told(EMPTY)]}, goto="executor")
    if claim.status == "needUserInput":
        return Command(update={"transcript": transcript, "asking": claim.result}, goto="human")
    return end_with(_with_the_tools_own_result(job, judge(claim, job.journal.calls_of(job.task))))


def opening(job: Job) -> list[Message]:
    return [Message("system", PROMPTS["executor"]), Message("user", situation(job))]


def _with_the_tools_own_result(job: Job, outcome: Outcome) -> Outcome:
    """Steps that refer to a repaired step expect its tool's result, not the model's words."""
    item = job.task.item
    if outcome.status != "completed" or not item.tool or item.for_each is not None:
        return outcome
    calls = job.journal.calls_of(job.task)
    worked = [call for call in calls if call.worked and call.tool == calls[0].tool]
    return replace(outcome, call=worked[-1].id) if worked else outcome


def _is_looping(transcript: list[Entry]) -> bool:
    recent = [
        [(call["name"], call["args"]) for call in entry.get("calls", [])]
        for entry in turns(transcript)[-SAME_TURNS:]
    ]
    return len(recent) == SAME_TURNS and all(calls == recent[0] for calls in recent)


def _give_up(job: Job, reason: str) -> Step:
    calls = job.journal.calls_of(job.task)
    if culprit := unmended_failure(calls):
        failure = failure_of(culprit, calls)
        return end_with(replace(failure, error=f"{reason} {failure.error}"))
    return end_with(Outcome("failed", error=reason))
