"""Reading how the executor says that its task ended."""

from dataclasses import replace
from typing import Any

from taskwood.models.replies import find_json, folded
from taskwood.runs.entries import Outcome, TaskStatus
from taskwood.text import as_json

STATUSES: dict[str, TaskStatus] = {
    "completed": "completed",
    "needuserinput": "needUserInput",
    "researchfailed": "researchFailed",
    "toolerror": "toolError",
    "failed": "failed",
}
NEAR_COMPLETED = ("complete", "done", "ok", "success", "succeeded")
NEAR_FAILED = ("error", "fail", "failure")
MAIN_FIELDS = {"result", "error", "userquestion", "question"}
FIELDS = MAIN_FIELDS | {"status", "skipped", "workflowsteps", "researchquery", "metadata"}


def read_claim(text: str) -> Outcome | None:
    """None if the reply says nothing. A question to the user is the outcome's `result`."""
    found = find_json(text, ["status"])
    fields = {folded(key): value for key, value in found.items()} if isinstance(found, dict) else {}
    status = _status(fields)
    if status is None:
        return Outcome("completed", result=text.strip()) if text.strip() else None
    result = _text(fields.get("result", fields.get("message")))
    error = _text(fields.get("error") or fields.get("reason"))
    if status == "needUserInput":
        question = _text(fields.get("userquestion") or fields.get("question")) or result
        return Outcome(status, result=question) if question else None
    steps, metadata = fields.get("workflowsteps"), fields.get("metadata")
    claim = Outcome(
        status,
        workflow_steps=[_text(step) for step in steps] if isinstance(steps, list) else [],
        metadata=metadata if isinstance(metadata, dict) else {},
    )
    if status == "completed":
        return replace(claim, result=result, skipped=fields.get("skipped") in (True, "true"))
    query = _text(fields.get("researchquery")) or None
    return replace(
        claim, error=error or result or "The model gave no reason.", research_query=query
    )


def _status(fields: dict[str, Any]) -> TaskStatus | None:
    """None for JSON that the reply only quotes, such as an order with a status of its own."""
    word, keys = folded(str(fields.get("status"))), fields.keys()
    if not (keys & MAIN_FIELDS or keys <= FIELDS | {"message", "reason"}):
        return None
    if word in STATUSES:
        return STATUSES[word]
    if fields.get("userquestion"):
        return "needUserInput"
    if word in NEAR_FAILED or (fields.get("error") and not fields.get("result")):
        return "failed"
    return "completed" if word in NEAR_COMPLETED and "result" in keys else None


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else as_json(value)
