"""How one task is done. The scheduler invokes this graph once for each step of a task.

A node says in the state where the task goes `next`; the edges here say where it may.
Stored runs name these nodes: never rename one.
"""

from langgraph.graph import END, START, StateGraph

from taskwood.engine.context import TaskContext
from taskwood.nodes.act import act
from taskwood.nodes.aggregator import aggregator
from taskwood.nodes.direct import direct
from taskwood.nodes.executor import executor
from taskwood.nodes.human import human
from taskwood.nodes.planner import planner
from taskwood.nodes.program import program
from taskwood.nodes.reflection import reflection
from taskwood.nodes.router import router
from taskwood.nodes.run.events import announced
from taskwood.nodes.state import TaskState


async def _chosen(state: TaskState) -> str:
    return state["next"]


task_graph = (
    StateGraph(TaskState, context_schema=TaskContext)
    .add_node(announced(router))
    .add_node(announced(aggregator))
    .add_node(announced(planner))
    .add_node(announced(direct))
    .add_node(announced(program))
    .add_node(announced(executor))
    .add_node(announced(act))
    .add_node(announced(reflection))
    .add_node(announced(human))
    .add_edge(START, "router")
    .add_conditional_edges(
        "router", _chosen, ["aggregator", "planner", "direct", "program", "executor"]
    )
    .add_edge("aggregator", END)
    .add_edge("planner", END)
    .add_conditional_edges("direct", _chosen, ["human", END])
    .add_conditional_edges("program", _chosen, ["human", END])
    .add_conditional_edges("executor", _chosen, ["act", "human", "executor", END])
    .add_conditional_edges("act", _chosen, ["executor", "reflection", "human", END])
    .add_edge("reflection", "executor")
    .add_conditional_edges("human", _chosen, ["executor", "act", "direct", "program"])
    .compile(name="one task")
)
