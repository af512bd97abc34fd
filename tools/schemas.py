"""JSON Schemas of tool parameters."""

from typing import Any

Schema = dict[str, Any]

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def text_parameters(*required: str) -> Schema:
    return {
        "type": "object",
        "properties": {name: {"type": "string"} for name in required},
        "required": list(required),
    }


def tidy(schema: Schema) -> Schema:
    """A schema that takes the same values, without titles, in a form that providers accept."""
    tidied: Schema = _tidy({"type": "object", **schema})
    return tidied


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type") or []
    return declared if isinstance(declared, list) else [declared]


def _tidy(node: Any) -> Any:
    if isinstance(node, list):
        return [_tidy(part) for part in node]
    if not isinstance(node, dict):
        return node
    tidied = {}
    for key, value in node.items():
        if key == "title" or (value is None and key not in ("default", "const")):
            continue
        if key in _BY_NAME:
            parts = value if isinstance(value, dict) else {}  # PHP writes an empty one as []
            tidied[key] = {name: _tidy(part) for name, part in parts.items()}
        else:
            tidied[key] = _tidy(value) if key in _NESTED else value
    if "object" in types_of(tidied):
        tidied.setdefault("properties", {})
    if "array" in types_of(tidied):
        tidied.setdefault("items", {})
    return tidied
