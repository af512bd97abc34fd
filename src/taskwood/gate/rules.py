"""Whether a call is made. Each rule is a pure function, and the first with a verdict decides."""

from taskwood.gate import approvals, provenance, repeats
from taskwood.gate.proposal import Proposal, Verdict

RULES = (
    repeats.failed_twice,
    repeats.met_again_on_retry,
    repeats.made_before,
    approvals.changed_since_approval,
    approvals.edited_before,
    approvals.refused_before,
    provenance.invented_value,
    repeats.called_before,
    repeats.after_doubt,
    repeats.keeps_failing,
    approvals.after_failure,
    # Those above insist. From here on, one answer may cover many calls.
    approvals.after_refusal,
    provenance.unknown_url,
    approvals.by_policy,
)


def decide(proposal: Proposal) -> Verdict:
    return next((verdict for rule in RULES if (verdict := rule(proposal))), None)
