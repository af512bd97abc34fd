"""A direct step: one call of one tool, and no model."""

from typing import Any

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.gate.calls import ToolRequest, perform, stopped_by
from taskwood.nodes.state import TaskState, end_with
from taskwood.plans.references.resolving import resolve_arguments
from taskwood.runs.entries import Outcome
from taskwood.runs.evidence import failure_of
from taskwood.runs.results import scope_of
from taskwood.tools.base import Tool


async def direct(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context = runtime.context
    run, item = context.run, context.task.item

    def arguments(tool: Tool) -> dict[str, Any]:
        edited = [c for c in run.calls_of(context.task) if c.edited and c.tool == tool.name]
        if edited:  # `retry` makes the call as the user last wanted it
            return edited[-1].args
        scope = scope_of(run, context.task)
        return resolve_arguments(item.args, tool.schema, scope, tool.shell_argument)

    assert item.tool is not None
    call = await perform(
        context, ToolRequest("0.0", item.tool, item.args, arguments, context.task.by_model)
    )
    if call is None:
        return {"next": "human"}
    if call.worked:
        return end_with(Outcome("completed", call=call.id))
    if call.state == "skipped":
        return end_with(Outcome("completed", result=run.phrases.not_repeated, skipped=True))
    if call.state == "rejected":
        return end_with(Outcome("failed", error=call.result))
    return end_with(stopped_by(context, call) or failure_of(call, run.calls_of(context.task)))
