"""Reads tool calls: their arguments, and calls that a model wrote as JSON in its text."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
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
IMAGINED = re.compile(
    r"[{\[]|<\|?(tool|function)_(response|result|output)"
    r"|[*#\s]*+(tool[ _])?(result|response|output|observation|результат)\**+:",
    re.IGNORECASE,
)


@dataclass
class _Run:
    """Calls that follow one another, on lines of their own or in a model's tags."""

    start: int
    end: int
    calls: list[ToolCall]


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


def parse(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """Splits a message into its prose and its calls. What follows the calls is dropped."""
    for run in _runs(text, lookup):
        if _is_tagged(text, run.start) or is_meant(text, run.start, run.end):
            return _bare(text[: run.start]), tuple(run.calls)
    return text, ()


def is_meant(text: str, start: int, end: int) -> bool:
    """Whether the calls there open the message, end it, or are followed by imagined results.

    One in the middle of prose may only be quoted, perhaps from a tool's output.
    """
    before, after = _bare(text[:start]), _bare(text[end:]).lstrip("`)\n")
    if not before or not after or IMAGINED.match(after):
        return True
    return not before.endswith(":") and _has_ending(after)


def holds_a_call(text: str, lookup: Lookup) -> bool:
    """Whether a call stands amid prose, and is not plainly a quotation."""
    return any(
        not _bare(text[: run.start]).endswith(":") or _has_ending(text[run.end :])
        for run in _runs(text, lookup)
    )


def before_ending(text: str) -> str:
    """A message without its claim of how the task ended, and all that follows the claim."""
    for span in spans(text):
        if isinstance(span.value, dict) and "status" in span.value:
            return _bare(text[: span.start])
    return text


def _has_ending(text: str) -> bool:
    return before_ending(text) != text


def _runs(text: str, lookup: Lookup) -> list[_Run]:
    runs: list[_Run] = []
    for span in spans(text):
        if not (found := _calls_in(span, text, lookup)):
            continue
        if runs and not _bare(text[runs[-1].end : span.start]):
            runs[-1].calls += found
            runs[-1].end = span.end
        elif _stands_apart(text, span.start):
            runs.append(_Run(span.start, span.end, found))
    return runs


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
