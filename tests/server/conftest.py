import os
import shutil
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

from support.rig import until
from taskwood.server import create_app

CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "Put chromium on PATH, or name a Chromium or Chrome in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens the page. A script's error, or a request to another site, fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    contexts, faults = [], []

    def open_page(api, place="", **options):
        contexts.append(browser.new_context(**{"locale": "en-US"} | options))
        page, home = contexts[-1].new_page(), str(api.base_url)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.goto(f"{home}/#{place.removeprefix('/api')}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
