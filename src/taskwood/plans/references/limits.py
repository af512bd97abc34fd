"""Keeps the value of a reference within its limit while it is worked out."""

from typing import Any

from jmespath import Options
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from taskwood.errors import LimitError

MAX_VALUE = 50_000_000  # characters


def too_large() -> LimitError:
    return LimitError(
        f"The value of a reference is over {MAX_VALUE:,} characters. Refer to a part of it."
    )


class BoundedInterpreter(TreeInterpreter):
    """Only `[a, b]`, `{a: b}` and `join` can give more than they are given, so they are charged."""

    def __init__(self) -> None:
        super().__init__(Options(custom_functions=_BoundedFunctions(self)))
        self._room = MAX_VALUE

    def visit_multi_select_list(self, node: Any, value: Any) -> Any:
        return self._charged(super().visit_multi_select_list(node, value))

    def visit_multi_select_dict(self, node: Any, value: Any) -> Any:
        return self._charged(super().visit_multi_select_dict(node, value))

    def charge(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise too_large()

    def _charged(self, value: Any) -> Any:
        self.charge(_size(value, {}))
        return value


class _BoundedFunctions(Functions):
    def __init__(self, interpreter: BoundedInterpreter) -> None:
        self._interpreter = interpreter

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        match function_name, resolved_args:
            case "join", [str(separator), list(parts)]:
                self._interpreter.charge(len(separator) * len(parts))
        return super().call_function(function_name, resolved_args)


def _size(value: Any, known: dict[int, int]) -> int:
    """About its length as JSON. A part that stands in it many times is measured once."""
    if not isinstance(value, dict | list):
        return len(value) + 3 if isinstance(value, str) else 5
    if id(value) not in known:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        known[id(value)] = 2 + sum(_size(part, known) for part in parts)
    return known[id(value)]
