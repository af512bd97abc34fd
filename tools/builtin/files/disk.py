"""Steps on the disk that a crash or a rival cannot leave half made."""

import hashlib
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from taskwood.errors import ValidationError
from taskwood.tools.builtin.files.names import missing

MAX_FILE = 50_000_000
LOCK_PATIENCE_SECONDS = 10
_CHANGING = threading.Lock()  # which also keeps a run's backups in the order of its changes


def read(path: Path, name: str) -> bytes:
    if check_file(path, name).st_size > MAX_FILE:
        raise ValidationError(f"'{name}' is over {MAX_FILE:,} bytes. Split it, or use exec.")
    return path.read_bytes()


def check_file(path: Path, name: str) -> os.stat_result:
    if not path.exists():
        raise missing(path, name)
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValidationError(f"'{name}' is not a file. For a folder, use list_dir.")
    return status


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def digest_at(path: Path) -> str | None:
    """None if nothing is there. What is too large to read is known by its size and time."""
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE:
        return digest(path.read_bytes())
    return f"{status.st_size}@{status.st_mtime_ns}"


def missing_folders(path: Path) -> list[Path]:
    """Those above `path`, innermost first."""
    return list(takewhile(lambda folder: not folder.exists(), path.parents))


def make_folders(path: Path, root: Path) -> None:
    """Those between `root` and `path`, and never `root` itself."""
    for folder in reversed(path.relative_to(root).parents[:-1]):
        (root / folder).mkdir(exist_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other Taskwood processes from a file. One that is yet to be made needs no lock."""
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with _CHANGING, _try_lock(path) as is_ours:
            if is_ours:
                yield
                return
        time.sleep(0.01)
    raise ValidationError(f"Another program keeps '{path.name}' locked. Close it, then try again.")


@contextmanager
def _try_lock(path: Path) -> Iterator[bool]:
    # The file's own lock: a lock file would litter the folder, or bind only one home's processes.
    if sys.platform == "win32" or not path.is_file():
        yield True
        return
    import fcntl

    with path.open("rb") as file:
        is_ours = True
        with suppress(OSError):  # some network drives have no locks
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_ours = False
        # Its last holder may have put another file in its place.
        yield is_ours and path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())
