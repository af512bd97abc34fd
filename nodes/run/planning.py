"""The run graph's `planner`: gives a request its first plan, and a steered run its next."""

from taskwood.engine.driver import driving
from taskwood.engine.faults import contained
from taskwood.engine.services import Services
from taskwood.nodes.planner import plan_task
from taskwood.nodes.run.state import RunGraphState, published
from taskwood.runs import transitions
from taskwood.runs.entries import Outcome


async def plan_request(state: RunGraphState, services: Services) -> RunGraphState:
    async with driving(services, state["run_id"]) as driver:
        run = driver.run

        async def plan() -> None:
            transitions.withdraw_questions(run)
            root = await driver.root_context()
            if isinstance(end := await contained(root, plan_task(root)), Outcome):
                transitions.end(run, run.root, end)
                transitions.rest_run(run)

        if (run.unread_notes or not run.is_parent(run.root)) and not run.root.ended:
            await driver.attend(plan)
        return published(run)
