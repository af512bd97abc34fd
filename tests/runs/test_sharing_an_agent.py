"""One agent, several callers."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.desk import ANNA, statuses
from support.rig import step
from taskwood import Agent, BusyError, ConfigurationError, TaskwoodError, read_only

MAIL = step("mail", "send", **ANNA)


def test_closing_tells_every_waiting_thread(desk):
    desk.stuck = {ANNA["to"]}
    agent = desk.agent

    def poll():
        while True:
            agent.history()

    with ThreadPoolExecutor() as threads:
        waiting = [threads.submit(desk.run, MAIL, yes=True), *(threads.submit(poll) for _ in "abc")]
        desk.wait_until_stuck()
        agent.close()
        errors = [each.exception(timeout=60) for each in waiting]
    assert all(isinstance(error, TaskwoodError) and "closed" in str(error) for error in errors)


@pytest.mark.anyio
async def test_a_caller_that_gives_up_stops_only_a_run_that_it_started(desk):
    desk.stuck = {ANNA["to"]}
    starter = asyncio.create_task(desk.agent.arun(plan=[MAIL], yes=True, run_id="job"))
    await asyncio.to_thread(desk.wait_until_stuck)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(desk.agent.aexecute("job"), 0.3)
    with pytest.raises(BusyError, match="in progress"):
        await desk.agent.aretry("job")
    desk.stuck.clear()
    assert (await starter).status == "completed"


async def exits() -> str:
    sys.exit(2)


async def is_cancelled_within() -> str:
    raise asyncio.CancelledError


@pytest.mark.parametrize("tool", [exits, is_cancelled_within])
def test_no_tool_can_end_the_agents_loop(desk, tool):
    desk.more_tools = [read_only(tool)]
    assert statuses(desk.run(step("a", tool.__name__))) == {"a": "toolError"}


@pytest.mark.parametrize(("models", "named"), [({"planer": object()}, "planner"), ("x", "roles")])
def test_models_must_be_given_by_known_roles(models, named):
    with pytest.raises(ConfigurationError, match=named):
        Agent(models=models)
