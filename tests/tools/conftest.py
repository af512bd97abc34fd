import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from taskwood.config.settings import Settings
from taskwood.tools.base import Caller
from taskwood.tools.toolbox import Toolbox


class Box(Toolbox):
    async def use(self, tool, /, **args):
        return await self.call(self.get(tool), args, Caller("run"))

    async def policy_of(self, tool, /, **args):
        return await self.policy(self.get(tool), args or None)


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir(exist_ok=True)
    return tmp_path / "work"


@pytest.fixture
async def open_box(tmp_path, work):
    """Starts a toolbox with the given tools, servers and settings, and closes it afterwards."""
    boxes = []

    async def open_box(*tools, servers=None, start=True, **settings):
        if servers:
            settings["mcp_config"] = tmp_path / "servers.json"
            settings["mcp_config"].write_text(json.dumps({"mcpServers": servers}))
        box = Box(Settings(**{"home": tmp_path / "home", "workspace": work} | settings), tools)
        boxes.append(box)
        if start:
            await box.start()
        return box

    yield open_box
    for box in boxes:
        await box.close()


@pytest.fixture
async def box(open_box):
    return await open_box(start=False)


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        pages = self.server.pages
        page = pages.get(self.path) or pages.get(self.path.partition("?")[0], (404, {}, b""))
        status, headers, data = page.pop(0) if isinstance(page, list) else page
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    """A server on loopback. `pages` maps a path to (status, headers, body), or a list of them."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    server.pages, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
