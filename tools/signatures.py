"""A tool in one line, for the planner's prompt."""

import json
from typing import Any

from taskwood.tools.base import Tool
from taskwood.tools.schemas import Schema, types_of

MAX_DESCRIPTION = 240
MAX_OUTPUT = 200
MAX_CHOICES = 12
MAX_DEPTH = 3


def signature(tool: Tool) -> str:
    """For example `lookup(key: string, seconds?: number): Look a key up.`"""
    line = f"{tool.name}({_fields(tool.schema, tool.schema, MAX_DEPTH)})"
    if tool.output_schema:
        line += f" -> {_output(tool.output_schema)}"
    description = _clip(" ".join(tool.description.split()), MAX_DESCRIPTION)
    return f"{line}: {description}" if description else line


def _output(schema: Schema) -> str:
    """The deepest view that fits."""
    for depth in range(MAX_DEPTH, 0, -1):
        if len(shape := _shape(schema, schema, depth)) <= MAX_OUTPUT:
            break
    return _clip(shape, MAX_OUTPUT)


def _fields(schema: Schema, root: Schema, depth: int) -> str:
    required = schema.get("required")
    required = required if isinstance(required, list) else []
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_shape(part, root, depth - 1)}"
        for name, part in schema.get("properties", {}).items()
    )


def _shape(schema: Any, root: Schema, depth: int, seen: tuple[str, ...] = ()) -> str:
    if not isinstance(schema, dict):
        return "any"
    if reference := schema.get("$ref"):
        if reference in seen:
            return "any"
        return _shape(_follow(reference, root), root, depth, (*seen, reference))
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        shown = [json.dumps(choice, ensure_ascii=False) for choice in choices[:MAX_CHOICES]]
        return "|".join(shown) + ("|…" if len(choices) > MAX_CHOICES else "")
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _union([_shape(option, root, depth, seen) for option in options])
    return _union([_of_type(kind, schema, root, depth, seen) for kind in types_of(schema)])


def _of_type(kind: str, schema: Schema, root: Schema, depth: int, seen: tuple[str, ...]) -> str:
    if kind == "array":
        item = _shape(schema.get("items"), root, depth, seen)
        return f"({item})[]" if "|" in item and not item.startswith("{") else f"{item}[]"
    if kind == "object" and schema.get("properties") and depth > 0:
        return f"{{{_fields(schema, root, depth)}}}"
    if kind == "string" and schema.get("format"):
        return f"string<{schema['format']}>"
    return str(kind)


def _union(shapes: list[str]) -> str:
    distinct = list(dict.fromkeys(shapes))
    return "|".join([shape for shape in distinct if shape != "null"] or distinct) or "any"


def _follow(reference: str, root: Schema) -> Any:
    node: Any = root
    for key in reference.split("/")[1:]:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _clip(text: str, size: int) -> str:
    return text if len(text) <= size else text[:size].rsplit(" ", 1)[0] + "…"
