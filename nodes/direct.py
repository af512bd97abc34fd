"""A direct step: one call of one tool, and no model."""

from langgraph.runtime import Runtime
from langgraph.types import Command

from taskwood.core.evidence import failure_of
from taskwood.core.references import resolve_arguments
from taskwood.core.results import scope_of
from taskwood.core.run import Outcome
from taskwood.nodes.calling import Wish, perform, stopped_by
from taskwood.nodes.job import Job, Step, TaskState, end_with


async def direct(state: TaskState, runtime: Runtime[Job]) -> Step:
    job = runtime.context
    item, scope = job.task.item, scope_of(job.journal, job.task)
    assert item.tool is not None
    wish = Wish(
        turn=0,
        index=0,
        tool=item.tool,
        written_args=item.args,
        arguments=lambda tool: resolve_arguments(
            item.args, tool.schema, scope, tool.shell_argument
        ),
    )
    call = await perform(job, wish)
    if call is None:
        return Command(goto="human")
    if call.worked:
        return end_with(Outcome("completed", call=call.id))
    is_reachable = any(tool.name == call.tool for tool in job.toolbox.tools)
    if call.state == "rejected" and is_reachable:  # so the fault is in its arguments
        return end_with(Outcome("failed", error=call.result))
    return end_with(stopped_by(job, call) or failure_of(call, job.journal.calls_of(job.task)))
