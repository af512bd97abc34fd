"""Reads tool calls: their arguments, and calls that a model wrote as JSON in its text."""

import json
import re
from collections.abc import Callable
from typing import Any

from taskwood.models.messages import ToolCall
from taskwood.models.replies import Span, loads, spans

Lookup = Callable[[str], str | None]  # from what a model wrote to an offered tool's name

ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
CALL_KEYS = {"name", "tool", "id", "type", "index", *ARGUMENT_KEYS}
TAGS = ("<tool_call>", "<function_call>", "<|python_tag|>", "[TOOL_CALLS]")
WRAPPING = re.compile(
    r"```(?:json|tool_call)?|</?(?:tool|function)_call>|<\|python_tag\|>|\[TOOL_CALLS\]"
)
FIRST_NAME = re.compile(r"""[\[\s]*+\{\s*+["']name["']\s*+:\s*+["']([^"']++)""")


def read_call(name: str, arguments: Any) -> ToolCall:
    """Arguments may be an object, JSON text, JSON text that was encoded twice, or nothing."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    value: Any = text
    for _ in range(3):
        if isinstance(value, str):
            value = {} if value.strip() in ("", "null") else loads(value)
    if isinstance(value, dict):
        return ToolCall(name, value)
    return unreadable(name, text)


def unreadable(name: str, arguments: str) -> ToolCall:
    return ToolCall(name, {}, f"The arguments must be one whole JSON object: {arguments[:200]!r}")


def calls_in_text(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """Splits a message into its prose and its calls.

    A call counts if it is in a model's own tags, or ends the message on lines of its own.
    One in the middle of prose is only being quoted, perhaps from a tool's output.
    """
    calls: list[ToolCall] = []
    start = end = 0
    for span in spans(text):
        if calls and _bare(text[end : span.start]):
            if _is_tagged(text, start):
                break
            calls = []
        found = _calls_in(span, text, lookup)
        if found and not calls and _stands_apart(text, span.start):
            calls, start, end = found, span.start, span.end
        elif found and calls:
            calls += found
            end = span.end
    if not calls or (_bare(text[end:]) and not _is_tagged(text, start)):
        return text, ()
    return _bare(text[:start]), tuple(calls)


def _bare(text: str) -> str:
    return WRAPPING.sub("", text).strip(" \t\r\n,;")


def _lead(text: str, position: int) -> str:
    return text[max(0, position - 40) : position]


def _is_tagged(text: str, position: int) -> bool:
    return _lead(text, position).rstrip().endswith(TAGS)


def _stands_apart(text: str, position: int) -> bool:
    return _is_tagged(text, position) or not _bare(_lead(text, position).rpartition("\n")[2])


def _calls_in(span: Span, text: str, lookup: Lookup) -> list[ToolCall]:
    if span.value is None:
        written = FIRST_NAME.match(text, span.start)
        name = lookup(written[1]) if written else None
        return [unreadable(name, text[span.start : span.end])] if name else []
    entries = span.value if isinstance(span.value, list) else [span.value]
    calls = [call for entry in entries if (call := _as_call(entry, lookup))]
    return calls if len(calls) == len(entries) else []


def _as_call(entry: Any, lookup: Lookup) -> ToolCall | None:
    if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
        entry = entry["function"]
    if not isinstance(entry, dict) or not entry.keys() <= CALL_KEYS:
        return None
    name = lookup(str(entry.get("name") or entry.get("tool")))
    key = next((key for key in ARGUMENT_KEYS if key in entry), None)
    return read_call(name, entry[key]) if name and key else None
