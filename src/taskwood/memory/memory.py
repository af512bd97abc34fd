"""All that outlasts a run. A failure here never fails one."""

import asyncio
import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from taskwood.config.settings import Settings
from taskwood.memory.briefing import about_facts, about_skills
from taskwood.memory.conversations.conversations import Conversations
from taskwood.memory.conversations.history import as_text
from taskwood.memory.facts.facts import Facts
from taskwood.memory.facts.storage import FactStorage
from taskwood.memory.skills.skills import Skills
from taskwood.models.gateway import Models
from taskwood.runs.state import RunState
from taskwood.store.conversations import Utterance
from taskwood.store.database import Database
from taskwood.text import encodable, one_line

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

logger = logging.getLogger("taskwood")

LONGEST_IN_BACKGROUND = 4000  # characters of one message


class Memory:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        models: Models,
        *,
        store: "BaseStore | None" = None,
        embeddings: Any = None,
    ) -> None:
        self.facts = Facts(settings, FactStorage(database, store), embeddings)
        self.skills = Skills(settings, models)
        self.conversations = Conversations(database, models, self.facts)

    async def recalled(self, request: str) -> str:
        """The facts that bear on a request, as text for a prompt."""
        with _forgiven("No facts were recalled"):
            return about_facts(await self.facts.recall(request))
        return ""

    async def briefing(self, request: str) -> str:
        """Recalled facts and skills, for the planner."""
        parts = [await self.recalled(request)]
        with _forgiven("The skills were not read"):
            parts.append(await asyncio.to_thread(about_skills, self.skills, request))
        return "\n\n".join(filter(None, parts))

    async def background(self, conversation: str) -> str:
        """The summary and the recent turns, for the planner and the executor."""
        summary, messages = await self.conversations.shown(conversation)
        parts = [summary and f"Earlier: {summary}", as_text(messages, LONGEST_IN_BACKGROUND)]
        return "\n\n".join(filter(None, parts))

    async def note_run(self, state: RunState) -> None:
        """Adds to the run's conversation whatever of the run it does not have yet."""
        name = state.spec.conversation
        came_to_nothing = len(state.tasks) <= 1 and not state.calls and not state.questions
        if name is None or (came_to_nothing and state.progress.status != "completed"):
            return
        with _forgiven(f"The conversation '{name}' was not brought up to date"):
            recent = (await self.conversations.window(name)).messages
            own = [(each.origin or "").startswith(f"{state.id} ") for each in recent]
            was_overtaken = any(own) and not own[-1]
            await self.conversations.add(name, list(_said_in(state, was_overtaken)))


def _said_in(state: RunState, was_overtaken: bool) -> Iterator[Utterance]:
    request = state.spec.request
    # Other turns have come in between, so a reader needs telling what this one answers.
    lead = f'(On "{one_line(request, 80)}") ' if was_overtaken else ""
    yield Utterance("user", request, f"{state.id} request")
    for question in state.questions.values():
        if question.kind == "input" and question.state == "answered" and question.answer:
            yield Utterance("assistant", lead + question.text, f"{state.id} {question.id}")
            yield Utterance("user", question.answer, f"{state.id} {question.id} answer")
    if state.progress.ended:
        answer = state.result(state.root) or state.progress.error or state.progress.status
        digest = hashlib.sha256(encodable(answer).encode()).hexdigest()[:8]  # a retry ends anew
        yield Utterance("assistant", lead + answer, f"{state.id} end {digest}")


@contextmanager
def _forgiven(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.warning("%s: %s", consequence, error)
