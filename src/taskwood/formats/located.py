"""What the JSON and YAML readers share: collections that know their line, and refusals."""

from typing import Any

MAX_DEPTH = 100
TOO_DEEP = f"the nesting is deeper than {MAX_DEPTH} levels. Flatten it"


class LocatedDict(dict[str, Any]):
    __slots__ = ("line",)
    line: int


class LocatedList(list[Any]):
    __slots__ = ("line",)
    line: int


class Refusal(Exception):
    """A cause and its cure, to which `parse_document` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def duplicate_key(key: str, line: int) -> Refusal:
    return Refusal(f"duplicate key '{key}'. Keep one of the two", line)
