"""Entries of a run, to and from the JSON in their rows."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from taskwood.errors import StoreError
from taskwood.runs.entries import Call, Progress, Question, RunSpec, Task
from taskwood.runs.state import Entry
from taskwood.text import encodable

T = TypeVar("T")

TABLES: dict[type[Entry], str] = {Task: "tasks", Call: "calls", Question: "questions"}


def dump(value: Entry | RunSpec | Progress) -> str:
    return encodable(json.dumps(value, default=vars, ensure_ascii=False, separators=(",", ":")))


def load(kind: type[T], data: str, **columns: Any) -> T:
    """`columns` are the fields that others may change from outside, such as a run's status."""
    try:
        fields = json.loads(data) | columns  # pydantic's parser refuses half a surrogate pair
        if kind is Task and isinstance(fields["attempt"], int):  # up to format 2, it lay flat
            fields["attempt"] = fields | {"number": fields["attempt"]}
        loaded: T = _adapter(kind).validate_python(fields)  # type: ignore[arg-type]
    except (ValueError, TypeError, KeyError) as error:
        raise StoreError(
            f"A stored run is damaged ({error}). Restore the store from a backup."
        ) from error
    return loaded


_adapter = cache(TypeAdapter)
