"""All three transports, against a server on the official SDK."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.rig import free_port, listening
from support.waiting import eventually
from taskwood.tools.base import ConnectionLost, InDoubt
from taskwood.tools.signatures import signatures

pytestmark = pytest.mark.anyio

SCRIPT = str(Path(__file__).with_name("sdk_server.py"))
HEADERS = {"X-Team": "blue", "Authorization": "Bearer a-long-token-123"}


class Served:
    """Taskwood starts a stdio server; this starts the others."""

    def __init__(self, transport):
        self.transport, self.port, self.process = transport, free_port(), None
        url = f"http://127.0.0.1:{self.port}/{'sse' if transport == 'sse' else 'mcp'}"
        self.entry = {"type": transport, "url": url, "headers": HEADERS}
        if transport == "stdio":
            self.entry = {"command": sys.executable, "args": [SCRIPT, transport]}

    async def start(self):
        self.stop()
        if self.transport != "stdio":
            command = [sys.executable, SCRIPT, self.transport, str(self.port)]
            self.process = subprocess.Popen(command)
            await eventually(lambda: listening(self.port))

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture(params=["stdio", "streamable-http", "sse"])
async def served(request):
    served = Served(request.param)
    await served.start()
    yield served
    served.stop()


async def test_a_session_from_start_to_crash(open_box, served):
    box = await open_box(servers={"sdk": served.entry})
    assert box.problems == {}
    assert (await box.policy_of("people"), await box.policy_of("act")) == ("allow", "confirm")

    line = "people() -> list[{name, email}]: List the people."
    assert signatures([box.get("people")]) == line
    people = (await box.use("people")).text
    assert "Анна" in people and json.loads(people)[0]["email"] == "anna@example.test"

    results = await asyncio.gather(*(box.use("act", note=None) for _ in range(10)))
    (first,) = {result.text for result in results}
    assert first.endswith(" None")

    media = await box.use("media")
    assert media.images == ("data:image/png;base64,AAAA",)
    assert media.text.splitlines() == [
        "Привет",
        "[image]",
        "[audio: 3 bytes of audio/wav, not shown]",
        "[link: file:///b.txt] b",
        "A note",
        "[file:///a.pdf: 3 bytes of application/pdf, not shown]",
    ]

    assert box.instructions == {"sdk": "Sums are in kopecks."}
    menu, rooms = json.loads((await box.use("list_resources")).text)
    assert (menu["server"], rooms["uriTemplate"]) == ("sdk", "notes://rooms/{name}")
    assert (await box.use("read_resource", uri=menu["uri"])).text == "Борщ"
    assert (await box.use("read_resource", uri="notes://rooms/Oak")).text == "Oak is free"
    assert (await box.use("read_resource", uri="notes://nothing")).is_error

    failure = await box.use("fail")
    assert failure.is_error and "no such room" in failure.text

    if served.process:
        assert (await box.use("header", name="x-team")).text == "blue"
        assert "a-long-token" not in (await box.use("header", name="authorization")).text

    with pytest.raises(ConnectionLost, match="'sdk'"):
        await box.use("crash")
    await served.start()
    again = await box.use("act", note=None)
    assert not again.is_error and again.text != first

    if served.process:
        served.stop()
        unsent = await box.use("act")
        assert unsent.is_error and "was not made" in unsent.text


@pytest.mark.slow
async def test_progress_extends_a_call_and_a_timeout_cancels_it(open_box, served):
    box = await open_box(servers={"sdk": served.entry}, tool_timeout=2)
    before = await box.use("act")
    assert (await box.use("export", steps=15)).text == "exported"
    with pytest.raises(InDoubt) as raised:
        await box.use("act", seconds=60, note="slow")
    assert not isinstance(raised.value, ConnectionLost)
    assert await box.use("act") == before
    assert (await box.use("cancelled")).text == "slow"


@pytest.mark.slow
@pytest.mark.parametrize("served", ["streamable-http", "sse"], indirect=True)
async def test_a_restart_between_calls_leaves_no_action_in_doubt(open_box, served):
    box = await open_box(servers={"sdk": served.entry})
    await served.start()
    assert (await box.use("act")).text == f"{served.process.pid} unset"
    await served.start()
    assert "Анна" in (await box.use("people")).text


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_a_refusal_is_reported_without_the_address(open_box, site, kind):
    path = "/s/a-private-part-of-it/mcp"
    site.pages[path] = (401, {}, f"Cannot serve {path}".encode())
    entry = {"type": kind, "url": f"{site.url}{path}?key=private"}
    box = await open_box(servers={"far": entry})
    assert "401 Unauthorized" in box.problems["far"] and "private" not in box.problems["far"]
