"""The state of the run graph. It is small: the journal holds the tasks."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # before Python 3.12, typing's gives Studio no form

from taskwood.engine.services import Services
from taskwood.errors import TaskwoodError
from taskwood.runs.record import Json, run_record
from taskwood.runs.state import RunState

Node = Callable[[Any, Services], Awaitable[Any]]


class RunGraphState(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    run_id: str
    run: Json
    questions: list[Json]
    complaint: str | None  # about the last answer


@dataclass(frozen=True)
class Front:
    """What a graph takes and gives. All that lies between is the same for every graph."""

    name: str
    input: Any
    state: Any
    intake: Node
    finish: Node


def published(run: RunState) -> RunGraphState:
    record = run_record(run)
    return {"run": record, "questions": record["questions"]}


@contextmanager
def shown_to_the_client() -> Iterator[None]:
    """A LangGraph server says only "An internal error occurred", unless the error is built in."""
    try:
        yield
    except TaskwoodError as error:
        raise ValueError(str(error)) from error
