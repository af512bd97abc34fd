"""A program that a person wrote into a plan: no model. One that a model wrote is the executor's."""

from langgraph.runtime import Runtime

from taskwood.engine.context import TaskContext
from taskwood.nodes.state import TaskState, end_with, pause
from taskwood.programs.running import Program, Report, run_program
from taskwood.runs.account import describe_call
from taskwood.runs.entries import Outcome, Waiting
from taskwood.runs.evidence import evidence_of, failure_of, unmended_changes


async def program(state: TaskState, runtime: Runtime[TaskContext]) -> TaskState:
    context = runtime.context
    paused = pause(context)
    end = await run_program(context, Program(context.task.item.code or ""))
    if isinstance(end, Waiting):
        return paused
    return end_with(end if isinstance(end, Outcome) else _outcome(context, end))


def _outcome(context: TaskContext, report: Report) -> Outcome:
    run, task = context.run, context.task
    failed = [call for call in report.calls if call.failed]
    if report.error and failed and report.error.endswith(failed[-1].result):
        return failure_of(failed[-1], report.calls)
    if report.error:
        return Outcome("failed", error=report.error)
    if report.was_stopped:
        return Outcome("cancelled", error=run.phrases.not_repeated, ended_by="refusal")
    if culprit := next(unmended_changes(run, task), None):
        return failure_of(culprit, evidence_of(run, task))
    result = report.value if report.finish is None else report.finish
    words = report.printed.strip() if result is None else result
    return Outcome("completed", result="\n".join([words, *_not_made_again(context, report)]))


def _not_made_again(context: TaskContext, report: Report) -> list[str]:
    """An earlier attempt may have answered its failure by taking back what `retry` passed over."""
    if not any(call.state == "replayed" for call in report.calls):
        return []
    used = {call.tool for call in report.calls}
    return [
        context.run.phrases.not_made_again.format(call=describe_call(call.tool, call.args))
        for call in context.run.calls_of(context.task)
        if call.changing and call.worked and call.tool not in used
    ]
