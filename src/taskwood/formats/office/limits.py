"""How large a document may be, and what is said of one that cannot be read."""

from taskwood.errors import ValidationError

MAX_UNPACKED = 200_000_000
MAX_MARKUP = 30_000_000  # of Word and PowerPoint, whose XML is held as a tree
MAX_CELLS = 5_000_000  # between a sheet's corners
MAX_TEXT = 20_000_000  # characters
MAX_MEMORY = 1_000_000_000
MAX_SECONDS = 60


def too_heavy(name: str) -> ValidationError:
    return ValidationError(
        f"'{name}' is too large once unpacked, or is damaged: reading it takes over "
        f"{MAX_MEMORY // 10**6:,} MB of memory or {MAX_SECONDS} s. Split it, or save it again."
    )


def locked(name: str) -> ValidationError:
    return ValidationError(f"'{name}' is locked with a password. Save a copy without one.")


def damaged(name: str, kind: str) -> ValidationError:
    return ValidationError(
        f"'{name}' is a damaged or cut-off {kind} file. Get it again, or open it and save a copy."
    )
