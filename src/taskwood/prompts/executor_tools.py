"""Two tools that the executor has only when it needs them. They touch nothing outside the run."""

from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.errors import ValidationError
from taskwood.models.messages import Message, ToolSpec
from taskwood.plans.arguments import fit_arguments
from taskwood.prompts.sections import as_data, given_tasks, quoted_values
from taskwood.prompts.transcript import Entry, turns
from taskwood.tools.base import Tool
from taskwood.tools.signatures import signature

FOUND_AT_ONCE = 8

READ_RESULT = ToolSpec(
    "read_result",
    "Read on in a <data> block that is shown in part.",
    {
        "type": "object",
        "properties": {"source": {"type": "string"}, "start": {"type": "integer", "minimum": 0}},
        "required": ["source", "start"],
    },
)
FIND_TOOLS = ToolSpec(
    "find_tools",
    "More tools exist than you were given. Find them by keywords; then you can call them.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)


def tools_for(
    context: TaskContext, transcript: list[Entry], messages: list[Message]
) -> list[ToolSpec]:
    task = context.task
    query = " ".join([task.title, task.item.description, task.item.tool or ""])
    tools, there_are_more = context.toolbox.offered(query)
    for turn in turns(transcript):
        for call in turn["calls"]:
            if is_aid(context, call["name"]) and call["name"] == FIND_TOOLS.name:
                tools += _found(context, str(call["args"].get("query", "")))
    specs = {tool.name: ToolSpec(tool.name, tool.description, tool.schema) for tool in tools}
    if there_are_more:
        specs.setdefault(FIND_TOOLS.name, FIND_TOOLS)
    if any('" characters="' in message.content for message in messages):
        specs.setdefault(READ_RESULT.name, READ_RESULT)
    return list(specs.values())


def is_aid(context: TaskContext, name: str) -> bool:
    """A user's tool of the same name wins."""
    is_ours = name in (READ_RESULT.name, FIND_TOOLS.name)
    return is_ours and all(tool.name != name for tool in context.toolbox.tools)


def use_aid(context: TaskContext, name: str, args: dict[str, Any]) -> str:
    try:
        if name == FIND_TOOLS.name:
            found = _found(context, fit_arguments(args, FIND_TOOLS.schema)["query"])
            return "\n".join(map(signature, found)) or "No tool matches. Try other words."
        args = fit_arguments(args, READ_RESULT.schema)
    except ValidationError as error:
        return str(error)
    results = quoted_values(context)
    results |= {task.id: context.run.result(task) or "" for task in given_tasks(context)}
    results |= {call.id: call.result for call in context.run.calls_of(context.task)}
    if args["source"] not in results:
        return f"No such source. You can read: {', '.join(results)}."
    return as_data(args["source"], results[args["source"]], start=int(args["start"]))


def _found(context: TaskContext, query: str) -> list[Tool]:
    return context.toolbox.search(query, FOUND_AT_ONCE)
