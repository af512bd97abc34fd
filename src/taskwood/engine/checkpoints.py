"""LangGraph's checkpoints, kept in the same database as the journal."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple

from taskwood.runs.entries import Task
from taskwood.runs.state import RunState
from taskwood.store.database import Database
from taskwood.text import as_json, encodable

T = TypeVar("T")

AS_JSON = ("transcript", "outcome")  # LangGraph's own format has no integer past 64 bits
NO_STEP_LIMIT = 1_000_000  # turns and model calls have limits of their own, with clear messages


class Checkpoints(BaseCheckpointSaver[Any]):
    """Runs the database's blocking saver on its threads: one connection, and no blocked loop.

    A thread keeps only its latest checkpoint. Each holds all the turns so far, so keeping them all
    would square the store.
    """

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = await self._with_saver(lambda saver: saver.get_tuple(config))
        if found is None:
            return None
        values = found.checkpoint["channel_values"]
        values.update({name: _decoded(name, value) for name, value in values.items()})
        writes = [
            (id, name, _decoded(name, value)) for id, name, value in found.pending_writes or ()
        ]
        return found._replace(pending_writes=writes)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        latest = checkpoint.copy()
        values = checkpoint["channel_values"].items()
        latest["channel_values"] = {name: _encoded(name, value) for name, value in values}

        def replace(saver: BaseCheckpointSaver[Any]) -> RunnableConfig:
            saver.delete_thread(config["configurable"]["thread_id"])
            return saver.put(config, latest, metadata, latest["channel_versions"])

        return await self._with_saver(replace)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], *args: Any, **kwargs: Any
    ) -> None:
        encoded = [(name, _encoded(name, value)) for name, value in writes]
        await self._with_saver(lambda saver: saver.put_writes(config, encoded, *args, **kwargs))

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
        "metadata": {"taskId": task.id},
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


def _encoded(channel: str, value: Any) -> Any:
    return encodable(as_json(value)) if channel in AS_JSON else value


def _decoded(channel: str, value: Any) -> Any:
    return json.loads(value) if channel in AS_JSON and isinstance(value, str) else value
