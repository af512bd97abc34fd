"""Who drives a run: an `Agent`, which holds it throughout, or a LangGraph server, node by node."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakKeyDictionary

from langgraph.runtime import Runtime

from taskwood.config.loading import load_settings
from taskwood.engine.context import Job
from taskwood.engine.services import Services
from taskwood.runs.transitions import cancel
from taskwood.store.following import follow
from taskwood.store.journal import Journal
from taskwood.tools.base import Caller

Reach = Literal["plan", "step", "all"]

POLL_SECONDS = 0.2
SHARED_POLL_SECONDS = 1.0  # there a look costs round trips, and a worker holds many runs

_hosted: WeakKeyDictionary[asyncio.AbstractEventLoop, Services] = WeakKeyDictionary()


@dataclass(frozen=True)
class Drive:
    services: Services
    journal: Journal
    reach: Reach = "all"

    async def root_job(self) -> Job:
        toolbox = await self.services.toolbox(self.journal.brief.workspace)
        return Job(self.services, toolbox, Caller(self.journal.id), self.journal, self.journal.root)

    async def attend(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do `work`, and meanwhile store its progress and listen for answers and for `cancel`."""
        journal = self.journal
        if journal.progress.ended:
            return
        if not journal.cancel_requested:
            journal.progress.status = "in_progress"
            await journal.commit()
            pause = SHARED_POLL_SECONDS if self.services.database.is_shared else POLL_SECONDS
            working = asyncio.ensure_future(work())
            try:
                while not journal.cancel_requested:
                    if (await asyncio.wait([working], timeout=pause))[0]:
                        working.result()
                        break
                    await journal.refresh()
            finally:
                working.cancel()
                await asyncio.gather(working, return_exceptions=True)
        if journal.cancel_requested:
            cancel(journal)
        if journal.brief.conversation and journal.progress.status not in ("pending", "in_progress"):
            await self.services.memory.note_run(journal)
        await journal.commit()


async def services_of(runtime: Runtime[Any]) -> Services:
    if isinstance(runtime.context, Drive):
        return runtime.context.services
    loop = asyncio.get_running_loop()
    if loop not in _hosted:
        _hosted.setdefault(loop, Services(await asyncio.to_thread(load_settings)))
    return _hosted[loop]


@asynccontextmanager
async def driving(runtime: Runtime[Any], run_id: str) -> AsyncIterator[Drive]:
    """Under a server, a second resume waits here for the first, and then finds its work done."""
    if isinstance(runtime.context, Drive):
        yield runtime.context
        return
    services = await services_of(runtime)
    left: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def forward_events(changed: asyncio.Event) -> None:
        events = follow(
            services.runs, run_id, driver=lambda: None if left.done() else left, changed=changed
        )
        async for event in events:
            runtime.stream_writer(event)

    async with Journal.hold(services.database, run_id, patience=math.inf) as journal:
        forwarding = asyncio.ensure_future(forward_events(journal.changed))
        try:
            yield Drive(services, journal)
        finally:
            left.set_result(None)  # one more look, for the last changes
            await asyncio.wait([forwarding], timeout=POLL_SECONDS)
            forwarding.cancel()
