"""Rules by which the user is asked before a call."""

from taskwood.gate.proposal import Confirm, Proposal, Verdict


def changed_since_approval(proposal: Proposal) -> Verdict:
    return Confirm(proposal.run.phrases.has_changed, insists=True) if proposal.is_stale else None


def edited_before(proposal: Proposal) -> Verdict:
    """Other arguments than the user gave may undo their edit."""
    call = proposal.call
    if not call.changing or (call.program and not proposal.by_model):
        return None
    for edited in proposal.run.call_index.edited:
        is_related = edited.tool == call.tool and edited.task_id in proposal.lineage
        is_next_in_its_loop = (
            call.program is not None
            and edited.program == call.program
            and edited.request != call.request
        )
        if is_related and edited.args != call.args and not is_next_in_its_loop:
            return Confirm(proposal.run.phrases.edited_before.format(tool=call.tool), insists=True)
    return None


def refused_before(proposal: Proposal) -> Verdict:
    """A later plan or program may not know of the refusal."""
    call, run = proposal.call, proposal.run
    if any((each.tool, each.args) == (call.tool, call.args) for each in run.refusals.values()):
        return Confirm(run.phrases.refused_before, insists=True)
    return None


def after_failure(proposal: Proposal) -> Verdict:
    """A list in written order may no longer make sense once one of its items was not done."""
    if proposal.call.changing and proposal.task.cautious:
        return Confirm(proposal.run.phrases.after_failure, insists=True)
    return None


def after_refusal(proposal: Proposal) -> Verdict:
    """The plan that follows a refusal is seen, whatever was allowed before it."""
    run, call, note = proposal.run, proposal.call, proposal.task.note
    if not (call.changing and note and run.notes[note].refusal):
        return None
    always = run.always.get((call.tool, call.server))
    is_allowed_since = always is not None and run.tasks[always.task_id].note == note
    return None if is_allowed_since else Confirm(run.phrases.after_refusal)


def by_policy(proposal: Proposal) -> Verdict:
    is_allowed = proposal.policy == "allow" and (proposal.is_trusted or not proposal.call.changing)
    return None if is_allowed or proposal.is_approved_in_advance else Confirm()
