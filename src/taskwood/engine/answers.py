"""Takes a person's answer to a question, from whichever front it comes."""

import logging
from dataclasses import replace
from typing import Any

from taskwood.engine.services import Services
from taskwood.errors import ValidationError
from taskwood.plans.arguments import fit_arguments, parse_arguments
from taskwood.runs.answers import CHOICES, addressed, meaning
from taskwood.runs.state import RunState

logger = logging.getLogger("taskwood")


async def store_answer(
    services: Services,
    state: RunState,
    text: str,
    *,
    question_id: str | None = None,
    args: Any = None,
    owner: str | None = None,
) -> bool:
    """False if the words do not answer the question, which then stays open."""
    question = addressed(state, question_id)
    if args is not None and question.kind != "approval":
        raise ValidationError(
            f"Question {question.id} is no approval: it has no arguments to edit."
        )
    answer = meaning(question, services.redact(text))
    if answer == "":
        raise ValidationError(f"The answer is empty. Question {question.id} asks: {question.text}")
    if answer is None:
        logger.warning("Question %s is still open: answer %s.", question.id, CHOICES[question.kind])
        return False
    answered = replace(question, state="answered", answer=answer)
    if args is not None and answer == "yes":
        toolbox = await services.toolbox(state.spec.workspace)
        schema = toolbox.get(question.tool or "").schema
        answered.edited_args = fit_arguments(parse_arguments(args), schema)
    await services.database.run(services.runs.answer, state.id, answered, owner)
    return True
