"""Serves an agent with uvicorn, until Ctrl-C or SIGTERM."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress

import uvicorn

from taskwood.agent.facade import Agent
from taskwood.errors import ConfigurationError
from taskwood.server.app import create_app, needs_token, warm_up
from taskwood.server.guard import is_loopback

PATIENCE_SECONDS = 3  # for requests in flight, once the server is told to stop


def serve(
    agent: Agent,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    allowed_hosts: Iterable[str] = (),
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """`on_ready` is given the server's URL once it listens. Port 0 means any free one."""
    is_local = is_loopback(host)
    if not (is_local or agent.settings.api_token):
        raise needs_token(host or "this machine")
    app = create_app(agent, allowed_hosts=[*allowed_hosts, *([] if is_local else [host])])
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="on",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=PATIENCE_SECONDS,
    )
    # Whatever can fail does so here, with its own message and before any run is taken up.
    with _bound(host, port) as listener:
        warm_up(agent)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        server = _Server(config, lambda: on_ready and on_ready(url), app.state.stopping)
        with suppress(KeyboardInterrupt):
            server.run([listener])


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, announce: Callable[[], object], stopping: asyncio.Event
    ) -> None:
        super().__init__(config)
        self._announce, self._stopping = announce, stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._announce()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()  # the app's own shutdown comes only after its requests have ended
        await super().shutdown(sockets)


def _bound(host: str, port: int) -> socket.socket:
    # Without the protocol, asyncio leaves Nagle's algorithm on: 40 ms more for each reply.
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # on Windows it would share a busy port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, OverflowError, TypeError) as error:
        listener.close()
        raise ConfigurationError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    return listener
