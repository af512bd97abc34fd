"""Finding a name as a person types it, however the disk spells it."""

import os
import re
import unicodedata
from pathlib import Path

from taskwood.errors import NotFoundError, did_you_mean

_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")


def as_typed(text: str) -> str:
    """macOS splits "й" in two, and puts a narrow space before the "AM" of a screenshot."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", unicodedata.normalize("NFC", text))


def spellings(path: Path) -> list[Path]:
    """The entries of its folder that the last part may mean. An exact match stands alone."""
    typed = as_typed(path.name)
    has_one_spelling = path.name.isascii() and " " not in typed
    if has_one_spelling or os.path.lexists(path):
        return [path]
    return [path.parent / name for name in _beside(path) if as_typed(name) == typed] or [path]


def missing(path: Path, name: str) -> NotFoundError:
    """A run's evidence knows this finding by its first words."""
    return NotFoundError(f"There is no file '{name}'.{did_you_mean(path.name, _beside(path))}")


def _beside(path: Path) -> list[str]:
    try:
        return sorted(os.listdir(path.parent))  # noqa: PTH208  several times quicker
    except OSError:
        return []
