"""The forms that a resume may take."""

from typing import Any

from taskwood.errors import ValidationError
from taskwood.nodes.run.decisions import as_answer, decisions_in
from taskwood.nodes.run.redelivery import refuse_second_delivery
from taskwood.nodes.run.state import RunGraphState
from taskwood.runs.answers import NO
from taskwood.runs.record import Json

CONTROLS = ("tell", "step")


def read_step(reply: Any) -> Json:
    """Before a task, anything but a refusal goes on."""
    if decisions := decisions_in(reply):
        reply = as_answer(decisions[0], {"id": "next_task", "kind": "approval", "tool": None})
    fields = _fields(reply)
    if fields.get("reason"):
        return {"tell": fields["reason"]}
    if str(fields.get("text")).strip().casefold() in NO:
        raise ValidationError(
            'The next task was not started. Resume with "yes", or steer with {"tell": "..."}.'
        )
    return fields


def read_reply(reply: Any, state: RunGraphState) -> tuple[dict[str, Json], Json]:
    """Each answer by its question's id, and what else the reply asks for."""
    fields = _fields(reply)
    controls = {key: fields[key] for key in CONTROLS if key in fields}
    fields = {key: value for key, value in fields.items() if key not in CONTROLS}
    asked, decisions = state["questions"], decisions_in(reply)
    if decisions is None and "text" not in fields:
        return {str(id): _fields(each) for id, each in fields.items()}, controls
    if decisions is None and "id" in fields:
        ids = fields["id"] if isinstance(fields["id"], list) else [fields["id"]]
        return dict.fromkeys(map(str, ids), fields), controls

    refuse_second_delivery(reply, state)
    if decisions is not None:
        # Agent Inbox shows the first question alone, and sends a list of one.
        if len(decisions) not in (len(asked), 1 if isinstance(reply, list) else len(asked)):
            raise ValidationError(f"Send one decision for each of the {len(asked)} actions.")
        pairs = zip(decisions, asked, strict=False)
        return {each["id"]: as_answer(decision, each) for decision, each in pairs}, controls
    if fields.get("all") is True:  # those that were shown: others may have opened since
        asked = [each for each in asked if each["kind"] == "approval" and not each.get("insists")]
        if not asked:
            raise ValidationError("`all` answers none of these questions. Name each by its id.")
    elif len(asked) > 1:
        named = ", ".join(question["id"] for question in asked)
        raise ValidationError(f"Several questions are open ({named}). Resume with {{id: answer}}.")
    return {question["id"]: fields for question in asked}, controls


def _fields(given: Any) -> Json:
    return given if isinstance(given, dict) else {"text": given}
