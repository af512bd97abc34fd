"""Runs every task that can run, each as soon as it can.

LangGraph moves in supersteps, so one `Send` for each ready task would make every wave wait for its
slowest member, and one question would stall all branches. So the scheduler is a single node, which
invokes the task graph on a thread of its own for each task.
"""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from langgraph.pregel import Pregel

from taskwood.engine.checkpoints import Checkpoints, thread_of
from taskwood.engine.context import Job
from taskwood.engine.driver import Drive
from taskwood.errors import ApiError, BudgetError, BusyError, StoreError, TaskwoodError
from taskwood.nodes.router import way_of
from taskwood.runs.agenda import Agenda
from taskwood.runs.entries import EndedBy, Outcome, Task, now
from taskwood.runs.transitions import conclude

logger = logging.getLogger("taskwood")


class Scheduler:
    def __init__(self, drive: Drive, task_graph: Pregel[Any, Any, Any, Any]) -> None:
        self._drive = drive
        self._checkpoints = Checkpoints(drive.services.database)
        self._task_graph = task_graph
        self._checkpointed = task_graph.copy({"checkpointer": self._checkpoints})
        self._running: dict[asyncio.Future[Any], Task] = {}
        self._stepped: Task | None = None  # the one leaf of `execute --step`

    async def run(self) -> None:
        """Returns when nothing can move."""
        journal, services = self._drive.journal, self._drive.services
        root_job = await self._drive.root_job()
        agenda = Agenda(journal, may_recover=not services.models.is_trial("executor"))
        slots = 1 if self._drive.reach == "step" else services.settings.concurrency
        work_is_left = False
        answers = asyncio.ensure_future(journal.news.wait())
        try:
            while True:
                if answers.done():
                    journal.news.clear()
                    answers = asyncio.ensure_future(journal.news.wait())
                    agenda.notice_answers()
                while len(self._running) < slots and (task := agenda.take()):
                    job = replace(root_job, task=task)
                    if self._is_within_reach(job):
                        self._start(job)
                    else:
                        work_is_left = True
                if not self._running:
                    break
                await asyncio.wait([*self._running, answers], return_when=asyncio.FIRST_COMPLETED)
                for future in [future for future in self._running if future.done()]:
                    agenda.report(self._running.pop(future), future.result())
        finally:
            for future in (answers, *self._running):
                future.cancel()
            await asyncio.gather(answers, *self._running, return_exceptions=True)
        conclude(journal, can_move=work_is_left or agenda.notice_answers())

    def _is_within_reach(self, job: Job) -> bool:
        if self._drive.reach != "step" or way_of(job) == "aggregator":
            return True
        if self._stepped is None and way_of(job) != "planner":
            self._stepped = job.task
        return self._stepped in (None, job.task)

    def _start(self, job: Job) -> None:
        task = job.task
        task.status, task.started_at = "in_progress", task.started_at or now()
        job.journal.save(task)
        job.log("started", way=way_of(job), attempt=task.attempt)
        self._running[asyncio.ensure_future(contained(job, self._work(job)))] = task

    async def _work(self, job: Job) -> Outcome | None:
        thread = thread_of(job.journal, job.task)
        fresh: dict[str, Any] = {"transcript": []}
        if way_of(job) == "executor":
            # Only the executor has turns to remember. With no input, a thread goes on from its
            # last checkpoint, be that a question, a crash or its end.
            has_begun = await self._checkpoints.aget_tuple(thread)
            state = await self._checkpointed.ainvoke(
                None if has_begun else fresh, thread, context=job, durability="sync"
            )
        else:
            state = await self._task_graph.ainvoke(fresh, thread, context=job)
        return Outcome(**state["outcome"]) if "outcome" in state else None


async def contained(job: Job, work: Awaitable[Outcome | None]) -> Outcome | None:
    """One task's trouble fails that task, and no other. Only the store's stops the run."""
    try:
        return await work
    except (StoreError, BusyError):
        raise
    except BudgetError as error:
        job.journal.progress.error = str(error)
        return _cut_short(job, str(error), "budget")
    except TaskwoodError as error:  # the endpoint or a setting: not the task's fault
        has_acted = any(call.attempt == job.task.attempt for call in job.journal.calls_of(job.task))
        if job.task.failure and not has_acted:
            return replace(job.task.failure, ended_by="rule")  # no recovery, so the failure stands
        outcome = _cut_short(job, str(error), "outage")
        if isinstance(error, ApiError) and error.status_code:
            outcome.metadata["statusCode"] = error.status_code
        return outcome
    except Exception as error:
        logger.debug("Task '%s' met a fault in Taskwood.", job.task.id, exc_info=True)
        cause = job.toolbox.redact(f"{type(error).__name__}: {error}")
        message = f"A fault in Taskwood ({cause}). Run again with --verbose, and please report it."
        return _cut_short(job, message, "outage")


def _cut_short(job: Job, error: str, ended_by: EndedBy) -> Outcome:
    if job.task.failure:
        error += f" The task was recovering from: {job.task.failure.error}"
    return Outcome("failed", error=error, ended_by=ended_by)
