"""Makes the calls of the executor's last turn: reads side by side, changes one at a time."""

import asyncio
from dataclasses import replace
from itertools import groupby
from typing import Any

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.errors import ValidationError
from taskwood.gate.calls import ToolRequest, perform, stopped_by
from taskwood.nodes.state import TaskState, end_with, pause
from taskwood.plans.arguments import fit_arguments
from taskwood.programs.running import Program, Report, run_program
from taskwood.prompts import offers
from taskwood.prompts.program_reports import output_of, reply_to
from taskwood.prompts.sections import as_data
from taskwood.prompts.situation import quoted_values
from taskwood.prompts.transcript import Entry, answered, made_in, turns
from taskwood.runs.entries import PASSING_TROUBLE, Outcome, Waiting
from taskwood.sandbox.checking import check_program
from taskwood.sandbox.library import Library
from taskwood.sandbox.values import as_text
from taskwood.text import as_json
from taskwood.tools.signatures import signatures

Asked = dict[str, Any]  # a call in the transcript

IMAGES_SHOWN = 5
FINISH_FELL = (
    "The finish does not hold: a call failed, or did not go as you wrote it. Go on from here."
)


async def act(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context = runtime.context
    *earlier, turn = state["transcript"]
    paused = pause(context)
    done: Entry = {**turn, "calls": []}
    for batch in _batches(context, turn["calls"]):
        for end in await _together([_make(context, [*earlier, done], *each) for each in batch]):
            if isinstance(end, Outcome):
                if end.ended_by not in PASSING_TROUBLE:
                    await _drop_the_rest(context, state["transcript"], after=batch[-1][0])
                return end_with(end)
            done["calls"] += [] if isinstance(end, Waiting) else [end]
        if len(done["calls"]) <= batch[-1][0]:
            return paused
    if answers := [call["answers"] for call in done["calls"] if "answers" in call]:
        done["answers"] = answers[-1]
    _settle_finish(context, done)
    has_failed = any(call.state == "failed" for call in made_in(context, done))
    reflects = has_failed and not context.abilities("executor").is_guided
    return {"transcript": [*earlier, done], "next": "reflection" if reflects else "executor"}


async def _make(
    context: TaskContext, transcript: list[Entry], index: int, call: Asked
) -> Asked | Outcome | Waiting:
    """The call with its result noted. The transcript ends with the calls made before it."""
    turn = len(turns(transcript))

    if (own := offers.own_tool(context, call["name"])) is None:
        made = await perform(context, _request(turn, index, call))
        return Waiting() if made is None else stopped_by(context, made) or call | {"made": made.id}
    try:
        if own is offers.FINISH and "result" in call["args"]:  # which may well be a list
            result = call["args"]["result"]
            return call | {
                "reply": "",
                "finish": result.strip() if isinstance(result, str) else as_json(result),
            }
        args = _fitted(call, own.schema)
    except ValidationError as error:
        return call | {"reply": str(error), "has_failed": True}
    if own is offers.ASK_USER:
        subject = f"{context.task.attempt.number}.{turn}.{index}"
        question = await context.ask_user(subject, "input", args["question"])
        return (
            Waiting()
            if question.state == "open"
            else call | {"reply": answered(question.answer), "answers": question.id}
        )
    if own is offers.RUN_CODE:
        return await _run_code(context, transcript, call, Program(args["code"], turn, index))
    if own is offers.FIND_TOOLS:
        found = signatures(offers.found_tools(context, args["query"]))
        return call | {"reply": found or "No tool matches. Try other words."}
    return call | {"reply": _page(context, transcript, args["source"], int(args["start"]))}


def _request(turn: int, index: int, call: Asked) -> ToolRequest:
    return ToolRequest(
        f"{turn}.{index}",
        call["name"],
        call["args"],
        lambda tool: _fitted(call, tool.schema),
        by_model=True,
        turn=turn,
    )


def _fitted(call: Asked, schema: dict[str, Any]) -> dict[str, Any]:
    if call["problem"]:
        raise ValidationError(call["problem"])
    return fit_arguments(call["args"], schema)


async def _drop_the_rest(context: TaskContext, transcript: list[Entry], after: int) -> None:
    """The changes that the turn will not come to still belong in the account."""
    changing = {tool.name for tool in context.toolbox.tools if not tool.read_only}
    for index, call in enumerate(transcript[-1]["calls"]):
        if index > after and call["name"] in changing:
            request = _request(len(turns(transcript)), index, call)
            await perform(context, replace(request, is_dropped=True))


async def _run_code(
    context: TaskContext, transcript: list[Entry], call: Asked, program: Program
) -> Asked | Outcome | Waiting:
    earlier = [
        Program(each["args"]["code"], number, index)
        for number, turn in enumerate(turns(transcript), 1)
        for index, each in enumerate(turn["calls"])
        if "output" in each
    ]
    is_planned = transcript[-1].get("is_planned")  # and so it has been checked
    try:
        if not is_planned:
            library, sources = Library(context.toolbox.tools), [each.source for each in earlier]
            await check_program(program.source, library, context.settings, sources)
    except ValidationError as error:
        return call | {"reply": str(error), "has_failed": True}
    report = await run_program(context, program, earlier)
    if not isinstance(report, Report):
        return report
    call = call | {
        "reply": reply_to(report, f"program-{program.turn}.{program.index}"),
        "output": output_of(report),
        "images": [each.id for each in report.calls if each.images][-IMAGES_SHOWN:],
        "has_failed": bool(report.error) or any(each.was_altered for each in report.calls),
    }
    if (
        report.finish is None
        and is_planned
        and not (context.task.item.is_open_ended or report.error)
    ):
        return call | {"finish": report.printed.strip() if report.value is None else report.value}
    return call if report.finish is None else call | {"finish": report.finish}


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
    results |= {task.id: run.result(task) or "" for task in run.given_to(context.task)}
    results |= {call.id: call.result for call in run.calls_of(context.task)}
    results |= {
        f"program-{number}.{index}": call["output"]
        for number, turn in enumerate(turns(transcript), 1)
        for index, call in enumerate(turn["calls"])
        if "output" in call
    }
    if context.task.item.data is not None:
        results["data"] = as_text(context.task.item.data)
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
