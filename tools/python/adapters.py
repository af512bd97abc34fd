"""Turns the user's functions, LangChain tools and plug-ins into `Tool`s."""

import asyncio
import inspect
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from typing import Annotated, Any

from pydantic import ConfigDict, Field, create_model

from taskwood.errors import ConfigurationError
from taskwood.tools.base import Caller, Tool, ToolResult
from taskwood.tools.content import from_blocks
from taskwood.tools.python.marks import is_read_only
from taskwood.tools.schemas import tidy
from taskwood.tools.text import as_text, describe

PLUG_IN_GROUP = "taskwood.tools"
_ARGS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?)+)", re.MULTILINE)
_ARGUMENT = re.compile(r"^([ \t]+)(\w+)(?: \(.*?\))?:(.*(?:\n\1[ \t].*)*)", re.MULTILINE)


def as_tools(things: list[Any]) -> list[Tool]:
    tools: dict[str, Tool] = {}
    for tool in map(_as_tool, things):
        if tools.setdefault(tool.name, tool) is not tool:
            raise ConfigurationError(f"Two tools are named '{tool.name}'. Rename one.")
    return list(tools.values())


def load_plug_ins() -> tuple[list[tuple[str, Tool]], dict[str, str]]:
    """Tools with their plug-in's name, and the cause for each plug-in that failed. Blocks."""
    tools: list[tuple[str, Tool]] = []
    problems = {}
    for point in sorted(entry_points(group=PLUG_IN_GROUP), key=lambda point: point.name):
        try:
            loaded = point.load()
            things = list(loaded) if isinstance(loaded, list | tuple) else [loaded]
            tools += [(point.name, tool) for tool in as_tools(things)]
        except (Exception, SystemExit) as error:
            problems[point.name] = (
                f"The plug-in {point.value} failed ({describe(error)}). Mend or uninstall it."
            )
    return tools, problems


def _as_tool(thing: Any) -> Tool:
    if isinstance(thing, Tool):
        return replace(thing, schema=tidy(thing.schema))
    if hasattr(type(thing), "tool_call_schema"):  # spares importing LangChain to ask
        return _from_langchain(thing)
    if callable(thing):
        return _from_function(thing)
    raise ConfigurationError(f"{thing!r} is not a tool. Pass a function or a LangChain tool.")


def _from_function(function: Callable[..., Any]) -> Tool:
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__name__", type(named).__name__)
    if name == "<lambda>":
        raise ConfigurationError("A lambda has no name to be called by. Define the tool with def.")
    description, notes = _read_docstring(inspect.getdoc(named) or "")
    try:
        every = inspect.signature(function, eval_str=True).parameters.values()
        bound = function.keywords if isinstance(function, partial) else {}
        parameters = [
            p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
            if p.name not in bound
        ]  # fmt: skip
        is_open = any(p.kind is p.VAR_KEYWORD for p in every)
        # Fields go by alias, since a parameter may be called `schema`, `copy` or `_id`.
        fields: dict[str, Any] = {f"field_{p.name}": _field(p, notes) for p in parameters}
        config = ConfigDict(extra="allow" if is_open else "forbid")
        model = create_model(name, __config__=config, **fields)
        schema = tidy(model.model_json_schema())
    except Exception as error:
        raise ConfigurationError(
            f"The parameters of the tool '{name}' cannot be described in JSON "
            f"({describe(error).splitlines()[0]}). Annotate them with plain types, "
            "or with dataclasses or Pydantic models defined at the top of a module."
        ) from error

    async def call(args: dict[str, Any], caller: Caller) -> ToolResult:
        checked = model.model_validate(args)
        values = {p.name: getattr(checked, f"field_{p.name}") for p in parameters}
        by_place = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        extra = {key: args[key] for key in checked.model_extra or {} if key not in bound}
        invoke = partial(function, *by_place, **values, **extra)
        value = invoke() if inspect.iscoroutinefunction(function) else await _in_thread(invoke)
        return _as_result(await value if inspect.isawaitable(value) else value)

    return Tool(name, description, schema, call, is_read_only(function) or is_read_only(named))


def _field(parameter: inspect.Parameter, notes: dict[str, str]) -> tuple[Any, Any]:
    kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    if parameter.name in notes:
        kind = Annotated[kind, Field(description=notes[parameter.name])]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[kind, Field(alias=parameter.name)], default


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and what an `Args:` section says of each parameter."""
    section = _ARGS_SECTION.search(text)
    if not section:
        return text, {}
    notes = {name: " ".join(note.split()) for _, name, note in _ARGUMENT.findall(section[1])}
    return text.replace(section[0], "").strip(), notes


def _from_langchain(tool: Any) -> Tool:
    from langchain_core.messages import ToolMessage

    schema = tool.tool_call_schema
    if not isinstance(schema, dict):
        schema = schema.model_json_schema() if tool.args_schema else {"properties": tool.args}
    schema = {key: value for key, value in schema.items() if key != "description"}
    functions = [getattr(tool, name, None) for name in ("func", "coroutine")]
    is_plain_function = functions[0] and not functions[1]

    async def call(args: dict[str, Any], caller: Caller) -> ToolResult:
        request = args
        if tool.handle_tool_error or tool.handle_validation_error:
            # Only the reply to a tool call tells a handled error from a result.
            request = {"type": "tool_call", "id": caller.run_id, "name": tool.name, "args": args}
        if is_plain_function:
            value = await _in_thread(partial(tool.invoke, request))
        else:
            value = await tool.ainvoke(request)
        if isinstance(value, ToolMessage):
            return replace(_from_content(value.content), is_error=value.status == "error")
        return _from_content(value)

    hinted = (tool.metadata or {}).get("readOnlyHint") is True
    read_only = hinted or any(map(is_read_only, functions))
    return Tool(tool.name, tool.description, tidy(schema), call, read_only)


def _from_content(value: Any) -> ToolResult:
    def is_block(part: Any) -> bool:
        if not isinstance(part, dict):
            return False
        payload = {"text": "text", "image": "base64", "image_url": "image_url"}
        return payload.get(str(part.get("type"))) in part

    if isinstance(value, list) and value and all(map(is_block, value)):
        return from_blocks(value)
    return _as_result(value)


def _as_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    return ToolResult("" if value is None else as_text(value))


async def _in_thread(function: Callable[[], Any]) -> Any:
    """Unlike `asyncio.to_thread`, a function that hangs holds up neither a pool nor the exit."""
    outcome: Future[Any] = Future()

    def work() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(function())
        except BaseException as error:
            # These two would end the event loop, or never reach it.
            is_safe = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if is_safe else RuntimeError(describe(error)))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(outcome)
