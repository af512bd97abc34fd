"""Makes the calls of the executor's last turn: reads side by side, changes one at a time."""

import asyncio
from itertools import groupby
from typing import Any

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.errors import ValidationError
from taskwood.gate.calls import ToolRequest, perform, stopped_by
from taskwood.nodes.state import TaskState, end_with
from taskwood.plans.arguments import fit_arguments
from taskwood.prompts import offers
from taskwood.prompts.sections import as_data
from taskwood.prompts.situation import given_tasks, quoted_values
from taskwood.prompts.transcript import Entry, answered, made_in, turns
from taskwood.text import as_json
from taskwood.tools.signatures import signatures

Asked = dict[str, Any]  # a call in the transcript

FINISH_FELL = (
    "It does not hold: another call failed, or did not go as you wrote it. Go on from here."
)


async def act(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context, transcript = runtime.context, state["transcript"]
    *earlier, turn = transcript
    done: Entry = {**turn, "calls": []}
    for batch in _batches(context, turn["calls"]):
        calls = await _together([_make(context, transcript, *each) for each in batch])
        done["calls"] += [call for call in calls if call]
        for call in made_in(context, done):
            if outcome := stopped_by(context, call):
                return end_with(outcome)
        if not all(calls):
            return {"next": "human"}
    if answers := [call["answers"] for call in done["calls"] if "answers" in call]:
        done["answers"] = answers[-1]
    _settle_finish(context, done)
    has_failed = any(call.state == "failed" for call in made_in(context, done))
    return {"transcript": [*earlier, done], "next": "reflection" if has_failed else "executor"}


async def _make(
    context: TaskContext, transcript: list[Entry], index: int, call: Asked
) -> Asked | None:
    """The call with its result noted, or None while it waits for the user."""
    turn = len(turns(transcript))

    def fitted(schema: dict[str, Any]) -> dict[str, Any]:
        if call["problem"]:
            raise ValidationError(call["problem"])
        return fit_arguments(call["args"], schema)

    if (own := offers.own_tool(context, call["name"])) is None:
        request = ToolRequest(
            f"{turn}.{index}",
            call["name"],
            call["args"],
            lambda tool: fitted(tool.schema),
            by_model=True,
            turn=turn,
        )
        made = await perform(context, request)
        return call | {"made": made.id} if made else None
    try:
        if own is offers.FINISH and "result" in call["args"]:  # which may well be a list
            result = call["args"]["result"]
            return call | {
                "reply": "",
                "finish": result.strip() if isinstance(result, str) else as_json(result),
            }
        args = fitted(own.schema)
    except ValidationError as error:
        return call | {"reply": str(error), "has_failed": True}
    if own is offers.ASK_USER:
        subject = f"{context.task.attempt.number}.{turn}.{index}"
        question = await context.ask_user(subject, "input", args["question"])
        return (
            None
            if question.state == "open"
            else call | {"reply": answered(question.answer), "answers": question.id}
        )
    if own is offers.FIND_TOOLS:
        found = signatures(offers.found_tools(context, args["query"]))
        return call | {"reply": found or "No tool matches. Try other words."}
    return call | {"reply": _page(context, transcript, args["source"], int(args["start"]))}


def _settle_finish(context: TaskContext, turn: Entry) -> None:
    """Words that were written before the calls hold only if the calls went as they were written."""
    went_as_written = (
        all(call.worked and not call.was_altered for call in made_in(context, turn))
        and not any(call.get("has_failed") for call in turn["calls"])
        and "answers" not in turn
    )
    for call in turn["calls"]:
        if "finish" in call and went_as_written:
            turn["finish"] = call["finish"]
            call["reply"] = call["reply"] or "Taken."
        elif "finish" in call:
            call["reply"] = f"{call['reply']}\n{FINISH_FELL}".strip()


def _page(context: TaskContext, transcript: list[Entry], source: str, start: int) -> str:
    run, results = context.run, quoted_values(context)
    results |= {task.id: run.result(task) or "" for task in given_tasks(context)}
    results |= {call.id: call.result for call in run.calls_of(context.task)}
    if source not in results:
        return f"No such source. You can read: {', '.join(list(results)[:50])}."
    return as_data(source, results[source], start=start)


def _batches(context: TaskContext, calls: list[Asked]) -> list[list[tuple[int, Asked]]]:
    reading = {tool.name for tool in context.toolbox.tools if tool.read_only}
    batches = []
    for are_reads, group in groupby(enumerate(calls), lambda pair: pair[1]["name"] in reading):
        pairs = list(group)
        batches += [pairs] if are_reads else [[pair] for pair in pairs]
    return batches


async def _together(coroutines: list[Any]) -> list[Any]:
    """Like `gather`, but when one raises, the others are stopped before the error goes on."""
    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [each.result() for each in running]
