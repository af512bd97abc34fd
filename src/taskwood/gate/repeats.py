"""Rules against doing a thing twice."""

from taskwood.gate.proposal import Confirm, Proposal, Reject, Reuse, Verdict


def already_done(proposal: Proposal) -> Verdict:
    """An equal change that succeeded in an earlier attempt, or with no other change since."""
    changes = [done for done in proposal.history if done.changing and done.was_made]
    for done in changes:
        is_equal = done.worked and done.equals(proposal.call)
        if is_equal and (proposal.is_from_before(done) or done is changes[-1]):
            return Reuse(done)
    return None


def failed_twice(proposal: Proposal) -> Verdict:
    failures = [
        done
        for done in proposal.history
        if done.state == "failed" and done.equals(proposal.call)
        if done.attempt >= proposal.run.tasks[done.task_id].attempt.retried_at
    ]
    if len(failures) < 2:
        return None
    return Reject("This call has failed twice with these arguments, so it was not made again.")


def called_before(proposal: Proposal) -> Verdict:
    """It may be the same action in other words."""
    call = proposal.call
    worked = (done for done in proposal.history if done.tool == call.tool and done.worked)
    if call.changing and any(proposal.is_from_before(d) or d.equals(call) for d in worked):
        return Confirm(proposal.run.phrases.called_before.format(tool=call.tool))
    return None
