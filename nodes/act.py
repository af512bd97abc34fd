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
from taskwood.prompts.executor_tools import is_aid, use_aid
from taskwood.prompts.transcript import Entry, made_in, turns
from taskwood.tools.base import Tool


async def act(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context = runtime.context
    *earlier, turn = state["transcript"]
    number = len(turns(state["transcript"]))
    done: Entry = {**turn, "calls": []}
    for batch in _batches(context, turn["calls"]):
        calls = await _together([_make(context, number, index, call) for index, call in batch])
        done["calls"] += [call for call in calls if call]
        for call in made_in(context, done):
            if outcome := stopped_by(context, call):
                return end_with(outcome)
        if not all(calls):
            return {"next": "human"}
    has_failed = any(call.state == "failed" for call in made_in(context, done))
    return {"transcript": [*earlier, done], "next": "reflection" if has_failed else "executor"}


async def _make(
    context: TaskContext, turn: int, index: int, call: dict[str, Any]
) -> dict[str, Any] | None:
    """The call with its result noted, or None while it waits for the user."""
    if is_aid(context, call["name"]):
        return call | {"reply": use_aid(context, call["name"], call["args"])}

    def arguments(tool: Tool) -> dict[str, Any]:
        if call["problem"]:
            raise ValidationError(call["problem"])
        return fit_arguments(call["args"], tool.schema)

    made = await perform(context, ToolRequest(turn, index, call["name"], call["args"], arguments))
    return call | {"made": made.id} if made else None


def _batches(
    context: TaskContext, calls: list[dict[str, Any]]
) -> list[list[tuple[int, dict[str, Any]]]]:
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
