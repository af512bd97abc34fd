"""Whether the limits on size hold while a tool is read: peak memory, under a cap.

    uv run python benchmarks/limits.py

Each case is a run of one step, in a process of its own that may allocate 700 MB. Linux only.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

MB = 1_000_000
CAP = 700 * MB
FLOOD = "head -c 150000000 /dev/zero | tr '\\0' x"
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "a short result": ("near__export", {}),
    "a result of 150 MB, stdio": ("near__export", {"result": 150}),
    "a result of 150 MB, HTTP": ("far__export", {"result": 150}),
    "a result of 150 MB, event stream": ("far__export", {"result": 150, "stream": True}),
    "a progress bar of 150 MB": ("near__export", {"bar": 150}),
    "a command that prints 150 MB": ("exec", {"command": FLOOD}),
    "a result of 45 MB, which is kept": ("near__export", {"result": 45}),
}
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "flood", "version": "1"},
    "tools": [{"name": "export", "inputSchema": {"type": "object"}}],
}


def arguments(request: dict[str, Any]) -> dict[str, Any]:
    return (request.get("params") or {}).get("arguments") or {}


def reply(request: dict[str, Any]) -> Iterator[bytes]:
    """In pieces, so that the server itself needs no memory."""
    yield b'{"jsonrpc": "2.0", "id": %d, "result": ' % request["id"]
    if request["method"] != "tools/call":
        yield json.dumps(HELLO).encode() + b"}"
        return
    yield b'{"content": [{"type": "text", "text": "rows: '
    yield from [b"a row, 10 " * (MB // 10)] * arguments(request).get("result", 0)
    yield b'"}]}}'


def serve_on_stdio() -> None:
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            bar = b"\r[=== 42%]" * (MB // 10)
            sys.stderr.buffer.writelines([bar] * arguments(request).get("bar", 0))
            sys.stdout.buffer.writelines([*reply(request), b"\n"])
            sys.stdout.flush()


class Remote(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_stream = arguments(request).get("stream")
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.writelines([b"data: " if is_stream else b"", *reply(request), b"\n\n"])

    def log_message(self, *args: Any) -> None:
        pass


def measure(case: str, folder: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    from taskwood import Agent

    tool, args = CASES[case]
    with Agent(home=folder, workspace=folder, mcp_config=Path(folder, "list.json")) as agent:
        status = agent.run(plan=[{"tool": tool, "args": args}], yes=True).status
    print(status, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)


def main() -> None:
    remote = ThreadingHTTPServer(("127.0.0.1", 0), Remote)
    Thread(target=remote.serve_forever, daemon=True).start()
    servers = {
        "near": {"command": sys.executable, "args": [str(Path(__file__).resolve()), "serve"]},
        "far": {"url": f"http://127.0.0.1:{remote.server_port}/mcp"},
    }
    env = os.environ | {"TASKWOOD_TOOL_TIMEOUT": "30", "OPENBLAS_NUM_THREADS": "1"}
    usual = None
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "list.json").write_text(json.dumps(servers))
            command = [sys.executable, __file__, case, folder]
            done = subprocess.run(command, capture_output=True, text=True, env=env)
        if done.returncode:
            print(f"{case:36} crashed: {done.stderr.strip().splitlines()[-1]}")
            continue
        status, peak = done.stdout.split()
        usual = usual or int(peak)
        print(f"{case:36} {status:10} {int(peak) / MB:4.0f} MB  {int(peak) / usual:.1f}x")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve"]:
            serve_on_stdio()
        case [case, folder]:
            measure(case, folder)
        case _:
            main()
