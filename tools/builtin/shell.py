"""`exec`. It is not a sandbox: an approved command can do whatever the user can."""

from collections.abc import Callable
from typing import Any

from taskwood.config.settings import Settings
from taskwood.tools.base import Caller, Tool, ToolResult
from taskwood.tools.builtin.transcripts import Transcript
from taskwood.tools.processes import Child, safe_environment
from taskwood.tools.schemas import text_parameters

MAX_OUTPUT = 1_000_000  # bytes kept of each stream


class _Output:
    """The start and the end of a stream."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._transcript.add(data)
        self._kept += data
        if (excess := len(self._kept) - MAX_OUTPUT) > 0:
            del self._kept[MAX_OUTPUT // 2 : MAX_OUTPUT // 2 + excess]
            self._dropped += excess

    def text(self) -> str:
        data = self._kept
        if self._dropped:
            gap = f"\n[{self._dropped} bytes left out]\n".encode()
            data = data[: MAX_OUTPUT // 2] + gap + data[MAX_OUTPUT // 2 :]
        return data.decode(errors="replace").rstrip("\n")  # as in $(...)


def shell_tool(settings: Settings, redact: Callable[[str], str]) -> Tool:
    async def call(args: dict[str, Any], caller: Caller) -> ToolResult:
        transcript = Transcript(settings.home, caller, redact)
        await transcript.discard()  # that of an earlier try
        out, err = _Output(transcript), _Output(transcript)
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
