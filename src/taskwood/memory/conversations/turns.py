"""What a conversation keeps of a run."""

import hashlib
from collections.abc import Iterator

from taskwood.runs.phrases import RUSSIAN, phrases_for
from taskwood.runs.state import RunState
from taskwood.store.conversations import Utterance
from taskwood.text import encodable, one_line

STOPPED = "Run {id} was stopped before its end. To go on: taskwood execute {id}"
STOPPED_IN_RUSSIAN = "Запуск {id} остановлен, не дойдя до конца. Продолжить: taskwood execute {id}"


def said_in(state: RunState, recent: list[Utterance]) -> Iterator[Utterance]:
    """All of the run so far. Each part has an origin, by which it is stored once."""
    is_bare = len(state.tasks) <= 1 and not state.calls and not state.questions
    if is_bare and state.progress.status == "failed":
        return
    request = state.spec.request
    own = [(each.origin or "").startswith(f"{state.id} ") for each in recent]
    # If other turns have come in between, a reader needs telling what this one answers.
    lead = f'(On "{one_line(request, 80)}") ' if any(own) and not own[-1] else ""
    yield Utterance("user", request, f"{state.id} request")
    for question in state.questions.values():
        if question.kind == "input" and question.state == "answered" and question.answer:
            yield Utterance("assistant", lead + question.text, f"{state.id} {question.id}")
            yield Utterance("user", question.answer, f"{state.id} {question.id} answer")
    if answer := _last_word(state):
        digest = hashlib.sha256(encodable(answer).encode()).hexdigest()[:8]  # a retry ends anew
        yield Utterance("assistant", lead + answer, f"{state.id} end {digest}")


def _last_word(state: RunState) -> str:
    progress = state.progress
    if progress.ended:
        return state.result(state.root) or progress.error or progress.status
    if progress.status == "waiting":
        return ""
    is_russian = phrases_for(state.spec.request) is RUSSIAN
    return (STOPPED_IN_RUSSIAN if is_russian else STOPPED).format(id=state.id)
