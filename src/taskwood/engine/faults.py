"""One task's trouble fails that task, and no other. Only the store's stops the run."""

import logging
from collections.abc import Awaitable
from dataclasses import replace

from taskwood.engine.context import TaskContext
from taskwood.errors import ApiError, BudgetError, BusyError, StoreError, TaskwoodError
from taskwood.runs.entries import EndedBy, Outcome, StepEnd

logger = logging.getLogger("taskwood")


async def contained(context: TaskContext, step: Awaitable[StepEnd]) -> StepEnd:
    run, task = context.run, context.task
    try:
        return await step
    except (StoreError, BusyError):
        raise
    except BudgetError as error:
        run.progress.error = str(error)
        return _cut_short(context, str(error), "budget")
    except TaskwoodError as error:  # the endpoint or a setting: not the task's fault
        has_acted = any(call.attempt == task.attempt.number for call in run.calls_of(task))
        if task.attempt.failure and not has_acted:  # no recovery, so the failure stands
            return replace(task.attempt.failure, ended_by="rule")
        outcome = _cut_short(context, str(error), "outage")
        if isinstance(error, ApiError) and error.status_code:
            outcome.metadata["statusCode"] = error.status_code
        return outcome
    except Exception as error:
        logger.debug("Task '%s' met a fault in Taskwood.", task.id, exc_info=True)
        cause = context.toolbox.redact(f"{type(error).__name__}: {error}")
        message = f"A fault in Taskwood ({cause}). Run again with --verbose, and please report it."
        return _cut_short(context, message, "outage")


def _cut_short(context: TaskContext, error: str, ended_by: EndedBy) -> Outcome:
    if failure := context.task.attempt.failure:
        error += f" The task was recovering from: {failure.error}"
    return Outcome("failed", error=error, ended_by=ended_by)
