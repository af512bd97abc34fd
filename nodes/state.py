"""The state of the task graph."""

from typing import Any, TypedDict

from langgraph.graph import END

from taskwood.engine.context import TaskContext
from taskwood.prompts.transcript import Entry
from taskwood.runs.entries import Outcome


class TaskState(TypedDict, total=False):
    """Plain data, and little of it: results and answers are in the journal."""

    next: str  # the node that the last one chose
    transcript: list[Entry]
    asking: str | None  # the executor's question to the user
    closed: int  # how many of the task's questions were closed before the node that paused
    outcome: dict[str, Any]


def end_with(outcome: Outcome) -> TaskState:
    return {"outcome": vars(outcome), "next": END}


def pause(context: TaskContext) -> TaskState:
    """Make this before the work that may pause, so that no answer in between is missed."""
    return {"closed": context.run.closed_questions(context.task), "next": "human"}
