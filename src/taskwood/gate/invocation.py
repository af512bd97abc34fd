"""Making a call that has passed the gate."""

import asyncio
from dataclasses import replace
from functools import partial
from itertools import count

from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from taskwood.engine.context import TaskContext
from taskwood.gate.provenance import user_said
from taskwood.runs.entries import Call
from taskwood.text import as_json
from taskwood.tools.base import Caller, ConnectionLost, Tool, ToolResult
from taskwood.tools.text import portable


def caller_of(context: TaskContext, call: Call, *, by_model: bool = False) -> Caller:
    return replace(
        context.caller,
        call_id=context.run.key_of(call),
        by_model=by_model,
        user_said=partial(user_said, context.run, context.task),
    )


async def invoke(context: TaskContext, tool: Tool, call: Call, caller: Caller) -> ToolResult:
    """LangChain's callbacks see it as the run of a tool."""
    manager = get_async_callback_manager_for_config(ensure_config())
    if not manager.handlers:
        return await _patiently(context, tool, call, caller)
    about = {"name": tool.name, "description": tool.description}
    watched = await manager.on_tool_start(
        about, as_json(call.args), name=tool.name, inputs=portable(call.args)
    )
    try:
        result = await _patiently(context, tool, call, caller)
    except BaseException as error:
        await watched.on_tool_error(error)
        raise
    if result.is_error:
        await watched.on_tool_error(RuntimeError(result.text))
    else:
        await watched.on_tool_end(result.text)
    return result


async def _patiently(context: TaskContext, tool: Tool, call: Call, caller: Caller) -> ToolResult:
    """A read waits out a rate limit, for as long as the tool timeout in all."""
    patience = tool.timeout or context.settings.tool_timeout
    for tries in count():
        result = await _reconnecting(context, tool, call, caller)
        if call.changing or result.retry_after is None:
            break
        patience -= (pause := max(result.retry_after, 2 ** min(tries, 5) / 2))
        if patience < 0:
            break
        await asyncio.sleep(pause)
    return result


async def _reconnecting(context: TaskContext, tool: Tool, call: Call, caller: Caller) -> ToolResult:
    try:
        return await context.toolbox.call(tool, call.args, caller)
    except ConnectionLost:
        if call.changing:
            raise
        return await context.toolbox.call(tool, call.args, caller)
