"""Runs every task that can run, each as soon as it can.

LangGraph moves in supersteps, so one `Send` for each ready task would make every wave wait for its
slowest member, and one question would stall all branches. So the scheduler is a single node, which
invokes the task graph on a thread of its own for each task.
"""

import asyncio
from dataclasses import replace
from typing import Any

from langgraph.pregel import Pregel

from taskwood.engine.checkpoints import Checkpoints, thread_of
from taskwood.engine.context import TaskContext
from taskwood.engine.driver import Driver
from taskwood.engine.faults import contained
from taskwood.nodes.router import route_of
from taskwood.runs import transitions
from taskwood.runs.agenda import Agenda
from taskwood.runs.entries import Expanded, Outcome, StepEnd, Task, Waiting

WIND_DOWN_POLL = 0.05  # seconds


class Scheduler:
    def __init__(self, driver: Driver, task_graph: Pregel[Any, Any, Any, Any]) -> None:
        self._driver = driver
        self._checkpoints = Checkpoints(driver.services.database)
        self._task_graph = task_graph
        self._checkpointed = task_graph.copy({"checkpointer": self._checkpoints})
        self._running: dict[asyncio.Future[StepEnd], Task] = {}
        self._stepped: Task | None = None  # the one leaf of `execute --step`

    async def run(self) -> None:
        """Returns when the run has ended or waits, or has gone as far as the driver's mode."""
        driver, run = self._driver, self._driver.run
        if driver.mode == "plan":
            return
        run.progress.awaits_review = False
        await driver.attend(self._work_off_agenda)
        while driver.mode == "all" and run.progress.status == "pending" and not run.unread_notes:
            await driver.attend(self._work_off_agenda)  # it was answered just as it came to rest

    async def _work_off_agenda(self) -> None:
        run, root = self._driver.run, await self._driver.root_context()
        agenda = Agenda(run, may_recover=root.models.abilities("executor").recovers)
        slots = 1 if self._driver.mode == "step" else root.settings.concurrency
        work_is_left = False
        answers: asyncio.Future[Any] = asyncio.ensure_future(run.news.wait())
        try:
            while not run.unread_notes:
                if answers.done():
                    run.news.clear()
                    answers = asyncio.ensure_future(run.news.wait())
                    agenda.notice_answers()
                while len(self._running) < slots and (task := agenda.take()):
                    context = replace(root, task=task)
                    if self._may_start(context):
                        self._start(context)
                    else:
                        work_is_left = True
                if not self._running:
                    break
                await asyncio.wait([*self._running, answers], return_when=asyncio.FIRST_COMPLETED)
                for future in [future for future in self._running if future.done()]:
                    agenda.report(self._running.pop(future), future.result())
            await self._wind_down(root, agenda)
        finally:
            for future in (answers, *self._running):
                future.cancel()
            await asyncio.gather(answers, *self._running, return_exceptions=True)
        await run.refresh()
        if run.unread_notes:
            transitions.change_course(run)
        else:
            transitions.rest_run(run, can_move=work_is_left or agenda.notice_answers())

    async def _wind_down(self, root: TaskContext, agenda: Agenda) -> None:
        """After a note from the user: a change in flight may end, and all else stops."""
        running = self._running
        spared = set(running)
        while spared:
            for future in list(spared):
                task = running[future]
                is_one_change = task.item.tool and task.item.changes and not task.recovery
                if future.done() or not (is_one_change or root.changes_in_flight[task.id]):
                    future.cancel()
                    spared.remove(future)
            if spared:
                await asyncio.wait(spared, timeout=WIND_DOWN_POLL)
        await asyncio.gather(*running, return_exceptions=True)
        for future, task in running.items():
            if not future.cancelled():
                agenda.report(task, future.result())
        self._running.clear()

    def _may_start(self, context: TaskContext) -> bool:
        """In the mode `step`, one leaf runs, with the planning before it and the reports after."""
        if self._driver.mode != "step" or route_of(context) == "aggregator":
            return True
        if self._stepped is None and route_of(context) != "planner":
            self._stepped = context.task
        return self._stepped in (None, context.task)

    def _start(self, context: TaskContext) -> None:
        before = context.run.growth_of(context.task)
        transitions.start(context.run, context.task)
        context.log("started", way=route_of(context), attempt=context.task.attempt.number)
        step = contained(context, self._step(context, before))
        self._running[asyncio.ensure_future(step)] = context.task

    async def _step(self, context: TaskContext, before: object) -> StepEnd:
        run, task = context.run, context.task
        state = await self._invoke(context)
        if "outcome" in state:
            return Outcome(**state["outcome"])
        has_cause = run.open_questions(task) or run.unread_notes or run.growth_of(task) != before
        if not has_cause:  # it would be started again, without end
            raise RuntimeError("the task's step neither ended, nor asked, nor gained subtasks")
        return Waiting() if "__interrupt__" in state else Expanded()

    async def _invoke(self, context: TaskContext) -> Any:
        thread = thread_of(context.run, context.task)
        fresh: dict[str, Any] = {"transcript": []}
        if route_of(context) != "executor":  # which alone has turns to remember
            return await self._task_graph.ainvoke(fresh, thread, context=context)
        # With no input, a thread goes on from its last checkpoint: a question, a crash or its end.
        has_begun = await self._checkpoints.aget_tuple(thread)
        return await self._checkpointed.ainvoke(
            None if has_begun else fresh, thread, context=context, durability="sync"
        )
