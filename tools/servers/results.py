"""Reads a server's reply, so that its text has the shape that the planner was shown."""

from dataclasses import replace
from typing import Any

from taskwood.tools.base import ToolResult
from taskwood.tools.content import from_blocks
from taskwood.tools.schemas import Schema
from taskwood.tools.text import as_text

WRAPPER = "result"  # the Python SDK puts whatever is not an object under this key


def output_schema(declared: Schema | None) -> Schema | None:
    """The schema of the result's text, unless that is plain text or anything at all."""
    fields = (declared or {}).get("properties")
    if not declared or not fields or _text_field(declared):
        return None
    if list(fields) == [WRAPPER] and isinstance(fields[WRAPPER], dict):
        return {"$defs": declared.get("$defs", {}), **fields[WRAPPER]}
    return declared


def read_result(reply: dict[str, Any], declared: Schema | None) -> ToolResult:
    content = reply.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    result = replace(from_blocks(blocks), is_error=bool(reply.get("isError")))
    value = reply.get("structuredContent")
    if value is None:
        return result
    only_text = all(isinstance(block, dict) and block.get("type") == "text" for block in blocks)
    follows_schema = only_text and not result.is_error and output_schema(declared)
    if result.text and not follows_schema:
        return result
    if declared and isinstance(value, dict) and list(value) == [WRAPPER]:
        value = value[WRAPPER]
    return replace(result, text=as_text(value))


def _text_field(declared: Schema) -> bool:
    """Whether the schema only wraps the text that the reply also holds."""
    match list(declared["properties"].values()):
        case [{"type": "string"}]:
            return True
    return False
