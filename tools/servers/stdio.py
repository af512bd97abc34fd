"""A server's process, as a source and a sink of JSON-RPC messages.

The SDK's own transport leaves a server's children running, hangs on half of a surrogate pair,
and cannot start the server until the SDK has been imported.
"""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from taskwood.config.servers.reading import Server
from taskwood.errors import ConfigurationError
from taskwood.tools.base import ConnectionLost
from taskwood.tools.processes import Child, safe_environment
from taskwood.tools.servers.log import Lines, Log

PATIENCE = 1  # seconds for a server to exit, once its input is closed and again once it is told to


class Pipe:
    def __init__(self, child: Child, lines: asyncio.Queue[bytes | int], log: Log) -> None:
        self._child, self._lines, self._log = child, lines, log

    def send(self, message: dict[str, Any]) -> None:
        self._child.write(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> dict[str, Any]:
        """The next message, or `ConnectionLost` once the process has exited."""
        while isinstance(line := await self._lines.get(), bytes):
            try:
                message = json.loads(line.decode("utf-8-sig", errors="replace"), strict=False)
            except ValueError:
                message = None
            if isinstance(message, dict) and "jsonrpc" in message:
                return message
            self._log.add(line)  # a banner, or a stray print
        raise ConnectionLost(f"it exited with code {line}")


@asynccontextmanager
async def open_pipe(server: Server, log: Log) -> AsyncIterator[Pipe]:
    env = safe_environment() | dict(server.env)
    command = server.command or ""
    # Finds npx.cmd on Windows.
    program = await asyncio.to_thread(shutil.which, command, path=env.get("PATH")) or command
    lines: asyncio.Queue[bytes | int] = asyncio.Queue()
    out, err = Lines(lines.put_nowait), Lines(log.add)
    try:
        child = await Child.start(
            [program, *server.args],
            cwd=server.cwd,
            env=env,
            stdout=out.add,
            stderr=err.add,
            takes_input=True,
        )
    except OSError as error:
        raise ConfigurationError(
            f"'{error.filename or command}': {error.strerror}. Is it installed?"
        ) from error

    async def report_exit() -> None:
        code = await child.wait()
        out.flush()
        err.flush()
        lines.put_nowait(code)

    reporting = asyncio.create_task(report_exit())
    try:
        yield Pipe(child, lines, log)
    finally:
        await child.stop(PATIENCE)
        await reporting
        await log.flush()
