import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.rig import BAD_INPUT, COMPLETED, DIRECT, http, plan, step, until
from taskwood import ConfigurationError
from taskwood.server import serve


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_it_stops_with_a_stream_and_a_request_open(rig, stop):
    rig.model.script["planner"] = plan(step("slow", "lookup", key="slow", seconds=600))
    process = rig.start("serve", "--port", "0", "--json")
    url = json.loads(until(process.logs[0].read_text))["url"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(http, "POST", f"{url}/api/mcp-orchestrator", {"task": "Look"})
        until(rig.keys)
        (run,) = json.loads(http("GET", f"{url}/api/runs")[1])["runs"]
        with DIRECT.open(f"{url}/api/runs/{run['runId']}/events"):
            process.send_signal(stop)
            outcome = rig.finish(process, 60).expect(COMPLETED)
    assert "ERROR" not in outcome.err  # uvicorn's word for a request that it had to cut off
    assert f"Run {run['runId']} goes on when it starts again" in waiting.result()[1]


def test_a_port_in_use_is_named(desk):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ConfigurationError, match=f"port {port}.*another --port"):
            serve(desk.agent, port=port)


@pytest.mark.slow
def test_a_bad_server_list_stops_the_start(rig):
    rig.write("mcp-servers.json", "{not json")
    assert "mcp-servers.json" in rig.cli("serve", "--port", "0").expect(BAD_INPUT).err
