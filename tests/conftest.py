import os
import signal
import sys

import pytest

from support.desk import Desk
from support.rig import OWN_SETTINGS, Rig
from support.stand_in import StandIn

SELF_CLOSING = {
    "openai._base_client": "AsyncHttpxClientWrapper",
    "anthropic._base_client": "AsyncHttpxClientWrapper",
    "langchain_openai.chat_models._client_utils": "_AsyncHttpxClientWrapper",
    "langchain_anthropic._client_utils": "_AsyncHttpxClientWrapper",
    "langsmith._base_client": "AsyncHttpxClientWrapper",
}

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
    """An SDK's client closes itself on whichever loop runs when it is collected. One left by an
    earlier test belongs to a closed loop, and would fail this test at random."""
    for module, wrapper in SELF_CLOSING.items():
        if module in sys.modules:
            getattr(sys.modules[module], wrapper).__del__ = lambda self: None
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
