"""What a server prints besides the protocol."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MAX_SIZE = 1_000_000
TAIL_LINES, TAIL_LENGTH = 5, 600


class Lines:
    """Gathers a stream's chunks into lines."""

    def __init__(self, deliver: Callable[[bytes], None]) -> None:
        self._deliver = deliver
        self._partial = bytearray()

    def add(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._partial += end
            self.flush()
        self._partial += rest

    def flush(self) -> None:
        line, self._partial = bytes(self._partial), bytearray()
        if line.strip():
            self._deliver(line)


class Log:
    """Goes through this process, not straight to the file, so that keys can be taken out."""

    def __init__(self, path: Path, redact: Callable[[str], str]) -> None:
        self.path = path
        self._redact = redact
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._unsaved: deque[str] = deque(maxlen=10_000)
        self._saving: asyncio.Task[None] | None = None

    def add(self, line: bytes) -> None:
        text = self._redact(line.decode(errors="replace")).rstrip()
        self._tail.append(text.strip())
        self._unsaved.append(f"{text}\n")
        if not self._saving or self._saving.done():
            self._saving = asyncio.create_task(self._save())

    def last_words(self) -> str:
        """A sentence to append to a message, or nothing if the server printed nothing."""
        tail = " | ".join(self._tail)[-TAIL_LENGTH:]
        return f" It printed: {tail} (more in {self.path})." if tail else ""

    async def flush(self) -> None:
        if self._saving:
            await self._saving

    async def _save(self) -> None:
        while self._unsaved:
            text = "".join(self._unsaved)
            self._unsaved.clear()
            await asyncio.to_thread(self._append, text)

    def _append(self, text: str) -> None:
        with suppress(OSError):  # a log is no reason to lose a server
            self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:
                if file.tell() > MAX_SIZE:
                    file.truncate(0)
                file.write(text)
