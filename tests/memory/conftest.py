from contextlib import ExitStack

import pytest

from support.schedules import Clock, open_inbox
from taskwood import Agent
from taskwood.config.settings import Settings
from taskwood.memory.memory import Memory
from taskwood.models.gateway import Models
from taskwood.store.opening import open_database


@pytest.fixture
def settings(tmp_path, request):
    """They name a model only for a test that asks for the stand-in."""
    (tmp_path / "work").mkdir()
    has_model = "stand_in" in request.fixturenames
    return Settings(
        home=tmp_path / "home",
        workspace=tmp_path / "work",
        model="stand-in",
        openai_base_url=f"{request.getfixturevalue('stand_in').url}/v1" if has_model else None,
        embeddings="none",
    )


@pytest.fixture
async def open_memory(settings):
    """Each call opens the store anew, as another process would."""
    opened = []

    def opener(*, store=None, embeddings=None, changes=None):
        own = settings.model_copy(update=changes or {})
        opened.append((open_database(own), Models(own)))
        return Memory(own, *opened[-1], store=store, embeddings=embeddings)

    yield opener
    for database, models in opened:
        await models.close()
        database.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def open_agent(settings):
    """Agents on one store, each as another process would have it."""
    with ExitStack() as agents:
        given = settings.model_dump(exclude_unset=True)
        yield lambda **more: agents.enter_context(Agent(**given | more))


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def inbox():
    with open_inbox() as server:
        yield server
