"""Reads what a backend received into a `Reply`."""

from dataclasses import dataclass, field, replace
from typing import Any

from taskwood.models import quirks
from taskwood.models.messages import Reply, ToolCall, Usage
from taskwood.models.replies import is_program, without_surrogates, without_thoughts
from taskwood.models.wire import calls, held_protocol, tags, text_protocol
from taskwood.models.wire.request import Json, Request, echoed

UNREAD_CALL = "held a tool call that could not be read"


@dataclass(frozen=True)
class Answer:
    """What a backend received, not yet read."""

    message: Json
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)
    model: str | None = None


def read(request: Request, answer: Answer) -> Reply:
    message = answer.message
    refusal = text_of(message.get("refusal"))
    text = without_thoughts(without_surrogates(text_of(message.get("content")) or refusal))
    reply = Reply(text, usage=answer.usage, model=answer.model)
    if flaw := _flaw("refusal" if refusal else answer.finish_reason):
        return replace(reply, cut_off=True, flaw=flaw)

    entries = [entry for entry in as_list(message.get("tool_calls")) if isinstance(entry, dict)]
    made = tuple(_call(request, entry) for entry in entries)
    if made:
        text = calls.before_ending(text)
    elif request.tools and not is_program(text):
        text, made = _calls_in_text(request, text)
    if not made and _holds_a_call(request, text):
        return replace(reply, text=text, cut_off=True, flaw=UNREAD_CALL)
    extra = _extra(message, entries) if request.tools else {}
    return replace(reply, text=text, calls=made[:1] if request.is_guided else made, extra=extra)


def text_of(content: Any) -> str:
    """Content is text, or a list of parts of which some are text."""
    if isinstance(content, str):
        return content
    return "".join(
        part if isinstance(part, str) else str(part.get("text") or "")
        for part in as_list(content)
        if isinstance(part, str) or (isinstance(part, dict) and part.get("type") == "text")
    )


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _flaw(finish_reason: str | None) -> str | None:
    reason = without_surrogates(str(finish_reason or ""))[:80]
    meaning = next(iter(quirks.meanings("finish_reason", reason)), f"was cut off ({reason})")
    return None if meaning == "whole" else meaning


def _extra(message: Json, entries: list[Json]) -> Json:
    of_calls = [echoed(entry) for entry in entries]
    return echoed(message) | ({"calls": of_calls} if any(of_calls) else {})


def _call(request: Request, entry: Json) -> ToolCall:
    function = entry["function"] if isinstance(entry.get("function"), dict) else entry
    name = without_surrogates(str(function.get("name") or ""))
    return calls.read_call(request.names.real(name) or name, function.get("arguments"))


def _calls_in_text(request: Request, text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """Of several spellings, the one that comes first is meant. A final answer only quotes."""
    if request.is_guided and (held := held_protocol.parse(text, request.names.real))[1]:
        return held
    is_taught = "tools" in request.without
    working, final = text_protocol.split_at_answer(text)
    spellings = (text_protocol.parse if is_taught else text_protocol.parse_untaught, tags.parse)
    readings = [parse(working, request.names.real) for parse in (*spellings, calls.parse)]
    if with_calls := [reading for reading in readings if reading[1]]:
        return min(with_calls, key=lambda reading: len(reading[0]))
    return final if final is not None and (is_taught or not working) else text, ()


def _holds_a_call(request: Request, text: str) -> bool:
    if is_program(text):
        return False
    is_bare = bool(request.tools) and calls.holds_a_call(text, request.names.real)
    return is_bare or tags.holds_markup(text)
