"""Told to write to Ivan, a small model takes the first of two Ivans. The user is asked instead."""

from collections.abc import Iterator, Sequence
from typing import Any

from taskwood.formats.json_data import decode, strings_in
from taskwood.gate.provenance import is_id, pointers_in
from taskwood.memory.words import stems
from taskwood.models.messages import ToolCall
from taskwood.runs.entries import Call
from taskwood.text import one_line

Row = dict[str, Any]

MAX_NAMESAKES = 5  # more are a group, and the request is about them all
LONGEST_LABEL = 120


def namesakes(request: str, change: ToolCall, earlier: Sequence[Call]) -> list[str]:
    """The one that the change picks by name from a list, and those that fit the request as well."""
    picked = {each.value for each in pointers_in(change.args) if each.kind != "time"}
    picked -= set(request.split())
    words = set(stems(request))
    for rows in _lists(earlier):
        chosen = [row for row in rows if not picked.isdisjoint(strings_in(row))]
        named = [row for row in chosen if words & _stems_of(row.get("name") or row.get("title"))]
        if not named:
            continue
        others = [(row, _stems_of(row)) for row in rows if picked.isdisjoint(strings_in(row))]
        for row in named:
            fitting = words & _stems_of(row)
            rivals = [other for other, its_stems in others if its_stems >= fitting]
            if 0 < len(rivals) < MAX_NAMESAKES:
                return [_label(each) for each in (row, *rivals)]
    return []


def _lists(calls: Sequence[Call]) -> Iterator[list[Row]]:
    for call in calls:
        if call.worked and isinstance(rows := decode(call.result), list):
            yield [row for row in rows if isinstance(row, dict)]


def _stems_of(value: Any) -> set[str]:
    return set(stems(" ".join(strings_in(value))))


def _label(row: Row) -> str:
    texts = (text for name, text in row.items() if isinstance(text, str) and not is_id(name))
    return one_line(", ".join(filter(None, texts)), LONGEST_LABEL)
