import os
import signal

import pytest

from support.desk import Desk
from support.rig import OWN_SETTINGS, Rig
from support.stand_in import StandIn

# Started in the background, the tests would pass an ignored SIGINT on to what they interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings or store."""
    for name in list(os.environ):
        if name.startswith((*OWN_SETTINGS, "BRAVE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TASKWOOD_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def stand_in():
    server = StandIn()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.close()


@pytest.fixture
def desk(stand_in):
    desk = Desk(stand_in)
    yield desk
    desk.restart()
