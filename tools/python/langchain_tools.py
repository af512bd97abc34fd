"""A LangChain tool as a tool."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.types import Command
from langsmith import tracing_context

from taskwood.tools.base import Args, Caller, Tool, ToolResult
from taskwood.tools.content import from_blocks
from taskwood.tools.python.annotations import output_schema, resolved_signature
from taskwood.tools.python.injection import call_id, context_of, injectors
from taskwood.tools.python.invoking import as_result, invoke
from taskwood.tools.python.marks import is_read_only
from taskwood.tools.schemas import Schema, tidy


@dataclass
class _Returned(ToolOutputMixin):
    """LangChain passes this on as it is. Of a bare DataFrame it would keep only the printout."""

    value: Any


def from_langchain(tool: Any) -> Tool:
    functions = {
        name: function for name in ("func", "coroutine") if (function := getattr(tool, name, None))
    }
    signatures = [resolved_signature(function) for function in functions.values()][:1]
    declared = inspect.signature(tool.get_input_schema()).parameters.values()
    injected = injectors([*declared, *(p for each in signatures for p in each.parameters.values())])
    gives_content = tool.response_format == "content"
    # Only a whole tool call carries an id, and tells a handled error from a result.
    needs_call = (
        tool.handle_tool_error or tool.handle_validation_error or call_id in injected.values()
    )
    if needs_call and gives_content:
        tool = tool.model_copy(update={name: _boxing(each) for name, each in functions.items()})

    def run(request: Args, caller: Caller) -> Any:
        with tracing_context(enabled=False):
            return _unboxed(tool.invoke(request, _config(caller)))

    async def arun(request: Args, caller: Caller) -> Any:
        with tracing_context(enabled=False):
            return _unboxed(await tool.ainvoke(request, _config(caller)))

    async def call(args: Args, caller: Caller) -> ToolResult:
        request = args | {name: inject(caller) for name, inject in injected.items()}
        if needs_call:
            request = {"type": "tool_call", "id": call_id(caller), "args": request}
        is_async = list(functions) != ["func"]
        ready = partial(arun if is_async else run, request, caller)
        return await _read(await invoke(ready, caller.run_id, is_async=is_async))

    hinted = (tool.metadata or {}).get("readOnlyHint") is True
    read_only = hinted or any(map(is_read_only, functions.values()))
    returns = signatures[0].return_annotation if signatures and gives_content else Any
    is_wrapped = returns in (Command, ToolMessage)
    schema = _schema(tool, hidden=set(injected))
    return Tool(
        tool.name,
        tool.description,
        schema,
        call,
        read_only,
        None if is_wrapped else output_schema(returns),
    )


def _schema(tool: Any, hidden: set[str]) -> Schema:
    schema = tool.tool_call_schema
    if not isinstance(schema, dict):
        schema = schema.model_json_schema() if tool.args_schema else {"properties": tool.args}
    schema = tidy({key: value for key, value in schema.items() if key != "description"})
    schema["properties"] = {k: v for k, v in schema["properties"].items() if k not in hidden}
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name not in hidden]
    schema.get("$defs", {}).pop("ToolContext", None)
    return schema


def _config(caller: Caller) -> RunnableConfig:
    """With no callbacks, as with no tracing: the gate reports the call, and once is enough."""
    configurable = ensure_config().get("configurable", {}) | context_of(caller)
    return {"callbacks": [], "configurable": configurable}


def _boxing(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> _Returned:
        return _Returned(function(*args, **kwargs))

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> _Returned:
        return _Returned(await function(*args, **kwargs))

    return acall if inspect.iscoroutinefunction(function) else call


def _unboxed(value: Any) -> Any:
    return value.value if isinstance(value, _Returned) else value


async def _read(value: Any) -> ToolResult:
    match value:
        case Command(update={"messages": [*_, ToolMessage() as message]}):
            return await _read(message)
        case ToolMessage():
            return replace(await _read(value.content), is_error=value.status == "error")
        case [_, *_] if all(map(_is_block, value)):
            return from_blocks(list(value))
    return await as_result(value)


def _is_block(part: Any) -> bool:
    payload = {"text": "text", "image": "base64", "image_url": "image_url"}
    return isinstance(part, dict) and payload.get(str(part.get("type"))) in part
