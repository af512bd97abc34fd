"""The two graphs, and the scheduler between them.

run:   intake -> planner -> scheduler <-> human;  scheduler -> finish
task:  router -> direct | executor | planner | aggregator;  executor <-> act -> reflection;  human

Read `run_graph`, `scheduler`, `agenda` and `task_graph`, in that order.
"""

from taskwood.graph.one_task import task
from taskwood.graph.run_graph import graph

__all__ = ["graph", "task"]
