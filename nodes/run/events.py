"""Tells a stream's reader which node each task is at.

Each task runs on a thread of its own, which LangGraph does not stream as a subgraph.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import Any, TypeVar, cast

from langgraph.config import get_stream_writer
from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.runs.record import Json

TaskNode = TypeVar("TaskNode", bound=Callable[..., Any])

_write: ContextVar[Callable[[Json], None] | None] = ContextVar("write", default=None)


@contextmanager
def announcing() -> Iterator[None]:
    here, writer = copy_context(), get_stream_writer()  # it reads there which graph is writing
    token = _write.set(lambda event: here.run(writer, event))
    try:
        yield
    finally:
        _write.reset(token)


def announced(node: TaskNode) -> TaskNode:
    @wraps(node)
    async def run(state: Any, runtime: Runtime[TaskContext]) -> Any:
        if write := _write.get():
            write({"type": "node", "node": node.__name__, "taskId": runtime.context.task.id})
        return await node(state, runtime)

    return cast(TaskNode, run)
