"""Starts, joins and stops the work on runs. All of it happens on the agent's event loop.

`taskwood.graph` is imported late here: LangGraph takes seconds to load, and reading needs none.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from taskwood.agent.views import Run
from taskwood.core.errors import BusyError, NotFoundError, TaskwoodError
from taskwood.core.record import Json, run_record
from taskwood.core.run_state import RunState
from taskwood.nodes.services import Services
from taskwood.store.following import follow
from taskwood.store.journal import Journal, busy
from taskwood.store.runs import Selection

if TYPE_CHECKING:
    from taskwood.graph.driving import Reach

logger = logging.getLogger("taskwood")

CANCEL_PATIENCE_SECONDS = 20


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.owner: str | None = None
        self._runs, self._database = services.runs, services.database
        self._slots = asyncio.Semaphore(services.settings.max_active_runs)
        self._drives: dict[str, asyncio.Task[None]] = {}
        self._again: dict[str, Reach] = {}  # asked for during a drive, which may have missed it
        self._failures: dict[str, Exception] = {}  # of drives, until someone waits for them

    async def run(self, reach: "Reach", wait: bool, **asked: Any) -> Run:
        from taskwood.nodes.intake import Order, open_run

        order = Order(**{name: value for name, value in asked.items() if value is not None})
        state = await self._read(await open_run(self.services, order))
        is_planned = reach == "plan" and state.is_parent(state.root)
        if state.progress.ended or is_planned:
            return Run(run_record(state))
        return await self._go_on(state, reach, yes=order.yes, wait=wait)

    async def execute(self, run_id: str | None, step: bool, yes: bool, wait: bool) -> Run:
        state = await self._read(run_id)
        if state.progress.ended:
            if not state.progress.can_go_on:
                return Run(run_record(state))
            await self._reopen(state.id)
        return await self._go_on(state, "step" if step else "all", yes=yes, wait=wait)

    async def retry(self, run_id: str | None, wait: bool) -> Run:
        state = await self._read(run_id)
        if not await self._reopen(state.id):
            logger.warning("Run %s has nothing to retry: no task of it has failed.", state.id)
            return await self.status(state.id)
        return await self._go_on(state, "all", yes=False, wait=wait)

    async def answer(
        self,
        run_id: str | None,
        text: str,
        question_id: str | None,
        args: Any,
        step: bool,
        wait: bool,
    ) -> Run:
        from taskwood.graph.answering import store_answer

        state = await self._read(run_id)
        if self.owner is None:  # a service may hand the answer to whichever process has the run
            self._refuse_if_held_elsewhere(state)
        if await store_answer(
            self.services, state, str(text), question_id=question_id, args=args, owner=self.owner
        ):
            self._start(state.id, "step" if step else "all", patient=True)
        return await self._result(state.id, wait)

    async def cancel(self, run_id: str | None) -> Run:
        state = await self._read(run_id)
        await self._database.run(self._runs.request_cancel, state.id)
        from taskwood.graph.driving import Drive

        # Its driver sees the request within a moment. If it has none, this is the driver.
        async with Journal.hold(self._database, state.id, patience=CANCEL_PATIENCE_SECONDS) as held:
            await Drive(self.services, held).attend(lambda: asyncio.sleep(0))
        return await self.status(state.id)

    async def status(self, run_id: str | None) -> Run:
        return Run(run_record(await self._read(run_id)))

    async def watch(self, run_id: str | None, wait_for_start: bool) -> AsyncGenerator[Json, None]:
        found = run_id or await self._current()
        async for event in follow(
            self._runs, found, driver=lambda: self._drives.get(found), wait_for_start=wait_for_start
        ):
            if event["type"] == "end" and found in self._failures:
                raise self._failures.pop(found)
            yield event

    async def stream(self, **asked: Any) -> AsyncGenerator[Json, None]:
        async for event in self.watch((await self.run("all", False, **asked)).id, False):
            yield event

    async def adopt(self, owner: str) -> list[str]:
        self.owner = owner
        left = Selection(owner=owner, statuses=("pending", "in_progress"))
        run_ids = (await self._database.run(self._runs.ids, left))[::-1]
        for run_id in run_ids:
            self._start(run_id, "all", patient=True)
        return run_ids

    async def close(self) -> None:
        drives = list(self._drives.values())
        for drive in drives:
            drive.cancel()
        await asyncio.gather(*drives, return_exceptions=True)
        await self.services.close()

    async def _go_on(self, state: RunState, reach: "Reach", *, yes: bool, wait: bool) -> Run:
        self._refuse_if_held_elsewhere(state)
        if yes and not state.progress.yes:
            from taskwood.graph.answering import approve_in_advance

            async with Journal.hold(self._database, state.id) as journal:
                approve_in_advance(journal)
        owner = self.owner if reach == "all" else None
        await self._database.run(self._runs.assign, state.id, owner)
        self._start(state.id, reach)
        return await self._result(state.id, wait)

    async def _reopen(self, run_id: str) -> bool:
        from taskwood.graph.endings import reopen

        if (drive := self._drives.get(run_id)) and (await self._read(run_id)).progress.ended:
            await asyncio.wait([drive])  # it is only tidying up
        async with Journal.hold(self._database, run_id) as journal:
            return reopen(journal)

    def _start(self, run_id: str, reach: "Reach", *, patient: bool = False) -> None:
        if run_id not in self._drives:
            self._failures.pop(run_id, None)
            self._drives[run_id] = asyncio.create_task(self._drive(run_id, reach, patient))
        elif reach != "plan":
            self._again[run_id] = reach

    async def _drive(self, run_id: str, reach: "Reach", patient: bool) -> None:
        try:
            while True:
                reach = self._again.pop(run_id, reach)
                try:
                    await self._drive_once(run_id, reach)
                except BusyError:
                    if not patient:
                        raise
                    await asyncio.sleep(0.5)
                    continue
                if run_id not in self._again:
                    return
        except Exception as error:
            self._failures[run_id] = error
            if self.owner is not None:
                is_expected = isinstance(error, TaskwoodError)
                logger.error("Run %s stopped: %s", run_id, error, exc_info=not is_expected)
        finally:
            del self._drives[run_id]
            self._again.pop(run_id, None)

    async def _drive_once(self, run_id: str, reach: "Reach") -> None:
        from taskwood.graph.driving import Drive
        from taskwood.graph.run_graph import drive_run

        async with self._slots, Journal.hold(self._database, run_id) as journal:
            can_move = journal.progress.status != "waiting" or journal.cancel_requested
            if can_move and not journal.progress.ended:
                await drive_run(Drive(self.services, journal, reach))

    async def _result(self, run_id: str, wait: bool) -> Run:
        if wait and (drive := self._drives.get(run_id)):
            await drive  # cancelling the caller stops the drive too
            if run_id in self._failures:
                raise self._failures.pop(run_id)
        return await self.status(run_id)

    def _refuse_if_held_elsewhere(self, state: RunState) -> None:
        if state.progress.status == "in_progress" and state.id not in self._drives:
            raise busy(state.id)

    async def _read(self, run_id: str | None) -> RunState:
        return await self._database.run(self._runs.read, run_id or await self._current())

    async def _current(self) -> str:
        workspace = str(self.services.settings.workspace)
        newest = Selection(workspace, sources=("request", "plan", "skill"), limit=1)
        with suppress(IndexError):
            return (await self._database.run(self._runs.ids, newest))[0]
        raise NotFoundError(f'{workspace} has no run yet. Start one with: taskwood run "..."')
