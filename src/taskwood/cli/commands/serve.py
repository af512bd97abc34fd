"""`taskwood serve`."""

import json
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from taskwood.cli.session import Session
from taskwood.errors import ConfigurationError


def serve(
    session: Session,
    host: Annotated[
        str, Option("--host", help="Any address but loopback needs TASKWOOD_API_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("--port", min=0, max=65535, help="0 takes a free one.")] = 8080,
    allow_host: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A name by which clients reach the server."),
    ] = None,
) -> None:
    """Serve the web page and the HTTP API."""
    if not all(map(find_spec, ("fastapi", "sse_starlette", "uvicorn"))):
        raise ConfigurationError(
            "The server is not installed. Install Taskwood with its `server` extra: "
            "pip install '.[server]' in its folder."
        )
    from taskwood import server

    def announce(url: str) -> None:
        if session.as_json:
            print(json.dumps({"url": url}), flush=True)
        session.note(f"Taskwood is at {url}  (Ctrl-C stops it)", "")

    server.serve(
        session.agent, host=host, port=port, allowed_hosts=allow_host or (), on_ready=announce
    )
    session.note("Stopped. Runs that were in flight go on at the next start.")
