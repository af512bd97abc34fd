"""Picks the way by which a task is done."""

from typing import Literal

from langgraph.runtime import Runtime
from langgraph.types import Command

from taskwood.engine.context import Job, Step, TaskState

Way = Literal["aggregator", "planner", "direct", "executor"]

MAX_DEPTH = 4
MAX_MODEL_MADE_TASKS = 200


async def router(state: TaskState, runtime: Runtime[Job]) -> Step:
    return Command(goto=way_of(runtime.context))


def way_of(job: Job) -> Way:
    task = job.task
    if job.journal.is_parent(task):
        return "aggregator"
    if task.recovery:
        return "planner" if task.recovery == "replan" else "executor"
    if task.item.expand and has_room_to_plan(job):
        return "planner"
    return "direct" if task.item.tool else "executor"


def has_room_to_plan(job: Job) -> bool:
    return depth_of(job) < MAX_DEPTH and job.journal.model_made < MAX_MODEL_MADE_TASKS


def depth_of(job: Job) -> int:
    """Levels of a person's own plan, and of a for_each, do not count."""
    tasks = job.journal.tasks
    return sum(
        task.by_model and tasks[task.item.parent].item.for_each is None
        for task in job.journal.lineage(job.task)
        if task.item.parent is not None
    )
