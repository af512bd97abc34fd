"""The end of what a running command has printed, kept on disk in case it never reports back."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from taskwood.tools.base import Caller

SHOWN = 4_000  # characters
_HELD = 20_000  # bytes; far more is redacted than is shown, so that a cut leaves no half of a key
KEPT_DAYS = 30


class Transcript:
    def __init__(self, home: Path, caller: Caller, redact: Callable[[str], str]) -> None:
        name = sha256(f"{caller.run_id}/{caller.call_id}".encode()).hexdigest()[:32]
        self._path = _folder(home) / f"{name}.txt"
        self._redact = redact
        self._end = bytearray()
        self._is_saved = True
        self._saving: asyncio.Task[None] | None = None

    def add(self, data: bytes) -> None:
        self._end += data
        del self._end[:-_HELD]
        self._is_saved = False
        if not self._saving or self._saving.done():
            self._saving = asyncio.create_task(self._save())

    def read(self) -> str:
        try:
            return self._path.read_bytes().decode(errors="replace")
        except OSError:
            return ""

    async def flush(self) -> None:
        if self._saving:
            await self._saving

    async def discard(self) -> None:
        await self.flush()
        with suppress(OSError):
            await asyncio.to_thread(self._path.unlink)

    async def _save(self) -> None:
        while not self._is_saved:
            self._is_saved = True
            await asyncio.to_thread(self._write, bytes(self._end))

    def _write(self, end: bytes) -> None:
        text = self._redact(end.decode(errors="replace")).rstrip()
        draft = self._path.with_suffix(".new")
        with suppress(OSError):  # no reason to lose the command
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            draft.write_bytes((text if len(text) <= SHOWN else f"…{text[1 - SHOWN :]}").encode())
            draft.replace(self._path)


def delete_old_transcripts(home: Path) -> None:
    """Those of commands in doubt. The others went when their commands ended."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for path in _folder(home).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()


def _folder(home: Path) -> Path:
    return home / "output"
