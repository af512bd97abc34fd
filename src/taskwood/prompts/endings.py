"""Reading how the executor says that its task ended."""

import re
import textwrap
from dataclasses import replace
from typing import Any

from taskwood.errors import ValidationError
from taskwood.models.replies import find_json, folded, is_program, spans, without_thoughts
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
FIELDS |= {"message", "reason", "details"}
EMPTY = "held no call, no result and no question"

_STATUS_KEY = re.compile(r"""[{,]\s*["'“”«]?status["'“”»]?\s*:""", re.IGNORECASE)
_OPENS_WITH_STATUS = re.compile(r"""\{\s*["'“”«]?status\b""", re.IGNORECASE)


class NoEnding(ValidationError):
    """The reply is no result. The message follows the words "The reply"."""


def program_in(text: str) -> str | None:
    """The source, if the reply is one fenced block of Python and nothing else."""
    text = without_thoughts(text)
    return (
        textwrap.dedent(text.partition("\n")[2].removesuffix("```")).strip()
        if is_program(text)
        else None
    )


def read_claim(text: str) -> Outcome:
    """A question to the user is the outcome's `result`."""
    found = find_json(text, ["status"])
    if not isinstance(found, dict) and _holds_a_broken_ending(text):
        raise NoEnding("was meant as an ending, but is not valid JSON")
    fields = {folded(key): value for key, value in found.items()} if isinstance(found, dict) else {}
    if not _sets_out_to_end(fields, text):
        if not text.strip():
            raise NoEnding(EMPTY)
        return Outcome("completed", result=text.strip())
    status = _status(fields)
    result = _text(fields.get("result", fields.get("message")))
    if status == "needUserInput":
        if question := _text(fields.get("userquestion") or fields.get("question")) or result:
            return Outcome(status, result=question)
        raise NoEnding(EMPTY)
    steps, metadata = fields.get("workflowsteps"), fields.get("metadata")
    claim = Outcome(
        status,
        workflow_steps=[_text(step) for step in steps] if isinstance(steps, list) else [],
        metadata=metadata if isinstance(metadata, dict) else {},
    )
    if status == "completed":
        return replace(claim, result=result, skipped=fields.get("skipped") in (True, "true"))
    error = _text(fields.get("error") or fields.get("reason") or fields.get("details")) or result
    query = _text(fields.get("researchquery")) or None
    return replace(claim, error=error or "The model gave no reason.", research_query=query)


def _holds_a_broken_ending(text: str) -> bool:
    broken = (text[span.start : span.end] for span in spans(text) if span.value is None)
    is_bare = _OPENS_WITH_STATUS.match(text.strip().removeprefix("```json").strip())
    return bool(is_bare) or any(map(_STATUS_KEY.search, broken))


def _sets_out_to_end(fields: dict[str, Any], text: str) -> bool:
    """False for data with a status of its own, such as an order, and for JSON that prose quotes."""
    if not fields:
        return False
    word, keys = folded(str(fields["status"])), fields.keys()
    is_known, is_first = word in STATUSES or word in NEAR_FAILED, next(iter(keys)) == "status"
    if keys == {"status"} and not is_known:
        return text.strip().endswith(("}", "```"))
    if keys & MAIN_FIELDS:
        return is_known or is_first or keys <= FIELDS or bool(fields.get("error"))
    return keys <= FIELDS or (is_first and is_known and word != "completed")


def _status(fields: dict[str, Any]) -> TaskStatus:
    word = folded(str(fields["status"]))
    if word in STATUSES:
        return STATUSES[word]
    if fields.get("userquestion"):
        return "needUserInput"
    if word in NEAR_FAILED or (fields.get("error") and not fields.get("result")):
        return "failed"
    if word in NEAR_COMPLETED and "result" in fields:
        return "completed"
    raise NoEnding(f"has the unknown status {as_json(fields['status'])[:80]}")


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else as_json(value)
