"""Rules against doing a thing twice."""

from itertools import islice, takewhile

from taskwood.clock import local_time
from taskwood.gate.proposal import Confirm, Proposal, Reject, Reuse, Verdict
from taskwood.runs.entries import Call, Task
from taskwood.runs.state import RunState

FAILURES_IN_A_ROW = 3


def failed_twice(proposal: Proposal) -> Verdict:
    """Counted since the last change that succeeded, as that may have removed the cause."""
    run, lineage = proposal.run, proposal.lineage
    failures = [
        call
        for call in run.call_index.equal_to(proposal.call)
        if call.state == "failed" and call.task_id in lineage
        if _is_since_last_change(proposal, call) and _is_since_retry(proposal, call)
    ]
    if len(failures) < 2 or not proposal.by_model:
        return None
    return Reject("This call has failed twice with these arguments, so it was not made again.")


def met_again_on_retry(proposal: Proposal) -> Verdict:
    """A person's own program, run again by `retry`, passes over the changes that it has made."""
    call = proposal.call
    if proposal.by_model or call.program is None or proposal.tool.shell_argument:
        return None
    made = [twin for twin in _twins(proposal) if twin.worked and twin.task_id == call.task_id]
    met = proposal.run.call_index.equal_in_its_program(call)
    return Reuse(made[met]) if met < len(made) else None


def made_before(proposal: Proposal) -> Verdict:
    """A change equal to one that has succeeded, or may have."""
    twins = _twins(proposal)
    if not twins or _is_ordinary_work(proposal, twins[-1]):
        return None
    twin, run = twins[-1], proposal.run
    still_holds = twin is run.call_index.last_change and not proposal.tool.shell_argument
    if still_holds and (proposal.by_model or proposal.call.program is None):
        return Reuse(twin)
    phrase = run.phrases.made_before if twin.worked else run.phrases.maybe_made_before
    warning = phrase.format(time=local_time(twin.started_at).partition(" ")[2])
    return Confirm(warning, insists=True, is_about_a_repeat=True)


def called_before(proposal: Proposal) -> Verdict:
    """After an earlier attempt has used the tool, this may be the same action in other words."""
    call, index = proposal.call, proposal.run.call_index
    lineage = proposal.run.lineage(proposal.task)
    earlier = sum(_earlier_successes(proposal.run, task, call.tool) for task in lineage)
    if not proposal.by_model:
        earlier -= index.reuses(call)  # a program that has met them all again is on new ground
    if not call.changing or earlier <= 0 or _twins(proposal):
        return None
    return Confirm(proposal.run.phrases.called_before.format(tool=call.tool), insists=True)


def after_doubt(proposal: Proposal) -> Verdict:
    """A doubt that nobody will be asked about any more may be this action in other words."""
    call, run = proposal.call, proposal.run
    for each in run.call_index.unsettled.values():
        task = run.tasks[each.task_id]
        if each.tool == call.tool and (task.ended or task.attempt.number != each.attempt):
            return Confirm(run.phrases.after_doubt.format(tool=call.tool), insists=True)
    return None


def keeps_failing(proposal: Proposal) -> Verdict:
    """A tool may act and then report an error, and a model would go on varying its call."""
    call, index = proposal.call, proposal.run.call_index
    if not (call.changing and proposal.by_model):
        return None
    calls = (each for id in proposal.lineage for each in reversed(index.of_tool(id, call.tool)))
    recent = takewhile(lambda each: not each.worked and _is_since_retry(proposal, each), calls)
    if proposal.tool.is_local:  # edit, test, edit, test
        recent = takewhile(lambda each: _is_since_last_change(proposal, each), recent)
    failures = islice((each for each in recent if each.state == "failed"), FAILURES_IN_A_ROW)
    if len(list(failures)) < FAILURES_IN_A_ROW:
        return None
    return Confirm(proposal.run.phrases.keeps_failing.format(tool=call.tool), insists=True)


def _earlier_successes(run: RunState, task: Task, tool: str) -> int:
    """Of the task's earlier attempts, with those of the subtasks that worked for them."""
    if not task.attempt.number:
        return 0
    own = run.call_index.successes(task.id, tool)
    subtasks = filter(run.is_of_an_earlier_attempt, run.subtasks_of(task))
    workers = (each for subtask in subtasks for each in (subtask, *run.descendants(subtask)))
    theirs = sum(run.call_index.successes(each.id, tool).total() for each in workers)
    return own.total() - own[task.attempt.number] + theirs


def _twins(proposal: Proposal) -> list[Call]:
    """Equal changes that took effect, or may have, the latest last.

    Two tasks of the first plan may mean the same action twice, so each is compared with itself.
    Work that stands in for other work is compared with all the rest.
    """
    run, task = proposal.run, proposal.task
    has_stand_ins = bool(run.notes or run.recovered or run.spawned)
    has_own = run.call_index.of_tool(task.id, proposal.call.tool)
    if not (proposal.call.changing and (has_stand_ins or has_own)):
        return []
    stands_in = _stands_in(run, task)
    twins = (
        call
        for call in run.call_index.equal_to(proposal.call)
        if call.was_made and call.state != "failed" and not call.is_undone
        if stands_in or call.task_id == task.id or _stands_in(run, run.tasks[call.task_id])
    )
    return sorted(twins, key=lambda call: call.sequence)


def _stands_in(run: RunState, task: Task) -> bool:
    return bool(task.note) or any(
        each.id in run.recovered or run.subtasks_of(each) for each in run.lineage(task)
    )


def _is_ordinary_work(proposal: Proposal, twin: Call) -> bool:
    return proposal.tool.is_local and twin.worked and not proposal.is_from_before(twin)


def _is_since_last_change(proposal: Proposal, call: Call) -> bool:
    last = proposal.run.call_index.last_change
    return last is None or call.sequence >= last.sequence


def _is_since_retry(proposal: Proposal, call: Call) -> bool:
    return call.attempt >= proposal.run.tasks[call.task_id].attempt.retried_at
