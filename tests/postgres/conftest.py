from contextlib import ExitStack, closing

import pytest

from support.desk import Desk
from support.postgres import Postgres
from support.rig import new_database
from taskwood.store.opening import open_postgres


@pytest.fixture(scope="session")
def _server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(_server):
    """A server of the tests' own, which they may stop."""
    _server.start()
    return _server


@pytest.fixture
def url(postgres):
    return new_database(postgres.url)


@pytest.fixture
def connect(url):
    """Each call stands for one more process."""
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(open_postgres(url)))


@pytest.fixture
def machine(url, stand_in, tmp_path):
    """Makes a desk with a home and a workspace of its own, on the shared database."""
    desks = []

    def make():
        folder = tmp_path / f"machine{len(desks)}"
        folder.mkdir()
        desks.append(Desk(stand_in, database_url=url, home=folder / "home", workspace=folder))
        return desks[-1]

    yield make
    for desk in desks:
        desk.restart()
