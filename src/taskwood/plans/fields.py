"""The keys of a plan and of its items, and the forms in which their values may be written."""

import re
import textwrap
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from taskwood.errors import ValidationError, did_you_mean
from taskwood.formats.json_data import NOT_JSON, Spelling, decode, show, to_plain
from taskwood.plans.arguments import parse_arguments
from taskwood.text import clip

Readers = Mapping[str, Callable[[Any], Any]]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FENCED = re.compile(r"```\w*[ \t]*\n(.*)```", re.DOTALL)
_PRIORITIES = {str(number): number for number in range(1, 6)}
# A model's use of these is understood; a person is pointed to the right word.
_SYNONYMS = {
    "tasks": "items",
    "steps": "items",
    "subtasks": "items",
    "children": "items",
    "arguments": "args",
    "parameters": "args",
    "params": "args",
    "dependencies": "depends_on",
    "needs": "depends_on",
    "after": "depends_on",
    "parentid": "parent",
    "toolname": "tool",
    "if": "when",
}


def read_fields(raw: Mapping[Any, Any], readers: Readers, *, strict: bool) -> dict[str, Any]:
    """The keys that have a value, under their proper names, each read by its reader."""
    known = tuple(readers)
    fields: dict[str, Any] = {}
    written: dict[str, str] = {}
    for key, value in raw.items():
        name, is_synonym = _proper_name(str(key), known)
        if strict and (name is None or is_synonym):
            hint = f" Did you mean '{name}'?" if name else did_you_mean(str(key).lower(), known)
            hint = hint or f" The keys are {', '.join(known)}."
            raise ValidationError(f"unknown key '{clip(str(key))}'.{hint}")
        if name is None or (is_synonym and name in fields):
            continue
        if strict and written.setdefault(name, key) != key:
            raise ValidationError(f"'{written[name]}' and '{key}' are the same key. Keep one.")
        if _is_absent(name, value, strict=strict):
            continue
        try:
            fields[name] = readers[name](value)
        except _Expected as expected:
            if strict or name not in ("priority", "context", "inputs"):
                raise ValidationError(f"'{key}' is {show(value)}. Write {expected}.") from None
    return fields


class _Expected(Exception):
    """Says what a key takes."""


@lru_cache(maxsize=512)
def _proper_name(key: str, known: tuple[str, ...]) -> tuple[str | None, bool]:
    folded = "".join(char for char in key.lower() if char not in "_- ")
    for name in known:
        if name.replace("_", "") == folded:
            return name, False
    meant = _SYNONYMS.get(folded)
    return (meant, True) if meant in known else (None, False)


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Spelling) and value.value is None)


def _is_absent(name: str, value: Any, *, strict: bool) -> bool:
    if strict:
        return _is_null(value) and name not in ("depends_on", "when", "for_each")
    # A model fills in every key, with an empty value where it has nothing to say.
    return _is_null(value) or value == "" or (name in ("for_each", "when") and value in ([], {}))


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise _Expected("text, in quotes if it starts with {{")
    return str(value)


def _name(value: Any) -> str:
    return _text(value).strip()


def _names(value: Any) -> list[str]:
    if _is_null(value):
        return []
    names = value.split(",") if isinstance(value, str) else value
    try:
        found = [_name(each) for each in (names if isinstance(names, list | tuple) else [names])]
    except _Expected:
        raise _Expected("a list of task ids") from None
    return list(dict.fromkeys(name for name in found if name))


def _tool_names(value: Any) -> list[str]:
    try:
        return _names(value)
    except _Expected:
        raise _Expected("a list of tools' names") from None


def _code(value: Any) -> str:
    """As a list of lines too, which is how JSON is easiest to write."""
    lines = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(line, str) for line in lines) or not "".join(lines).strip():
        raise _Expected("a program: in YAML, `code: |` with its lines indented below")
    source = textwrap.dedent("\n".join(lines).replace("\r\n", "\n")).strip("\n")
    fenced = _FENCED.fullmatch(source.strip())
    return textwrap.dedent(fenced[1]).strip("\n") if fenced else source


def _priority(value: Any) -> int:
    word = str(value).strip().removesuffix(".0") if isinstance(value, str | int | float) else ""
    if word not in _PRIORITIES:
        raise _Expected("a whole number from 1 to 5")
    return _PRIORITIES[word]


def _flag(value: Any) -> bool:
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    if word not in _TRUTH:
        raise _Expected("true or false")
    return _TRUTH[word]


def _condition(value: Any) -> str | bool:
    if isinstance(value, str) and "{{" in value:
        return str(value)
    try:
        return _flag(value)
    except _Expected:
        raise _Expected('a reference in quotes, such as "{{tasks.people}}"') from None


def _elements(value: Any) -> Any:
    if isinstance(value, str) and (decoded := decode(value)) is not NOT_JSON:
        value = decoded
    if not (isinstance(value, list | tuple) or (isinstance(value, str) and "{{" in value)):
        raise _Expected('a list, or a reference in quotes, such as "{{tasks.people}}"')
    return to_plain(value)


def _items(value: Any) -> Any:
    if isinstance(value, str) and (decoded := decode(value)) is not NOT_JSON:
        value = decoded
    if not isinstance(value, list | tuple):
        raise _Expected("a list of items")
    return value


def _inputs(value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise _Expected("names with their defaults, such as {project: Alpha, date: null}")
    return to_plain(value)


PLAN_KEYS: Readers = {
    "title": _text,
    "context": _text,
    "inputs": _inputs,
    "items": _items,
    "answer": _text,
}
ITEM_KEYS: Readers = {
    "id": _name,
    "title": _text,
    "description": _text,
    "priority": _priority,
    "depends_on": _names,
    "parent": _name,
    "tool": _name,
    "args": parse_arguments,
    "code": _code,
    "tools": _tool_names,
    "expand": _flag,
    "when": _condition,
    "for_each": _elements,
    "items": _items,
}
