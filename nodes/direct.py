"""A direct step: one call of one tool, and no model."""

from typing import Any

from langgraph.runtime import Runtime
from langgraph.types import Command

from taskwood.engine.context import Job, Step, TaskState, end_with
from taskwood.gate.calls import ToolRequest, perform, stopped_by
from taskwood.plans.references.resolving import resolve_arguments
from taskwood.runs.entries import Outcome
from taskwood.runs.evidence import failure_of
from taskwood.runs.results import scope_of
from taskwood.tools.base import Tool


async def direct(state: TaskState, runtime: Runtime[Job]) -> Step:
    job = runtime.context
    journal, item = job.journal, job.task.item

    def arguments(tool: Tool) -> dict[str, Any]:
        edited = [c for c in journal.calls_of(job.task) if c.edited and c.tool == tool.name]
        if edited:  # `retry` makes the call as the user last wanted it
            return edited[-1].args
        scope = scope_of(journal, job.task)
        return resolve_arguments(item.args, tool.schema, scope, tool.shell_argument)

    assert item.tool is not None
    call = await perform(job, ToolRequest(0, 0, item.tool, item.args, arguments))
    if call is None:
        return Command(goto="human")
    if call.worked:
        return end_with(Outcome("completed", call=call.id))
    if call.state == "rejected":
        return end_with(Outcome("failed", error=call.result))
    return end_with(stopped_by(job, call) or failure_of(call, journal.calls_of(job.task)))
