"""Reads a function's annotations, also those that only a type checker could resolve."""

import ast
import inspect
import sys
from collections.abc import AsyncIterable, Callable, Iterable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

from taskwood.tools.python.context import ToolContext
from taskwood.tools.schemas import Schema


def resolved_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Every annotation is a type. One that is missing, or cannot be found, is `Any`."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        signature = inspect.signature(function)
    resolve = partial(_resolve, _definition(function))
    return signature.replace(
        parameters=[
            parameter.replace(annotation=resolve(parameter.annotation))
            for parameter in signature.parameters.values()
        ],
        return_annotation=resolve(signature.return_annotation),
    )


def output_schema(returned: Any) -> Schema | None:
    """None where it would say nothing. Text is such a case, since it may well hold JSON."""
    if getattr(returned, "__name__", "") == "DataFrame":
        returned = list[dict[str, Any]]
    origin = get_origin(returned)
    if any(hasattr(origin, step) for step in ("__next__", "__anext__")) or origin in (
        Iterable,
        AsyncIterable,
    ):
        returned = list[(*get_args(returned), Any)[0]]  # type: ignore[misc]
    if returned in (Any, str, bytes, type(None)):
        return None
    with suppress(Exception):  # a type that JSON cannot describe still makes a tool
        return TypeAdapter(returned).json_schema(mode="serialization") or None
    return None


def _definition(function: Any) -> Any:
    """The plain function whose module gives the annotations their meaning."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _definition(function.func)
    if inspect.isroutine(function) or inspect.isclass(function):
        return function
    return type(function).__call__


def _resolve(function: Any, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"it": annotation})
    module = inspect.getmodule(function)
    known = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
    found: dict[str, Any] = {}
    while True:
        try:
            return get_type_hints(holder, known, found, include_extras=True)["it"]
        except NameError as error:
            if not error.name or error.name in found:
                return Any
            found[error.name] = _look_for(error.name, function)
        except Exception:
            return Any


def _look_for(name: str, function: Any) -> Any:
    """A name of an enclosing function, or one that is imported under `if TYPE_CHECKING:`."""
    if name in ("ToolContext", "taskwood"):
        return ToolContext if name == "ToolContext" else sys.modules["taskwood"]
    with suppress(Exception):
        return inspect.getclosurevars(function).nonlocals[name]
    with suppress(Exception):
        module: Any = inspect.getmodule(function)
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(node, ast.Import | ast.ImportFrom) and name in map(_bound, node.names):
                scope = {"__name__": module.__name__, "__package__": module.__package__}
                exec(ast.unparse(node), scope)
                return scope[name]
    return Any


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
