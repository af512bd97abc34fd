"""The state machine itself: who runs it, and that it cannot spin."""

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda

from support.rig import step, task
from taskwood.graph import graph


def test_an_agent_runs_the_graph_that_a_server_runs(desk):
    nodes = []

    class Watcher(BaseCallbackHandler):
        def on_chain_start(self, *args, name=None, **more):
            nodes.append(name)

    application = RunnableLambda(lambda _: desk.run(step("a", "lookup", key="k")))
    application.invoke(None, {"callbacks": [Watcher()]})
    assert [name for name in nodes if name in graph.nodes] == [
        *("intake", "planner", "scheduler", "finish")
    ]


def test_the_picture_has_every_edge():
    edges = {(edge.source, edge.target) for edge in graph.get_graph(xray=True).edges}
    assert {("scheduler:act", "scheduler:reflection"), ("human", "scheduler:router")} <= edges


def test_a_step_that_gets_nowhere_fails_and_is_not_started_again(desk, monkeypatch):
    """As a stored task does whose next node has been renamed."""
    steps = []

    async def nothing(scheduler, context):
        steps.append(context.task.id)
        return {}

    monkeypatch.setattr("taskwood.graph.scheduler.Scheduler._invoke", nothing)
    run = desk.run(task("a", "Do it"))
    assert (run.status, steps) == ("failed", ["a", "root"]) and "neither ended" in run.tasks[
        0
    ].error
