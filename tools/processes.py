"""Child processes that see no keys and leave nothing behind."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Self, cast

Sink = Callable[[bytes], None]

_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|XDG_\w+_(HOME|DIRS?)"
    r"|VIRTUAL_ENV|JAVA_HOME|(HTTPS?|ALL|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|(LOCAL)?APPDATA|COMSPEC|HOMEDRIVE|HOMEPATH|PATHEXT|SYSTEM(DRIVE|ROOT)|TE?MP"
    r"|USERNAME|USERPROFILE",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r":[^/]*@")
DRAIN_SECONDS = 1


def safe_environment() -> dict[str, str]:
    """A list of what may pass, since no list could name every key."""
    return {
        name: value
        for name, value in os.environ.items()
        if _INHERITED.fullmatch(name) and not _URL_LOGIN.search(value)
    }


class Child(asyncio.SubprocessProtocol):
    """A process in a group of its own. When it exits, the rest of the group is killed.

    `asyncio.subprocess.Process` would wait for whoever inherited the pipes instead.
    """

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        *,
        cwd: Path | str | None,
        env: Mapping[str, str],
        stdout: Sink,
        stderr: Sink,
        takes_input: bool = False,
    ) -> Self:
        _, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: cls(stdout, stderr),
            *command,
            cwd=cwd,
            env=env,
            stdin=PIPE if takes_input else DEVNULL,
            start_new_session=True,
        )
        return child

    def write(self, data: bytes) -> None:
        cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0)).write(data)

    async def wait(self) -> int:
        """The exit code, once the output has been delivered."""
        await self._exited.wait()
        await _within(DRAIN_SECONDS, self._drained)  # one that left the group may hold a pipe
        return self._transport.get_returncode() or 0

    async def stop(self, patience: float = 0) -> None:
        """Close its input, then ask it to end, then kill it, with `patience` between the steps."""
        try:
            if patience and not self._exited.is_set():
                if stdin := self._transport.get_pipe_transport(0):
                    stdin.close()
                if not await _within(patience, self._exited):
                    self._end_group(force=False)
                    await _within(patience, self._exited)
        finally:
            if not self._exited.is_set():
                self._end_group(force=True)
            try:
                await self.wait()
            finally:
                self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self._end_group(force=True)
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    def _end_group(self, *, force: bool) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._transport.kill()
            else:
                os.killpg(self._transport.get_pid(), signal.SIGKILL if force else signal.SIGTERM)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
