"""The state machine: two graphs, and the scheduler between them.

run:   intake -> planner -> scheduler <-> human;  scheduler -> finish, or planner after `tell`
task:  router -> direct | program | executor | planner | aggregator
       executor <-> act -> reflection;  a node that needs the user <-> human

Read `run_graph`, `scheduler` and `task_graph`, in that order. The nodes are in `taskwood.nodes`,
and make every call of a tool through `taskwood.gate`.
"""

from taskwood.engine.services import hosted_services
from taskwood.graph.run_graph import build_graph
from taskwood.nodes.run import one_task

graph = build_graph(hosted_services)
task = build_graph(hosted_services, one_task.FRONT)  # the run graph too, for a run of one task

__all__ = ["graph", "task"]
