"""The state of the task graph."""

from typing import Any, TypedDict

from langgraph.graph import END

from taskwood.prompts.transcript import Entry
from taskwood.runs.entries import Outcome


class TaskState(TypedDict, total=False):
    """Plain data, and little of it: results and answers are in the journal."""

    next: str  # the node that the last one chose
    transcript: list[Entry]
    asking: str | None  # the executor's question to the user
    outcome: dict[str, Any]


def end_with(outcome: Outcome) -> TaskState:
    return {"outcome": vars(outcome), "next": END}
