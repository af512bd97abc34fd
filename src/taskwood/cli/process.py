"""The command as a process: the signals that stop it, and output that may have nowhere to go."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TextIO

OUTPUT_LOST = 2


class Terminated(KeyboardInterrupt):
    """Stops a run as Ctrl-C does, and ends a chat too."""


def stop_on_signals() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    signal.signal(signal.SIGTERM, _terminate)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _hang_up)


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _hang_up(*_: object) -> None:
    # The shell and the kernel each send one, and the second must not break off the tidying up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.raise_signal(signal.SIGTERM)  # which the HTTP server handles in its own way


def discard_typed_keys() -> None:
    """What was typed before a question was drawn is no answer to it."""
    import termios

    try:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    except termios.error:
        raise Terminated from None  # the terminal is gone


@contextmanager
def forgiving_output() -> Iterator[None]:
    """Printing never raises. A result that was lost, other than to `head`, is told at the end."""
    out = _Outlet(sys.stdout)
    sys.stdout, sys.stderr = _as_text(out), _as_text(_Outlet(sys.stderr))
    try:
        yield
    finally:
        sys.stdout.flush()
        if out.error and out.error.errno not in (errno.EPIPE, errno.EIO):
            print(f"Error: the output could not be written: {out.error.strerror}.", file=sys.stderr)
            sys.exit(OUTPUT_LOST)


class _Outlet(io.FileIO):
    error: OSError | None = None

    def __init__(self, stream: TextIO | None) -> None:
        descriptor = stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY)
        super().__init__(descriptor, "w", closefd=False)

    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            self.error = error
            return len(data)


def _as_text(outlet: _Outlet) -> TextIO:
    """In UTF-8, since any script must get through, whatever the locale."""
    buffer = io.BufferedWriter(outlet)
    return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
