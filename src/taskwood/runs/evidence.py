"""What the tools returned outranks what the model claims."""

from dataclasses import replace

from taskwood.runs.entries import Call, Outcome
from taskwood.text import as_json, clip

ERROR_LIMIT = 2_000


def judge(claim: Outcome, calls: list[Call]) -> Outcome:
    """The executor's claim, overruled or filled in by the record of the task's calls."""
    if claim.status == "completed":
        if culprit := unmended_failure(calls):
            failure = failure_of(culprit, calls)
            return replace(failure, status="failed") if culprit.state == "unknown" else failure
        has_acted = any(call.changing and call.worked for call in calls)
        return replace(claim, skipped=claim.skipped and not has_acted)
    failed = [call for call in calls if call.failed]
    if claim.status == "toolError" and failed:
        return replace(claim, metadata=claim.metadata | _what_was_tried(failed[-1], calls))
    if claim.status == "researchFailed" and not claim.research_query:
        queries = [_query(call) for call in calls if call.is_research]
        return replace(claim, research_query=queries[-1] if queries else None)
    return claim


def unmended_failure(calls: list[Call]) -> Call | None:
    """A failed change after which its tool never succeeded, a made-up tool after which none did,
    or any failure if nothing worked."""
    succeeded_later: set[str] = set()
    for call in reversed(calls):
        if call.worked and call.was_made:  # a stored result mends nothing
            succeeded_later.add(call.tool)
        elif call.state == "unknown" and not succeeded_later:
            return call
        elif call.failed and call.changing and call.tool not in succeeded_later:
            return _as_made(call, calls)
    failed = [call for call in calls if call.failed]
    return _as_made(failed[-1], calls) if failed and not any(c.worked for c in calls) else None


def failure_of(culprit: Call, calls: list[Call]) -> Outcome:
    error = f"{culprit.tool}: {clip(culprit.result, ERROR_LIMIT)}"
    metadata = _what_was_tried(culprit, calls)
    if culprit.is_research:
        query = _query(culprit)
        return Outcome("researchFailed", error=error, research_query=query, metadata=metadata)
    return Outcome("toolError", error=error, metadata=metadata)


def describe_call(call: Call) -> str:
    return f"{call.tool}({clip(as_json(call.args), 300)})"


def _as_made(culprit: Call, calls: list[Call]) -> Call:
    """The tool's own error says more than our refusal to make the same call once more."""
    twins = [call for call in calls if call.state == "failed" and call.equals(culprit)]
    return twins[-1] if twins else culprit


def _what_was_tried(culprit: Call, calls: list[Call]) -> dict[str, object]:
    tried = [describe_call(call) for call in calls if call.was_made or call is culprit]
    return {"toolUsed": culprit.tool, "attemptedActions": tried}


def _query(call: Call) -> str:
    return str(call.args.get("query") or as_json(call.args))
