"""What a conversation keeps of a run."""

import hashlib
from collections import Counter
from collections.abc import Iterator

from taskwood.runs.account import actions_of
from taskwood.runs.phrases import RUSSIAN, phrases_for
from taskwood.runs.state import RunState
from taskwood.store.tables.conversations import Utterance
from taskwood.text import clip, encodable, one_line

LONGEST_ACCOUNT = 3000  # characters
_WEIGHTIEST_FIRST = ("inDoubt", "done", "failed", "refused", "notMade")
# In English and in Russian.
_STOPPED = (
    "Run {id} was stopped before its end. To go on: taskwood execute {id}",
    "Запуск {id} остановлен, не дойдя до конца. Продолжить: taskwood execute {id}",
)
_WAITS = ("Run {id} waits for your answer.", "Запуск {id} ждёт вашего ответа.")


def said_in(state: RunState, recent: list[Utterance], *, is_left: bool) -> Iterator[Utterance]:
    """All of the run so far. Each part has an origin, by which it is stored once.

    A run `is_left` if the conversation goes on without its end, and so needs to know how it stands.
    """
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
    if (state.progress.ended or is_left) and (answer := _last_word(state)):
        account = _account(state)
        said = encodable(answer + account).encode()
        digest = hashlib.sha256(said).hexdigest()[:8]  # a retry ends anew
        yield Utterance("assistant", lead + answer, f"{state.id} end {digest}", account)


def _last_word(state: RunState) -> str:
    progress = state.progress
    if progress.ended:
        return state.result(state.root) or progress.error or progress.status
    is_waiting = progress.status == "waiting"
    if is_waiting and not any(call.changing and call.was_made for call in state.calls.values()):
        return ""
    english, russian = _WAITS if is_waiting else _STOPPED
    return (russian if phrases_for(state.spec.request) is RUSSIAN else english).format(id=state.id)


def _account(state: RunState) -> str:
    """The counts come first, so that they hold for a list that is cut short."""
    actions = sorted(actions_of(state), key=lambda action: _WEIGHTIEST_FIRST.index(action.state))
    if not actions:
        phrases = phrases_for(state.spec.request)
        return phrases.no_changes if state.calls else phrases.no_tools
    counts = Counter(action.state for action in actions)
    lines = [
        f"The run's changes: {', '.join(f'{count} {name}' for name, count in counts.items())}.",
        *(f"- {action.state}: {action}" for action in actions),
    ]
    return clip("\n".join(lines), LONGEST_ACCOUNT)
