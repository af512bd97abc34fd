"""Whether a call is made. Each rule is a pure function, and the first with a verdict decides."""

from taskwood.gate import approvals, repeats
from taskwood.gate.proposal import Proposal, Verdict

RULES = (
    repeats.already_done,
    repeats.failed_twice,
    approvals.edited_before,
    repeats.called_before,
    approvals.after_failure,
    approvals.by_policy,
)


def decide(proposal: Proposal) -> Verdict:
    return next((verdict for rule in RULES if (verdict := rule(proposal))), None)
