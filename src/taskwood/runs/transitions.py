"""How tasks and runs end, and how they are opened again."""

from dataclasses import replace

from taskwood.engine.context import log_step
from taskwood.plans.plan import ROOT
from taskwood.runs.entries import PASSING_TROUBLE, Outcome, Task, now
from taskwood.runs.reports import join, with_all_that_went_wrong
from taskwood.store.journal import Journal

BAD_REQUEST = (400, 413, 422)  # the endpoint would refuse the same turns again


def end_task(journal: Journal, task: Task, outcome: Outcome) -> None:
    if task.id == ROOT:
        outcome = with_all_that_went_wrong(journal, outcome)
    task.status, task.outcome, task.completed_at = outcome.status, outcome, now()
    journal.save(task)
    for question in journal.open_questions(task):
        journal.save(replace(question, state="withdrawn"))
    log_step(journal, task, "ended", status=task.status, skipped=task.skipped, error=task.error)


def conclude(journal: Journal, *, can_move: bool = False) -> None:
    """Give the run the status in which its driver leaves it."""
    progress, root = journal.progress, journal.root
    if root.status in ("completed", "cancelled"):
        progress.status = root.status
    elif root.ended:
        progress.status = "failed"
    else:
        progress.status = "pending" if can_move else "waiting"
    if root.ended:
        progress.error = progress.error or (root.error and root.error.removeprefix("- "))
    for task in journal.tasks.values():
        if task.status == "in_progress":
            task.status = "pending"
            journal.save(task)


def cancel(journal: Journal) -> None:
    """End every task that has not ended. A change that was in flight stays in doubt."""
    stop = Outcome("cancelled", error=journal.phrases.cancelled, ended_by="cancel")
    for task in reversed(journal.tasks.values()):  # children before their parents
        if not task.ended:
            done = join(journal, task).result if journal.is_parent(task) else None
            end_task(journal, task, replace(stop, result=done, skipped=not task.started_at))
    conclude(journal)


def reopen(journal: Journal, *, failures_too: bool) -> bool:
    """Make pending again what an outage or a budget cut short, and all that followed from it.

    With `failures_too`, also what failed or was cancelled, but never what the user refused.
    False if there is no such task.
    """
    undone = [task for task in journal.tasks.values() if task.ended and task.status != "completed"]
    causes = [task for task in undone if not _follows_from_others(journal, task)]
    if failures_too:
        causes = [task for task in causes if task.ended_by != "refusal"]
    else:
        causes = [task for task in causes if task.ended_by in PASSING_TROUBLE]
    if not causes:
        return False
    if failures_too:
        for task in undone:
            _prepare_for_retry(journal, task)
    for task in [*causes, *(task for task in undone if _follows_from_others(journal, task))]:
        task.status, task.outcome, task.completed_at = "pending", None, None
        journal.save(task)
    journal.progress.status, journal.progress.error = "pending", None
    return True


def _follows_from_others(journal: Journal, task: Task) -> bool:
    return task.ended_by == "rule" and (task.skipped or journal.was_opened(task))


def _prepare_for_retry(journal: Journal, task: Task) -> None:
    assert task.outcome is not None
    if task.ended_by == "outage" and task.outcome.metadata.get("statusCode") in BAD_REQUEST:
        task.attempt += 1
    elif task.ended_by in ("itself", "rule"):
        task.retried_at = task.attempt
        if not journal.is_parent(task):
            task.recovery = task.failure = None
