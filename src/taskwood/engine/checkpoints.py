"""LangGraph's checkpoints, kept in the same database as the journal."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from taskwood.runs.entries import Task
from taskwood.runs.state import RunState
from taskwood.store.database import Database
from taskwood.text import as_json

T = TypeVar("T")

NO_STEP_LIMIT = 1_000_000  # turns and model calls have limits of their own, with clear messages


class Checkpoints(BaseCheckpointSaver[Any]):
    """Runs the database's blocking saver on its threads: one connection, and no blocked loop."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._with_saver(lambda saver: saver.get_tuple(config))

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await self._with_saver(lambda saver: saver.put(*args, **kwargs))

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await self._with_saver(lambda saver: saver.put_writes(*args, **kwargs))

    async def adelete_thread(self, thread_id: str) -> None:
        await self._with_saver(lambda saver: saver.delete_thread(thread_id))

    async def discard(self, state: RunState) -> None:
        """Delete the threads of a run that will not go on. Its journal has all that happened."""
        for thread_id in thread_ids(state):
            await self.adelete_thread(thread_id)

    async def _with_saver(self, operation: Callable[[BaseCheckpointSaver[Any]], T]) -> T:
        def borrow() -> T:
            with self._database.saver() as saver:
                return operation(saver)

        return await self._database.run(borrow)


def thread_of(state: RunState, task: Task) -> RunnableConfig:
    """A thread id of its own makes LangGraph treat a task as no part of the graph around it, so
    that each task pauses and resumes alone."""
    return {
        "configurable": {"thread_id": _thread_id(state, task.id, task.attempt.number)},
        "recursion_limit": NO_STEP_LIMIT,
    }


def thread_ids(state: RunState) -> list[str]:
    """One for each attempt that may have gone to the executor. Format 2 had one for the run."""
    return [_thread_id(state)] + [
        _thread_id(state, task.id, attempt)
        for task in state.tasks.values()
        if task.started_at
        and (task.attempt.number or not (task.item.tool or state.is_parent(task)))
        for attempt in range(task.attempt.number + 1)
    ]


def _thread_id(state: RunState, *place: object) -> str:
    return str(uuid5(NAMESPACE_OID, as_json([state.id, state.progress.created_at, *place])))
