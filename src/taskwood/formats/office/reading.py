"""The text of a document, from a process of its own.

A small file can make a parser take all memory, hang or abort, and PDFium is not thread-safe.
"""

import atexit
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec

from taskwood.errors import ConfigurationError, ValidationError
from taskwood.formats.office.kinds import Kind, kind_of
from taskwood.formats.office.limits import too_heavy

IDLE_SECONDS = 2


def office_text(data: bytes, name: str) -> str:
    kind = kind_of(data, name)
    if not find_spec(kind.library):
        raise ConfigurationError(
            f"To read '{name}', install Taskwood with its `documents` extra: "
            "pip install '.[documents]' in its folder."
        )
    return _WORKER.read(kind, data, name)


class _Worker:
    """Started at need, and kept for a moment, since documents come in batches."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None

    def read(self, kind: Kind, data: bytes, name: str) -> str:
        with self._lock:
            if self._idle:
                self._idle.cancel()
            if self._process and self._process.poll() is not None:
                self._end()
            process = self._process = self._process or _start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((kind, data, name), process.stdin)
                process.stdin.flush()
                reply: str | ValidationError = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._end()
                raise too_heavy(name) from None
            finally:
                self._idle = threading.Timer(IDLE_SECONDS, self._stop)
                self._idle.daemon = True
                self._idle.start()
        if isinstance(reply, ValidationError):
            raise reply
        return reply

    def kill(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def _stop(self) -> None:
        with self._lock:
            self._end()

    def _end(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # which closes its pipes
                self._process.kill()
            self._process = None


def _start() -> subprocess.Popen[bytes]:
    # -P, or a json.py in the current folder would be run.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


_WORKER = _Worker()
atexit.register(_WORKER.kill)
