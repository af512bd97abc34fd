"""How a reference is written: `{{tasks.ID...}}`, `{{inputs...}}` or `{{item...}}`."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from taskwood.formats.json_data import strings_in

MAX_PATH_LENGTH = 500
# Anything but space and ASCII punctuation, as \w leaves out the vowel signs of Indic scripts.
NAME_CHARACTER = r"[^\s\x00-\x2c./:-@\[-^`{-\x7f]"
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`(?:[^`\\]|\\.)*+`"""
_FLAT = rf"""[^{{}}'"`\\]|{QUOTED}"""
# Bounded, or a text full of unclosed references would take quadratic time.
_SOME = f"{{0,{MAX_PATH_LENGTH}}}+"
_PATH = rf"(?:{_FLAT}|\{{(?:{_FLAT}|\{{(?:{_FLAT}){_SOME}\}}){_SOME}\}}){_SOME}"
_REFERENCE = re.compile(
    rf"\{{\{{\s*+(?:tasks\.(?P<task>{NAME_CHARACTER}++)|(?P<source>inputs|item)(?!{NAME_CHARACTER}))"
    # The second form catches an unclosed quote, so that it is reported and not sent as text.
    rf"(?P<path>{_PATH}|[^{{}}]*+)\}}\}}"
)
_ID = re.compile(rf"{NAME_CHARACTER}+")


class Reference(NamedTuple):
    text: str
    source: str  # tasks, inputs or item
    task: str  # empty for the other two
    path: str

    @property
    def head(self) -> str:
        return f"tasks.{self.task}" if self.task else self.source


def can_be_referenced(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def has_reference(text: str) -> bool:
    return _REFERENCE.search(text) is not None


def whole_reference(value: Any) -> Reference | None:
    """The reference that `value` is, if it is one and nothing more."""
    text = value.strip() if isinstance(value, str) else ""
    match = _REFERENCE.match(text)
    return _reference(match) if match and match.end() == len(text) else None


def references_in(value: Any) -> Iterator[Reference]:
    for text in strings_in(value):
        if "{{" in text:
            yield from map(_reference, _REFERENCE.finditer(text))


def tasks_in(value: Any) -> list[str]:
    """The ids of the tasks that `value` refers to, each once, in written order."""
    return list(dict.fromkeys(each.task for each in references_in(value) if each.task))


def mentions_element(value: Any) -> bool:
    return any(each.source == "item" for each in references_in(value))


def substitute(text: str, replacement: Callable[[Reference], str]) -> str:
    """One pass: what a reference is replaced by is never read again."""
    return _REFERENCE.sub(lambda match: replacement(_reference(match)), text)


def rename_tasks(value: Any, new_ids: Mapping[str, str]) -> Any:
    """A copy of `value` whose references follow the tasks to their new ids."""

    def renamed(each: Reference) -> str:
        if each.task not in new_ids:
            return each.text
        return each.text.replace(each.head, f"tasks.{new_ids[each.task]}", 1)

    if isinstance(value, dict):
        return {key: rename_tasks(inner, new_ids) for key, inner in value.items()}
    if isinstance(value, list):
        return [rename_tasks(inner, new_ids) for inner in value]
    return substitute(value, renamed) if isinstance(value, str) and "{{" in value else value


def _reference(match: re.Match[str]) -> Reference:
    return Reference(
        match[0], match["source"] or "tasks", match["task"] or "", match["path"].strip()
    )
