"""Drives a guided model: each reply is a thought and one call, and a schema admits no other.

The schema travels as `response_format`, since few local servers hold a native call to its tool.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from taskwood.models.messages import Message, ToolCall, ToolSpec
from taskwood.models.replies import find_json
from taskwood.models.wire.calls import Lookup, read_call
from taskwood.models.wire.schemas import closed_object, plain_schema, safe_schema
from taskwood.models.wire.text_protocol import alternating

Json = dict[str, Any]

INSTRUCTIONS = """\
Reply with one line of JSON. The call's result comes in the next message.
{"thought": <one short sentence: what is missing or left to do, and the tool for it>, \
"call": {"name": <tool>, "arguments": {...}}}"""
LONGEST_THOUGHT = 240  # characters; a small model that starts to ramble does not stop


def schema_for(tools: Sequence[ToolSpec]) -> Json:
    calls = [
        closed_object(name={"enum": [tool.name]}, arguments=_arguments(tool)) for tool in tools
    ]
    return closed_object(
        thought={"type": "string", "maxLength": LONGEST_THOUGHT}, call={"anyOf": calls}
    )


def prompt(tools: Sequence[ToolSpec], messages: Sequence[Message]) -> list[Message]:
    """The messages with the tools listed, and with their calls as the model has to write them."""
    listing = "\n".join(["# Your tools", *map(_signature, tools)])
    system = [message for message in messages if message.role == "system"]
    written = [*system, Message("system", f"{listing}\n\n{INSTRUCTIONS}")]
    for message in messages[len(system) :]:
        if message.role == "tool":
            message = replace(message, role="user")
        elif message.calls:
            message = Message("assistant", "\n".join(map(_line, message.calls)))
        written.append(message)
    return alternating(written)


def parse(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """The thought and the call, or the text as it is, if it is no such reply."""
    match find_json(text, ["call"]):
        case {"call": {"name": str(name), **call}, **rest}:
            made = read_call(lookup(name) or name, call.get("arguments"))
            return str(rest.get("thought") or ""), (made,)
    return text, ()


def _line(call: ToolCall) -> str:
    """With no thought, since a small model would copy it, right or wrong, in every later turn."""
    return json.dumps({"call": {"name": call.name, "arguments": call.args}}, ensure_ascii=False)


def _arguments(tool: ToolSpec) -> Json:
    """In the plain form, which every maker of grammars can follow."""
    schema = safe_schema(tool.schema)
    is_open = bool(tool.schema.get("additionalProperties"))
    return _opened(plain_schema(schema)) | {"additionalProperties": is_open}


def _opened(node: Json) -> Json:
    """To llama.cpp, an object with no properties is an empty one unless it is told otherwise."""
    if "properties" in node:
        inner = {name: _opened(part) for name, part in node["properties"].items()}
        return node | {"properties": inner, "additionalProperties": not inner}
    if "items" in node:
        return node | {"items": _opened(node["items"])}
    return node | {"anyOf": list(map(_opened, node["anyOf"]))} if "anyOf" in node else node


def _signature(tool: ToolSpec) -> str:
    fields = _fields(plain_schema(safe_schema(tool.schema)))
    return f"{tool.name}({fields}): {' '.join(tool.description.split())}"


def _fields(node: Json) -> str:
    required = node.get("required", [])
    fields = (
        f"{name}{'?' * (name not in required)}: {_shape(part)} {part.get('description', '')}"
        for name, part in node["properties"].items()
    )
    return ", ".join(map(str.strip, fields))


def _shape(node: Json) -> str:
    if "enum" in node:
        return "|".join(node["enum"])
    if "anyOf" in node:
        return "|".join(map(_shape, node["anyOf"]))
    if "items" in node:
        return f"[{_shape(node['items'])}]"
    return f"{{{_fields(node)}}}" if node.get("properties") else str(node.get("type", "any"))
