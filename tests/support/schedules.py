"""A clock for schedules that a test sets, and a server that keeps the notices it is sent."""

import json
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from taskwood.agent.schedules import scheduler


class Clock:
    def __init__(self, monkeypatch):
        self.set("2026-03-02T08:30Z")  # a Monday
        monkeypatch.setattr(scheduler, "now", lambda: self.now)

    def set(self, text):
        self.now = datetime.fromisoformat(text)


class _Keeper(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *args):
        pass


@contextmanager
def open_inbox():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Keeper) as server:
        server.notices, server.status = [], 200
        server.url = f"json://127.0.0.1:{server.server_port}/SECRET-PATH"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
