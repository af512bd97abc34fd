"""Puts the pieces of a streamed message together. It only joins, and never completes."""

from typing import Any

from taskwood.models.wire.answers import as_list, text_of
from taskwood.models.wire.request import Json

# Some servers repeat these in every piece.
LABELS = ("role", "id", "type", "name", "format", "index")


class Deltas:
    def __init__(self) -> None:
        self._content: list[str] = []
        self._fields: Json = {}

    def add(self, delta: Json) -> None:
        self._content.append(text_of(delta.get("content")))
        _join(self._fields, {key: value for key, value in delta.items() if key != "content"})

    def message(self) -> Json:
        return self._fields | {"content": "".join(self._content)}


def _join(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        held = whole.get(key)
        if isinstance(value, list):
            whole[key] = _extended(as_list(held), value)
        elif not held:
            whole[key] = held if value is None else value
        elif isinstance(held, dict) and isinstance(value, dict):
            _join(held, value)
        elif isinstance(held, str) and isinstance(value, str) and key not in LABELS:
            whole[key] = held + value


def _extended(entries: list[Any], pieces: list[Any]) -> list[Any]:
    for piece in pieces:
        if begun := next((entry for entry in reversed(entries) if _goes_on(entry, piece)), None):
            _join(begun, piece)
        else:
            entries.append(piece)
    return entries


def _goes_on(entry: Any, piece: Any) -> bool:
    """Some servers number every call 0, or none at all, so an id or a name also begins one."""
    if not (isinstance(entry, dict) and isinstance(piece, dict)):
        return False
    if piece.get("index") != entry.get("index"):
        return False
    if any(piece.get(key) and entry.get(key) and piece[key] != entry[key] for key in LABELS):
        return False
    return not (_name(entry) and _name(piece)) or (
        _name(entry) == _name(piece) and piece.get("index") is not None
    )


def _name(entry: Json) -> Any:
    function = entry.get("function")
    return function.get("name") if isinstance(function, dict) else None
