"""Picks the route by which a task is done."""

from typing import Literal

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.nodes.state import TaskState

Route = Literal["aggregator", "planner", "direct", "program", "executor"]

MAX_DEPTH = 4
MAX_MODEL_MADE_TASKS = 200


async def router(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    return {"next": route_of(runtime.context)}


def route_of(context: TaskContext) -> Route:
    task = context.task
    if context.run.is_parent(task):
        return "aggregator"
    if task.recovery:
        return "planner" if task.recovery == "replan" else "executor"
    if task.item.expand and has_room_to_plan(context):
        return "planner"
    if task.item.code and not task.by_model:
        return "program"
    return "direct" if task.item.tool else "executor"


def has_room_to_plan(context: TaskContext) -> bool:
    return depth_of(context) < MAX_DEPTH and context.run.model_made < MAX_MODEL_MADE_TASKS


def depth_of(context: TaskContext) -> int:
    """Levels of a person's own plan, and of a for_each, do not count."""
    tasks = context.run.tasks
    return sum(
        task.by_model and tasks[task.item.parent].item.for_each is None
        for task in context.run.lineage(context.task)
        if task.item.parent is not None
    )
