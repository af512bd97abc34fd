"""The one process that holds a run, and moves it."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from langgraph.config import get_stream_writer

from taskwood.engine.checkpoints import Checkpoints
from taskwood.engine.context import TaskContext
from taskwood.engine.model_calls import RunModels
from taskwood.engine.services import Services
from taskwood.runs import transitions
from taskwood.store.following import follow
from taskwood.store.journal import Journal
from taskwood.store.tables.lessons import Lessons
from taskwood.tools.base import Caller
from taskwood.tools.text import portable

Mode = Literal["plan", "step", "all"]  # only plan; run one leaf; run all that can run

POLL_SECONDS = 0.2
SHARED_POLL_SECONDS = 1.0  # there a look costs round trips, and a worker holds many runs

_current: ContextVar["Driver | None"] = ContextVar("driver", default=None)


@dataclass(frozen=True)
class Driver:
    services: Services
    run: Journal
    mode: Mode = "all"

    async def root_context(self) -> TaskContext:
        services, run = self.services, self.run
        return TaskContext(
            run=run,
            task=run.root,
            settings=services.settings,
            models=RunModels(services.models, run, services.settings),
            memory=services.memory,
            lessons=Lessons(services.database, run.spec.workspace),
            toolbox=await services.toolbox(run.spec.workspace),
            hooks=services.hooks,
            caller=Caller(
                run.id,
                context=run.spec.context,
                attachments=run.spec.attachments,
                database=services.database,
            ),
        )

    async def attend(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do `work`, and meanwhile store its progress and listen for answers and for `cancel`."""
        run = self.run
        if run.progress.ended:
            return
        if not run.cancel_requested:
            transitions.start_run(run)
            await run.commit()
            if run.spec.conversation and self.mode != "plan":
                await self.services.memory.note_start(run)
            await self._listen_during(asyncio.ensure_future(work()))
        if run.cancel_requested:
            transitions.cancel_run(run)
        if run.spec.conversation and run.progress.status not in ("pending", "in_progress"):
            await self.services.memory.note_run(run)
        await run.commit()
        await self.services.notices.tell(run)
        if run.progress.status == "completed":
            await Checkpoints(self.services.database).discard(run)

    async def _listen_during(self, working: asyncio.Future[None]) -> None:
        pause = SHARED_POLL_SECONDS if self.services.database.is_shared else POLL_SECONDS
        try:
            while not self.run.cancel_requested:
                if (await asyncio.wait([working], timeout=pause))[0]:
                    return working.result()
                await self.run.refresh()
        finally:
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)


@asynccontextmanager
async def hold(services: Services, run_id: str, mode: Mode) -> AsyncIterator[Driver]:
    """Be the run's driver for a whole invocation of the graph, or raise BusyError."""
    async with Journal.hold(services.database, run_id) as run:
        token = _current.set(driver := Driver(services, run, mode))
        try:
            yield driver
        finally:
            _current.reset(token)


@asynccontextmanager
async def driving(services: Services, run_id: str) -> AsyncIterator[Driver]:
    """A node's driver. Unless the graph's caller holds the run, the node does, for its own time.

    A second resume of a server's thread then waits here for the first, and finds its work done.
    """
    if (driver := _current.get()) and driver.run.id == run_id:
        yield driver
        return
    async with Journal.hold(services.database, run_id, patience=math.inf) as run:
        left: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        streaming = asyncio.ensure_future(_stream_events(services, run, left))
        try:
            yield Driver(services, run)
        finally:
            left.set_result(None)  # one more look, for the last changes
            await asyncio.wait([streaming], timeout=POLL_SECONDS)
            streaming.cancel()


async def _stream_events(services: Services, run: Journal, left: asyncio.Future[None]) -> None:
    write = get_stream_writer()
    async for event in follow(
        services.runs, run.id, driver=lambda: None if left.done() else left, changed=run.changed
    ):
        write(portable(event))
