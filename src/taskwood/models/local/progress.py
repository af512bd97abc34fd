"""Progress of long work on standard error: a bar in a terminal, a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

_WORTH_SHOWING_BYTES = 10_000_000
_SECONDS_BETWEEN_LINES = 5


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of bytes done so far."""
    if total < _WORTH_SHOWING_BYTES:
        yield lambda done: None
    elif console := _terminal():
        label_column = TextColumn("{task.description}", markup=False)
        columns = label_column, BarColumn(), DownloadColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        yield _lines(label, total)


def _terminal() -> Console | None:
    console: Console | None
    if hasattr(sys.stderr, "rich_proxied_file"):
        # A live display owns the screen, and a bar can join it only on the same console. Rich has
        # no public way to that console; should this one go, we fall back to lines.
        console = getattr(sys.stderr, "_FileProxy__console", None)
    else:
        console = Console(stderr=True)
    return console if console and console.is_interactive else None


def _lines(label: str, total: int) -> Callable[[int], None]:
    due = 0.0

    def report(done: int) -> None:
        nonlocal due
        if done == total or time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            say(f"{label}: {done * 100 // total}% of {total / 1e6:,.0f} MB")

    return report
