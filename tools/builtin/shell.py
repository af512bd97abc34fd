"""`exec`. It is not a sandbox: an approved command can do whatever the user can."""

from collections.abc import Callable
from typing import Any

from taskwood.config.settings import Settings
from taskwood.tools.base import Caller, Tool, ToolResult
from taskwood.tools.builtin.transcripts import Transcript
from taskwood.tools.processes import Child, safe_environment
from taskwood.tools.schemas import text_parameters

MAX_OUTPUT = 1_000_000  # bytes kept of each stream
MARGIN = 10_000  # bytes on each side of a gap, which are dropped only after keys were hidden
_END = MAX_OUTPUT // 2 + MARGIN


class _Output:
    """The start and the end of a stream."""

    def __init__(self, transcript: Transcript, redact: Callable[[str], str]) -> None:
        self._transcript, self._redact = transcript, redact
        self._kept = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._transcript.add(data)
        self._size += len(data)
        self._kept += data
        del self._kept[_END:-_END]

    def text(self) -> str:
        data = self._kept
        if self._size > len(data):
            start, end = self._clean(data[:_END]), self._clean(data[-_END:])
            gap = f"\n[{self._size - MAX_OUTPUT} bytes left out]\n".encode()
            data = start[:-MARGIN] + gap + end[MARGIN:]
        return data.decode(errors="replace").rstrip("\n")  # as in $(...)

    def _clean(self, data: bytearray) -> bytearray:
        return bytearray(self._redact(data.decode(errors="replace")).encode())


def shell_tool(settings: Settings, redact: Callable[[str], str]) -> Tool:
    async def call(args: dict[str, Any], caller: Caller) -> ToolResult:
        transcript = Transcript(settings.home, caller, redact)
        await transcript.discard()  # that of an earlier try
        out, err = _Output(transcript, redact), _Output(transcript, redact)
        child = await Child.start(
            ["/bin/sh", "-c", args["command"]],
            cwd=settings.workspace,
            env=safe_environment(),
            stdout=out.add,
            stderr=err.add,
        )
        try:
            code = await child.wait()
        finally:
            await child.stop()
            await transcript.flush()
        await transcript.discard()
        ending = f"Exit code {code}." if code > 0 else f"Killed by signal {-code}."
        parts = [ending if code else "", out.text(), err.text() and f"[stderr]\n{err.text()}"]
        return ToolResult("\n".join(filter(None, parts)), is_error=code != 0)

    description = "Run a /bin/sh command in the workspace."
    return Tool(
        "exec",
        description,
        text_parameters("command"),
        call,
        is_local=True,
        shell_argument="command",
        output_so_far=lambda caller: Transcript(settings.home, caller, redact).read(),
    )
