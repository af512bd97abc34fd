"""Plain JSON data, and the YAML scalars that are not plain yet."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self

from taskwood.errors import ValidationError
from taskwood.formats.located import MAX_DEPTH
from taskwood.text import clip

NOT_JSON: Any = object()


class Spelling(str):
    """An unquoted scalar as written (`007`, `1.10`), with the value that YAML would give it."""

    value: Any

    def __new__(cls, text: str, value: Any) -> Self:
        spelling = super().__new__(cls, text)
        spelling.value = value
        return spelling

    def __reduce__(self) -> tuple[Any, ...]:
        return Spelling, (str(self), self.value)


def decode(text: str) -> Any:
    """What `text` says as JSON, or NOT_JSON."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def to_plain(value: Any, *, keep_spellings: bool = False, _depth: int = 0) -> Any:
    """A copy made of JSON types only. A Spelling becomes its value if that loses nothing."""
    if isinstance(value, Spelling):
        if keep_spellings:
            return value
        is_exact = value.value is None or json.dumps(value.value) == value
        return value.value if is_exact and is_json_scalar(value.value) else str(value)
    if is_json_scalar(value):
        return value
    if _depth >= MAX_DEPTH:
        raise ValidationError(f"A value is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, Mapping):
        return {
            str(key): to_plain(inner, keep_spellings=keep_spellings, _depth=_depth + 1)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [to_plain(each, keep_spellings=keep_spellings, _depth=_depth + 1) for each in value]
    raise ValidationError(f"{clip(repr(value))} is not JSON data. Give it as text.")


def is_json_scalar(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, str | int)


def strings_in(value: Any) -> Iterator[str]:
    """Every string in `value`, in written order. Keys do not count."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def show(value: Any) -> str:
    """A value as a message quotes it."""
    if isinstance(value, dict | list) and value:
        return "an object" if isinstance(value, dict) else "a list"
    return clip(json.dumps(value, ensure_ascii=False) if is_json_scalar(value) else repr(value))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
