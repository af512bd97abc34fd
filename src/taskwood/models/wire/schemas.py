"""Tool names and schemas in the narrow form that every provider accepts."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

from taskwood.models.messages import ToolSpec

SAFE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
BRANCHES = ("allOf", "anyOf", "oneOf")
REFUSED_AT_THE_TOP = {*BRANCHES, "enum", "not", "$ref", "$schema"}


class ToolNames:
    """Maps the names of the offered tools to safe ones, and back."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self._real = {tool.name: tool.name for tool in tools}
        self._safe: dict[str, str] = {}
        for tool in tools:
            safe = self._safe[tool.name] = self.safe(tool.name)
            self._real[safe] = tool.name

    def safe(self, name: str) -> str:
        if SAFE_NAME.fullmatch(name):
            return name
        if name in self._safe:
            return self._safe[name]
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if name.isascii() and SAFE_NAME.fullmatch(plain) and plain not in self._real:
            return plain
        return f"t_{plain.strip('_')[-53:]}_{zlib.crc32(name.encode(errors='replace')):08x}"

    def real(self, written: str) -> str | None:
        return self._real.get(written) or self._real.get(written.removeprefix("functions."))


def safe_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """A copy that allows at least as much. Arguments are checked against the original."""
    top = _target(schema, schema) | schema
    branches = [b for key in BRANCHES if isinstance(top.get(key), list) for b in top[key]]
    properties: dict[str, Any] = {}
    for part in [*(_target(branch, schema) for branch in branches), top]:
        if isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    kept = {key: value for key, value in top.items() if key not in REFUSED_AT_THE_TOP}
    return _complete(kept | {"type": "object", "properties": properties})


def _target(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    if isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
        node = root
        for step in reference.split("/")[1:]:
            node = node.get(step) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _complete(schema: Any) -> dict[str, Any]:
    """Gives each object its `properties` and each array its `items`."""
    node = dict(schema) if isinstance(schema, dict) else {}
    for keyword, value in node.items():
        if keyword in SCHEMA_MAPS and isinstance(value, dict):
            node[keyword] = {name: _complete(child) for name, child in value.items()}
        elif keyword in (*BRANCHES, "prefixItems") and isinstance(value, list):
            node[keyword] = [_complete(child) for child in value]
        elif keyword == "items" or (keyword == "additionalProperties" and isinstance(value, dict)):
            node[keyword] = _complete(value)
    types = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    if "object" in types and "properties" not in node:
        node = {"additionalProperties": True, **node, "properties": {}}
    if "array" in types:
        node.setdefault("items", {})
    return node
