import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

from support.rig import until
from taskwood.server import create_app


class Api(httpx.Client):
    def start(self, *items, **more):
        """Gives the new run's path."""
        reply = self.post("/api/runs", json={"plan": list(items), **more})
        assert reply.status_code == 202, reply.text
        return f"/api/runs/{reply.json()['runId']}"

    def when(self, run, condition):
        return until(lambda: condition(record := self.get(run).json()) and record)

    def when_it_is(self, run, status):
        return self.when(run, lambda record: record["status"] == status)


@contextmanager
def running(app):
    config = uvicorn.Config(app, port=0, log_level="critical", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        until(lambda: server.started)
        port = server.servers[0].sockets[0].getsockname()[1]
        with Api(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serving(desk):
    """Serves the desk's agent on loopback, with these settings."""
    with ExitStack() as servers:

        def serve(allowed_hosts=(), **settings):
            servers.close()
            desk.restart(**settings)
            app = create_app(desk.agent, allowed_hosts=allowed_hosts)
            return servers.enter_context(running(app))

        yield serve


@pytest.fixture
def api(serving):
    return serving()
