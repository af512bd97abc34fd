"""Rules by which the user is asked before a call."""

from taskwood.gate.proposal import Confirm, Proposal, Verdict


def edited_before(proposal: Proposal) -> Verdict:
    """Other arguments than the user gave may undo their edit."""
    call = proposal.call
    edited = (done for done in proposal.history if done.tool == call.tool and done.edited)
    if call.changing and any(done.args != call.args for done in edited):
        return Confirm(proposal.run.phrases.edited_before.format(tool=call.tool))
    return None


def after_failure(proposal: Proposal) -> Verdict:
    """A to-do list may no longer make sense once one of its items was not done."""
    if proposal.call.changing and proposal.task.cautious:
        return Confirm(proposal.run.phrases.after_failure)
    return None


def by_policy(proposal: Proposal) -> Verdict:
    is_allowed = proposal.policy == "allow" and (proposal.is_trusted or not proposal.call.changing)
    return None if is_allowed or proposal.run.progress.yes else Confirm()
