"""One turn of a model that works on one task. `act` makes the calls that it asks for."""

from dataclasses import replace

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.engine.hooks import COMPLAINTS, complaint_of
from taskwood.engine.output import read_typed
from taskwood.errors import ValidationError
from taskwood.nodes.state import TaskState, end_with
from taskwood.prompts.endings import NoEnding, program_in, read_claim
from taskwood.prompts.executing import ask_executor
from taskwood.prompts.offers import writes_programs
from taskwood.prompts.transcript import Entry, made_in, said, told, turns, wrote_program
from taskwood.runs.entries import Outcome
from taskwood.runs.evidence import evidence_of, failure_of, judge, unmended_failure
from taskwood.runs.record import task_record

SAME_TURNS = 3  # with the same calls and results; one more, and the model is taken to be looping


async def executor(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context, transcript = runtime.context, state.get("transcript", [])
    if not transcript and context.task.item.code and not context.task.attempt.number:
        planned = wrote_program(context.task.item.code, {}) | {"is_planned": True}
        return {"transcript": [planned], "next": "act"}
    if transcript and "finish" in transcript[-1]:
        return await _conclude(context, transcript, Outcome("completed", transcript[-1]["finish"]))
    limit = context.settings.max_iterations
    questions = sum("answers" in entry for entry in transcript)  # these turns are not counted
    if len(turns(transcript)) - questions >= limit:
        return _give_up(context, f"No result after {limit} turns (TASKWOOD_MAX_ITERATIONS).")

    reply = await ask_executor(context, transcript)
    code = (
        writes_programs(context) and not (reply.calls or reply.cut_off) and program_in(reply.text)
    )
    transcript = [*transcript, wrote_program(code, reply.extra) if code else said(reply)]
    if reply.cut_off:
        return _ask_again(context, transcript, reply.flaw)
    if transcript[-1]["calls"]:
        if _is_looping(context, transcript):
            name = transcript[-1]["calls"][0]["name"]
            return _give_up(context, f"The model kept repeating a call of {name}.")
        return {"transcript": transcript, "next": "act"}
    if writes_programs(context) and "```python" in reply.text and "await " in reply.text:
        return _ask_again(context, transcript, "holds a program and other words too")
    try:
        claim = read_claim(reply.text)
    except NoEnding as flaw:
        return _ask_again(context, transcript, str(flaw))
    if claim.status == "needUserInput":
        return {"transcript": transcript, "asking": claim.result, "next": "human"}
    return await _conclude(context, transcript, claim)


async def _conclude(context: TaskContext, transcript: list[Entry], claim: Outcome) -> TaskState:
    run, task = context.run, context.task
    outcome = judge(claim, run, task)
    if outcome.status != "completed":
        return end_with(outcome)
    outcome, complaint = await _checked(context, outcome)
    if complaint is None:
        return end_with(_with_the_tools_own_result(context, outcome))
    if sum(entry.get("complaint") == "result" for entry in transcript) >= COMPLAINTS:
        return end_with(
            Outcome(
                "failed", error=complaint, ended_by="itself" if task.item.spawned_at else "rule"
            )
        )
    again = told(f"Your result was not accepted: {complaint}", complaint="result")
    return {"transcript": [*transcript, again], "next": "executor"}


async def _checked(context: TaskContext, outcome: Outcome) -> tuple[Outcome, str | None]:
    """The outcome with its typed value, and what its schema or `check_result` has against it."""
    run, task = context.run, context.task
    if task.item.schema is not None:
        try:
            value = read_typed(outcome.result or "", task.item.schema, context.hooks)
        except ValidationError as error:
            return outcome, str(error)
        outcome = replace(outcome, output=value)
    shown = {"status": "completed", "result": outcome.result, "skipped": outcome.skipped}
    check = context.hooks.check_result
    return outcome, await complaint_of(check, lambda: task_record(run, task) | shown)


def _ask_again(context: TaskContext, transcript: list[Entry], flaw: str) -> TaskState:
    """A reply that is not whole is never a result."""
    before = transcript[-2 * COMPLAINTS : -1 : 2]
    if len(before) == COMPLAINTS and all(entry.get("complaint") == "reply" for entry in before):
        return _give_up(context, f"The model gave no usable reply: the last one {flaw}.")
    again = told(f"Your reply {flaw}, so nothing in it was done. Try again.", complaint="reply")
    return {"transcript": [*transcript, again], "next": "executor"}


def _with_the_tools_own_result(context: TaskContext, outcome: Outcome) -> Outcome:
    """Steps that refer to a repaired step expect its tool's result, not the model's words."""
    item = context.task.item
    if not item.tool or item.for_each is not None:
        return outcome
    calls = context.run.calls_of(context.task)
    worked = [call for call in calls if call.worked and call.tool == calls[0].tool]
    return replace(outcome, call=worked[-1].id) if worked else outcome


def _is_looping(context: TaskContext, transcript: list[Entry]) -> bool:
    """Equal reads whose results differ are polling."""
    *earlier, last = turns(transcript)[-SAME_TURNS - 1 :]
    asked = [[(call["name"], call["args"]) for call in turn["calls"]] for turn in (*earlier, last)]
    if len(earlier) < SAME_TURNS or any(calls != asked[0] for calls in asked):
        return False
    results = [
        [call.result for call in made_in(context, turn) if call.worked]
        + [call.get("output") for call in turn["calls"]]
        for turn in earlier
    ]
    return all(each == results[0] for each in results) and "answers" not in earlier[-1]


def _give_up(context: TaskContext, reason: str) -> TaskState:
    if culprit := unmended_failure(context.run, context.task):
        failure = failure_of(culprit, evidence_of(context.run, context.task))
        return end_with(replace(failure, error=f"{reason} {failure.error}"))
    return end_with(Outcome("failed", error=reason))
