"""How tasks and runs end, and how `retry` opens them again."""

from dataclasses import replace

from taskwood.core.joining import join, with_all_that_went_wrong
from taskwood.core.plan import ROOT
from taskwood.core.run import Outcome, RunStatus, Task, now
from taskwood.nodes.job import log_step
from taskwood.store.journal import Journal


def end_task(journal: Journal, task: Task, outcome: Outcome) -> None:
    if task.id == ROOT:
        outcome = with_all_that_went_wrong(journal, outcome)
    task.status, task.outcome, task.completed_at = outcome.status, outcome, now()
    journal.save(task)
    for question in journal.open_questions(task):
        journal.save(replace(question, state="withdrawn"))
    log_step(journal, task, "ended", status=task.status, skipped=task.skipped, error=task.error)


def conclude(journal: Journal, *, work_is_left: bool = False) -> None:
    """Give the run the status in which its driver leaves it."""
    progress, root = journal.progress, journal.root
    asking = [task for task in journal.tasks.values() if task.status == "needUserInput"]
    status: RunStatus = "pending"
    if root.status in ("completed", "cancelled"):
        status = root.status
    elif root.ended:
        status = "failed"
    elif asking and not work_is_left and all(map(journal.open_questions, asking)):
        status = "waiting"
    progress.status = status
    if root.ended:
        progress.error = progress.error or (root.error and root.error.removeprefix("- "))
    for task in journal.tasks.values():
        if task.status == "in_progress":
            task.status = "pending"
            journal.save(task)


def cancel(journal: Journal) -> None:
    """End every task that has not ended. A change that was in flight stays in doubt."""
    if not journal.root.ended:
        reason = journal.phrases.cancelled
        stop = Outcome("cancelled", error=reason, interrupted=True)
        for task in reversed(journal.tasks.values()):  # children before their parents
            if not task.ended:
                done = join(journal, task).result if journal.is_parent(task) else None
                end_task(journal, task, replace(stop, result=done, skipped=not task.started_at))
        journal.progress.error, journal.progress.can_go_on = reason, False
    conclude(journal)


def reopen(journal: Journal) -> bool:
    """Make pending again what failed or was cut short, and what was not run because of it.

    False if there is no such task: what the user refused stays refused.
    """
    undone = [
        task
        for task in journal.tasks.values()
        if task.outcome and task.status != "completed" and not task.outcome.refused
    ]
    if not any(_is_worth_another_try(journal, task) for task in undone):
        return False
    for task in undone:
        assert task.outcome is not None
        if not task.outcome.interrupted:
            task.retried_at = task.attempt
            if not journal.is_parent(task):
                task.recovery = task.failure = None
        task.status, task.outcome, task.completed_at = "pending", None, None
        journal.save(task)
    progress = journal.progress
    progress.status, progress.error, progress.can_go_on = "pending", None, False
    return True


def _is_worth_another_try(journal: Journal, task: Task) -> bool:
    assert task.outcome is not None
    follows_from_others = task.skipped or journal.was_opened(task)
    return task.outcome.interrupted or not follows_from_others
