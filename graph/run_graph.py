"""The graph of a whole run. An `Agent` and a LangGraph server both run this one."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from taskwood.engine.driver import driving
from taskwood.engine.services import Services
from taskwood.graph.scheduler import Scheduler
from taskwood.graph.task_graph import task_graph
from taskwood.nodes.run import chat
from taskwood.nodes.run.answers import await_answers
from taskwood.nodes.run.planning import plan_request
from taskwood.nodes.run.state import Front, Node, RunGraphState, published

RunGraph = CompiledStateGraph[Any, Any, Any, Any]


def build_graph(services: Callable[[], Awaitable[Services]], front: Front = chat.FRONT) -> RunGraph:
    """Users' breakpoints and waiting threads name these nodes: never rename one."""

    def served(node: Node) -> Any:
        async def run(state: Any) -> Any:
            return await node(state, await services())

        return run

    async def scheduler(state: RunGraphState) -> RunGraphState:
        async with driving(await services(), state["run_id"]) as driver:
            await Scheduler(driver, task_graph).run()
            return published(driver.run)

    return (
        StateGraph(front.state, input_schema=front.input)
        .add_node("intake", served(front.intake))
        .add_node("planner", served(plan_request))
        .add_node("scheduler", scheduler)
        .add_node("human", served(await_answers))
        .add_node("finish", served(front.finish))
        .add_edge(START, "intake")
        .add_edge("intake", "planner")
        .add_edge("planner", "scheduler")
        .add_conditional_edges("scheduler", _after_scheduler)
        .add_edge("human", "scheduler")
        .add_edge("finish", END)
        .compile(name=front.name)
    )


async def _after_scheduler(state: RunGraphState) -> Literal["planner", "human", "finish"]:
    run = state["run"]
    if run["status"] == "pending" and any(not note["read"] for note in run.get("notes", [])):
        return "planner"
    return "human" if run["status"] == "waiting" else "finish"
