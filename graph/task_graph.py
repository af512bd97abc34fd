"""How one task is done. The scheduler invokes this graph once for each task and attempt."""

from langgraph.graph import END, START, StateGraph

from taskwood.engine.context import Job, TaskState
from taskwood.nodes.act import act
from taskwood.nodes.aggregator import aggregator
from taskwood.nodes.direct import direct
from taskwood.nodes.executor import executor
from taskwood.nodes.human import human
from taskwood.nodes.planner import planner
from taskwood.nodes.reflection import reflection
from taskwood.nodes.router import router

task_graph = (
    StateGraph(TaskState, context_schema=Job)
    .add_edge(START, "router")
    .add_node(router, destinations=("aggregator", "planner", "direct", "executor"))
    .add_node(aggregator, destinations=(END,))
    .add_node(planner, destinations=(END,))
    .add_node(direct, destinations=("human", END))
    .add_node(executor, destinations=("act", "human", "executor", END))
    .add_node(act, destinations=("executor", "reflection", "human", END))
    .add_node(reflection, destinations=("executor",))
    .add_node(human, destinations=("executor", "act", "direct"))
    .compile(name="one task")
)
