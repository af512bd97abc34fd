"""Markdown files whose text goes into prompts."""

import os
import re
from pathlib import Path

from taskwood.errors import ValidationError
from taskwood.formats.text_files import decode, read_bytes

_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\x1a\u200b\ufeff]")


class StrayLink(ValidationError):
    """In a clone, a link could carry any of the user's files, such as .env, to the model."""


def check_inside(path: Path, workspace: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(workspace)):
        raise StrayLink(f"{path} leads out of the workspace by a link. Copy the file in.")


def read_markdown(path: Path, limit: int) -> str:
    """In any encoding and with any line ends, less what pasting leaves behind unseen."""
    if Path(os.path.realpath(path)).suffix.lower() != ".md":
        raise StrayLink(f"{path} is a link to a file that is not Markdown. Copy the text in.")
    text = decode(read_bytes(path, limit=limit), str(path), guess=True)
    return re.sub(r"\r+\n|\r", "\n", _UNSEEN.sub("", text)).replace("\xa0", " ")
