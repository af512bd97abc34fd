"""The state of the run graph. It is small: the journal holds the tasks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # before Python 3.12, typing's gives Studio no form

from taskwood.engine.services import Services
from taskwood.runs.record import Json, run_record
from taskwood.runs.state import RunState

Node = Callable[[Any, Services], Awaitable[Any]]


class RunGraphState(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    run_id: str
    run: Json
    questions: list[Json]
    complaint: str | None  # about the last answer
    stepping: bool  # pause before each task
    seals: dict[str, str]  # digests of the fields that are the journal's: see `edits`
    shown_at: float  # these two tell an answer that came twice: see `redelivery`
    bare_reply: str | None


@dataclass(frozen=True)
class Front:
    """What a graph takes and gives. All that lies between is the same for every graph."""

    name: str
    input: Any
    state: Any
    intake: Node
    finish: Node
    serve: Callable[[Node, Any, Services], Awaitable[Any]] = lambda node, *given: node(*given)


def opened(run_id: str, *, stepping: bool = False) -> RunGraphState:
    """Nothing of a thread's last run carries over to its next."""
    return {"run_id": run_id, "stepping": stepping, "complaint": None, "bare_reply": None}


def published(run: RunState) -> RunGraphState:
    record = run_record(run)
    return {"run": record, "questions": record["questions"]}
