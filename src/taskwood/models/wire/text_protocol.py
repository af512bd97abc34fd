"""Drives a model that has no tool calling: TOOL_CALL, PARAMETERS and FINAL_ANSWER."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from taskwood.models.messages import Message, ToolCall, ToolSpec
from taskwood.models.replies import span_at
from taskwood.models.wire.calls import Lookup, is_meant, read_call, unreadable

INSTRUCTIONS = """\
To use a tool, write these two lines and stop. Its result comes in the next message.
TOOL_CALL: the tool's name
PARAMETERS: its arguments, as one JSON object

When you need no more tools, write:
FINAL_ANSWER: your reply

The tools:"""

# Models like to dress the markers up as Markdown.
MARKER = re.compile(
    r"^[ \t*#`]*+(?:(?P<call>TOOL\\?_CALL)|FINAL\\?_ANSWER)\**+[ \t]*+:(?:\*\*)?",
    re.MULTILINE | re.IGNORECASE,
)
NAME = re.compile(r"\s*+([^\n{]*?)(?=PARAMETERS\**+:|[\n{]|\Z)", re.IGNORECASE)
PARAMETERS = re.compile(r"[\s*`]*+(PARAMETERS[ *]*+:)?[\s*`]*+(?:json\s*+)?", re.IGNORECASE)
FILLER = re.compile(r"[\s`)]*+")


def describe(tools: Sequence[ToolSpec], messages: Sequence[Message]) -> list[Message]:
    """Adds the protocol and the tools to the system prompt."""
    lines = [f"- {t.name}: {t.description} Parameters: {_json(t.schema)}" for t in tools]
    manual = "\n".join([INSTRUCTIONS, *lines])
    if messages and messages[0].role == "system":
        return [Message("system", f"{messages[0].content}\n\n{manual}"), *messages[1:]]
    return [Message("system", manual), *messages]


def spell_out(messages: Sequence[Message]) -> list[Message]:
    """The same history, with its calls and results as ordinary text."""
    if not any(message.calls or message.role == "tool" for message in messages):
        return list(messages)
    spelt = []
    awaited: list[ToolCall] = []
    for message in messages:
        if message.role == "tool":
            name = awaited.pop(0).name if awaited else ""
            content = f"TOOL_RESULT: {name}\n{message.content}"
            message = replace(message, role="user", content=content)
        elif message.calls:
            awaited = list(message.calls)
            lines = [f"TOOL_CALL: {c.name}\nPARAMETERS: {_json(c.args)}" for c in message.calls]
            message = Message("assistant", "\n".join([message.content, *lines]).strip())
        spelt.append(message)
    return alternating(spelt)


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Joins a speaker's consecutive turns, which many chat templates refuse."""
    joined = []
    for role, group in groupby(messages, key=lambda message: message.role):
        turns = list(group)
        if role == "tool" or len(turns) == 1:
            joined += turns
            continue
        content = "\n\n".join(turn.content for turn in turns)
        images = tuple(image for turn in turns for image in turn.images)
        joined.append(replace(turns[-1], content=content, images=images))
    return joined


def split_at_answer(text: str) -> tuple[str, str | None]:
    """What comes before FINAL_ANSWER, and what comes after it, if it is there."""
    marker = next((marker for marker in MARKER.finditer(text) if not marker["call"]), None)
    return (
        (text[: marker.start()].strip(), text[marker.end() :].strip()) if marker else (text, None)
    )


def parse(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """Splits a reply into its text and its calls.

    What follows the calls is dropped: it was written before their results were known.
    """
    marker = MARKER.search(text)
    if marker is None:
        return text, ()
    return text[: marker.start()].strip(), _calls_at(text, marker, lookup)[0]


def parse_untaught(text: str, lookup: Lookup) -> tuple[str, tuple[ToolCall, ...]]:
    """For a model that was not taught this protocol: a call amid its prose may only be quoted."""
    marker = MARKER.search(text)
    while marker:
        calls, end = _calls_at(text, marker, lookup)
        if is_meant(text, marker.start(), end) and all(lookup(call.name) for call in calls):
            return text[: marker.start()].strip(), calls
        marker = MARKER.search(text, end)
    return text, ()


def _calls_at(text: str, marker: re.Match[str], lookup: Lookup) -> tuple[tuple[ToolCall, ...], int]:
    """The calls that follow one another from here, and where they end."""
    calls = []
    while True:
        call, end = _call_at(text, marker.end(), lookup)
        calls.append(call)
        following = MARKER.search(text, end)
        if not (following and following["call"] and FILLER.fullmatch(text, end, following.start())):
            return tuple(calls), end
        marker = following


def _call_at(text: str, position: int, lookup: Lookup) -> tuple[ToolCall, int]:
    written = NAME.match(text, position)
    assert written  # both patterns match an empty string
    name = written[1].strip(" \t\r*`\"'(),")
    name = lookup(name) or name
    label = PARAMETERS.match(text, written.end())
    assert label
    if text.startswith("{", label.end()):
        span = span_at(text, label.end())
        if span.value is None:
            return unreadable(name, text[span.start : span.end]), span.end
        return ToolCall(name, span.value), span.end
    if not label[1]:
        return ToolCall(name, {}), written.end()
    line = text[label.end() :].partition("\n")[0].strip()
    end = label.end() + len(line)
    if line.lower() == "none":
        return ToolCall(name, {}), end
    return read_call(name, line) if line else unreadable(name, line), end


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
