import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_url

from taskwood.models.local.weights import find_weights


class Hub(ThreadingHTTPServer):
    """Serves one repository, acme/tiny, the way the Hugging Face Hub does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {}
        self.downloads = 0
        self.cut_at = None  # a download ends at this byte, as if the file did


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if (content := self.file()) is None:
            return self.reply(404, b"")
        return self.reply(200, b"", len(content), ETag=hashlib.sha256(content).hexdigest())

    def do_GET(self):
        hub = self.server
        if self.path.startswith("/api/models/acme/tiny/tree/main"):
            files = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in hub.files]
            return self.reply(200, json.dumps(files).encode())
        if (content := self.file()) is None:
            return self.reply(404, b"")
        hub.downloads += 1
        return self.reply(200, content[: hub.cut_at])

    def file(self):
        return self.server.files.get(self.path.removeprefix("/acme/tiny/resolve/main/"))

    def reply(self, status, body, length=None, **headers):
        self.send_response(status)
        headers |= {"Content-Length": length or len(body), "X-Repo-Commit": "0" * 40}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(monkeypatch):
    server = Hub()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
    monkeypatch.setattr(
        "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE",
        url + "/{repo_id}/resolve/{revision}/{filename}",
    )
    assert hf_hub_url("acme/tiny", "file").startswith(url), "the tests would reach the real Hub"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def trial_weights(tmp_path_factory):
    """The real trial model, downloaded once for all tests, in HOME/models."""
    return find_weights(None, tmp_path_factory.mktemp("home") / "models", threading.Event())
