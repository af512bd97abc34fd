"""Entries of a run, to and from the JSON in their rows."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from taskwood.errors import StoreError
from taskwood.plans.plan import Item
from taskwood.runs.entries import Brief, Call, ModelUse, Outcome, Progress, Question, Task, ToolUse
from taskwood.runs.state import Entry
from taskwood.text import encodable

TABLES: dict[type[Entry], str] = {Task: "tasks", Call: "calls", Question: "questions"}


def dump(value: Entry | Brief | Progress) -> str:
    return encodable(json.dumps(value, default=vars, ensure_ascii=False, separators=(",", ":")))


def load_progress(data: str, status: str) -> Progress:
    """The status has a column of its own, because answers change it from outside."""
    with _fields(data) as fields:
        fields["by_role"] = {role: ModelUse(**use) for role, use in fields["by_role"].items()}
        fields["by_tool"] = {tool: ToolUse(**use) for tool, use in fields["by_tool"].items()}
        fields["status"] = status
        return Progress(**fields)


def load_brief(data: str) -> Brief:
    with _fields(data) as fields:
        return Brief(**fields)


def load_task(data: str) -> Task:
    with _fields(data) as fields:
        fields["item"] = Item(**fields["item"])
        for name in ("outcome", "failure"):
            fields[name] = fields[name] and Outcome(**fields[name])
        return Task(**fields)


def load_call(data: str) -> Call:
    with _fields(data) as fields:
        return Call(**fields)


def load_question(data: str) -> Question:
    with _fields(data) as fields:
        return Question(**fields)


@contextmanager
def _fields(data: str) -> Iterator[dict[str, Any]]:
    try:
        yield json.loads(data)
    except (ValueError, TypeError, KeyError) as error:
        raise StoreError(
            f"A stored run is damaged ({error}). Restore the store from a backup."
        ) from error
