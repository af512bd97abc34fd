"""`agent.graph` inside an application's own graph."""

import asyncio
import gc
from dataclasses import dataclass

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from support.desk import ANNA
from support.rig import plan, step
from support.threads import THREAD
from taskwood import Agent, read_only


@dataclass
class Tenant:
    name: str
    policy: dict | None = None


def around(agent):
    builder = StateGraph(MessagesState, Tenant).add_node("taskwood", agent.graph)
    return builder.add_edge(START, "taskwood").compile(checkpointer=InMemorySaver())


def test_it_pauses_and_resumes_from_any_loop_or_none(desk):
    desk.model.script["planner"] = plan(step("mail", "send", **ANNA)) | {"answer": "Sent."}
    app = around(desk.agent)
    state = asyncio.run(app.ainvoke({"messages": [("human", "Write to Anna")]}, THREAD))
    assert state["__interrupt__"][0].value["questions"][0]["args"] == ANNA and not desk.sent
    state = app.invoke(Command(resume="yes"), THREAD)
    assert (state["messages"][-1].text, desk.sent) == ("Sent.", [ANNA])


def test_the_outer_graphs_policy_holds(desk):
    desk.model.script |= {"planner": plan(step("a", "lookup", key="k")), "aggregator": "No."}
    context = Tenant("acme", {"lookup": "deny"})
    around(desk.agent).invoke({"messages": [("human", "Look k up")]}, THREAD, context=context)
    assert desk.agent.history()[0].status == "failed" and not desk.looked_up


def test_it_keeps_its_agent_and_lends_the_callers_loop():
    loops = []

    @read_only
    async def count(start: int) -> int:
        loops.append(asyncio.get_running_loop())
        return start + 1

    async def main():
        app = Agent(tools=[count]).graph
        gc.collect()
        given = {"plan": f"items: [{{tool: count, args: {{start: {2**70}}}}}]"}
        state = await app.copy({"checkpointer": InMemorySaver()}).ainvoke(given, THREAD)
        return state["run"], asyncio.get_running_loop()

    run, own = asyncio.run(main())
    assert (run["finalAnswer"], loops) == (str(2**70 + 1), [own])
    assert run["tasks"][0]["args"] == {"start": str(2**70)}
