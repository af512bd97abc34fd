"""The graph of a whole run. An `Agent` and a LangGraph server both run this one."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from taskwood.engine.driver import driving
from taskwood.engine.services import Services
from taskwood.graph.scheduler import Scheduler
from taskwood.graph.task_graph import task_graph
from taskwood.nodes.run import chat
from taskwood.nodes.run.answers import await_answers
from taskwood.nodes.run.assistant import Assistant
from taskwood.nodes.run.edits import refuse_edits
from taskwood.nodes.run.planning import plan_request
from taskwood.nodes.run.state import Front, Node, RunGraphState, published
from taskwood.runs.entries import ENDINGS

RunGraph = CompiledStateGraph[Any, Any, Any, Any]
Step = Callable[[Any], Coroutine[Any, Any, Any]]


def build_graph(
    services: Callable[[], Awaitable[Services]],
    front: Front = chat.FRONT,
    host: Callable[[Step], Any] = lambda step: step,
) -> RunGraph:
    """`host` may move each step to the event loop that the services belong to.

    Users' breakpoints and waiting threads name these nodes: never rename one.
    """

    async def serve(node: Node, state: Any) -> Any:
        return await front.serve(node, state, await services())

    async def scheduler(state: Any) -> Any:  # LangGraph draws the graph that it finds named here
        return await serve(partial(_schedule, task_graph), state)

    builder = (
        StateGraph(front.state, Assistant, input_schema=front.input)
        .add_node("intake", host(partial(serve, front.intake)))
        .add_node("planner", host(partial(serve, plan_request)))
        .add_node("scheduler", host(scheduler))
        .add_node("human", host(partial(serve, await_answers)))
        .add_node("finish", host(partial(serve, front.finish)))
        .add_edge(START, "intake")
    )
    for node, route, targets in (
        ("intake", lambda state: "planner", ["planner"]),
        ("planner", _after_planner, ["scheduler", "human"]),
        ("scheduler", _after_scheduler, ["planner", "human", "finish"]),
        ("human", _after_human, ["scheduler", "human"]),
        ("finish", lambda state: END, [END]),
    ):
        builder.add_conditional_edges(node, refuse_edits(route), targets)
    return builder.compile(name=front.name)


async def _schedule(
    tasks: Pregel[Any, Any, Any, Any], state: RunGraphState, services: Services
) -> RunGraphState:
    async with driving(services, state["run_id"]) as driver:
        moving = replace(driver, mode="step") if state.get("stepping") else driver
        await Scheduler(moving, tasks).run()
        return published(driver.run)


def _after_planner(state: RunGraphState) -> str:
    return "human" if _is_stepping(state) else "scheduler"


def _after_scheduler(state: RunGraphState) -> str:
    run = state["run"]
    if run["status"] == "pending" and any(not note["read"] for note in run.get("notes", [])):
        return "planner"
    return "human" if run["status"] == "waiting" or _is_stepping(state) else "finish"


def _after_human(state: RunGraphState) -> str:
    return "human" if state.get("complaint") and _is_stepping(state) else "scheduler"


def _is_stepping(state: RunGraphState) -> bool:
    return bool(state.get("stepping")) and state["run"]["status"] not in ENDINGS
