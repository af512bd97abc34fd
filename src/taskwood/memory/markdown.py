"""Markdown files whose text goes into prompts."""

import os
import re
from pathlib import Path

from taskwood.errors import ValidationError
from taskwood.formats.text_files import decode, read_bytes

_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\x1a\u200b\ufeff]")
_FENCE = re.compile(r"(`{3,}|~{3,}) *(markdown|md|yaml|yml|text|txt|) *", re.IGNORECASE)


class StrayLink(ValidationError):
    """In a clone, a link could carry any of the user's files, such as .env, to the model."""


def find_file(folder: Path, name: str) -> Path | None:
    """In any letter case; of several, the one that is spelt as asked."""
    if os.path.lexists(folder / name):
        return folder / name
    return min((p for p in folder.glob("*") if p.name.casefold() == name.casefold()), default=None)


def check_inside(path: Path, workspace: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(workspace)):
        raise StrayLink(f"{path} leads out of the workspace by a link. Copy the file in.")


def read_markdown(path: Path, limit: int) -> str:
    """In any encoding and with any line ends, less what pasting leaves behind."""
    if Path(os.path.realpath(path)).suffix.lower() != ".md":
        raise StrayLink(f"{path} is a link to a file that is not Markdown. Copy the text in.")
    text = decode(read_bytes(path, limit=limit), str(path), guess=True)
    return _unfenced(re.sub(r"\r+\n|\r", "\n", _UNSEEN.sub("", text)).replace("\xa0", " "))


def _unfenced(text: str) -> str:
    """A file that was copied from a chat may still be inside its code fence."""
    first, _, rest = text.strip().partition("\n")
    opening = _FENCE.fullmatch(first)
    if opening is None:
        return text
    fence, is_yaml = f"\n{opening[1]}", opening[2].lower() in ("yaml", "yml")
    # Around the whole file, it may hold other fences. Around front matter, it ends at the first.
    inside, closing, after = rest.partition(fence) if is_yaml else rest.rpartition(fence)
    return inside + after.lstrip("`~") if closing else rest
