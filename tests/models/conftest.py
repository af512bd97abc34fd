import json

import pytest

from support.stand_in import Handler, StandIn
from taskwood.config.settings import Settings
from taskwood.models import faults
from taskwood.models.gateway import Models


class Wiretap(Handler):
    """Keeps connections open and notes their headers. A reply given as bytes is sent as it is."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.respond(200, json.dumps(self.server.script.get(self.path, {})), {})

    def do_POST(self):
        self.server.headers.append(self.headers)
        self.server.ports.append(self.client_address[1])
        if not self.server.raw:
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(self.server.raw.pop(0))
        self.close_connection = True
        return None


@pytest.fixture(scope="session")
def wiretapped():
    server = StandIn()
    server.RequestHandlerClass = Wiretap
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def stand_in(wiretapped):
    """One server for all these tests, since stopping one takes half a second."""
    server = wiretapped
    server.script, server.calls, server.headers, server.ports, server.raw = {}, [], [], [], []
    server.turns.clear()
    return server


@pytest.fixture
def settings(tmp_path):
    return lambda **values: Settings(home=tmp_path, workspace=tmp_path, **values)


@pytest.fixture
async def connect(settings, stand_in, monkeypatch):
    """Makes a gateway to the stand-in, with short pauses between tries."""
    monkeypatch.setattr(faults, "FIRST_PAUSE", 0.001)
    opened = []

    def connect(chat_model=None, **values):
        usual = {
            "model": "stand-in",
            "openai_base_url": f"{stand_in.url}/v1",
            "openai_api_key": "the-openai-key",
        }
        opened.append(Models(settings(**usual | values), chat_model))
        return opened[-1]

    yield connect
    for models in opened:
        await models.close()
