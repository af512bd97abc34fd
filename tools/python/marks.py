"""Marks for Python functions that serve as tools."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "taskwood_read_only"


def read_only(function: Function) -> Function:
    """Declare that a function changes nothing: it runs unasked, and may be repeated."""
    if not hasattr(function, "__code__") or hasattr(function, "__self__"):
        function = _wrapped(function)  # a bound method or a C function takes no attribute
    setattr(function, _MARK, True)
    return function


def is_read_only(function: object) -> bool:
    return getattr(function, _MARK, False) is True


def _wrapped(function: Function) -> Function:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return cast(Function, call)
