"""The run graph's `human`: one interrupt for all open questions, once nothing else can move."""

from typing import Any

from langgraph.types import interrupt

from taskwood.engine.answers import Answer, store_answer
from taskwood.engine.services import Services
from taskwood.errors import ValidationError
from taskwood.nodes.run.state import RunGraphState
from taskwood.runs.answers import CHOICES
from taskwood.runs.record import Json


async def await_answers(state: RunGraphState, services: Services) -> RunGraphState:
    """The interrupt comes first: on resume a node runs from its top."""
    complaint = {"error": state["complaint"]} if state.get("complaint") else {}
    reply = interrupt({"questions": state["questions"], **complaint})
    try:
        answers = _by_question(reply, state["questions"])
    except ValidationError as error:
        return {"complaint": str(error)}
    complaints = [await _store(services, state["run_id"], *each) for each in answers.items()]
    return {"complaint": " ".join(filter(None, complaints)) or None}


async def _store(services: Services, run_id: str, question_id: str, answer: Any) -> str | None:
    """What is wrong with the answer, if it was not taken."""
    fields = answer if isinstance(answer, dict) else {"text": answer}
    text = "" if fields.get("text") is None else str(fields["text"])
    run = await services.database.run(services.runs.read, run_id)
    try:
        if await store_answer(services, run, Answer(text, question_id, fields.get("args"))):
            return None
    except ValidationError as error:
        return str(error)
    choices = CHOICES[run.questions[question_id].kind]
    return f"Question {question_id} is still open: answer {choices}."


def _by_question(reply: Any, asked: list[Json]) -> dict[str, Any]:
    if isinstance(reply, dict) and "text" not in reply:
        return reply
    if len(asked) > 1:
        ids = ", ".join(question["id"] for question in asked)
        raise ValidationError(f"Several questions are open ({ids}). Resume with {{id: answer}}.")
    return {asked[0]["id"]: reply}
