"""What `read_skill` gives of a skill's folder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from taskwood.config.sources import FOUND_FILES
from taskwood.errors import NotFoundError, ValidationError, did_you_mean
from taskwood.formats.office.kinds import is_office_file
from taskwood.formats.office.reading import office_text
from taskwood.formats.text_files import decode, read_bytes
from taskwood.memory.skills.files import SKILL_FILE, Skill

MOST_LISTED = 200


class OutsideSkill(ValidationError):
    """A skill from a stranger could name any of the user's files."""


def read_in_skill(skill: Skill, name: str = SKILL_FILE) -> str:
    """One of its files, or the list of a subfolder. SKILL.md comes with the list of all."""
    folder = Path(os.path.realpath(skill.folder))
    given = folder / name.strip().replace("\\", "/")
    if given == folder or str(given).casefold() == str(folder / SKILL_FILE).casefold():
        parts = [f"Folder: {skill.folder}", _listing(folder, folder), skill.description]
        return "\n\n".join(filter(None, [*parts, skill.instructions]))
    path = Path(os.path.realpath(given))
    if not _belongs(path, folder):
        raise OutsideSkill(f"{name!r} is hidden, or outside the skill '{skill.name}'.")
    if path.is_dir():
        return _listing(path, folder)
    if not path.exists():
        hint = did_you_mean(name, islice(_files(folder, folder), MOST_LISTED))
        raise NotFoundError(
            f"The skill '{skill.name}' has no {name!r}.{hint or ' Leave out `path` for a list.'}"
        )
    data = read_bytes(path)
    if is_office_file(data, name):
        return office_text(data, name)
    return decode(data, str(path), guess=True)


def _listing(top: Path, folder: Path) -> str:
    names = list(islice(_files(top, folder), MOST_LISTED + 1))
    more = " (and more: name a subfolder to list it)" if names[MOST_LISTED:] else ""
    return f"Files: {', '.join(names[:MOST_LISTED])}{more}"


def _files(top: Path, folder: Path) -> Iterator[str]:
    for parent, subfolders, files in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(files)):
            if _belongs(Path(os.path.realpath(path)), folder):
                yield path.relative_to(folder).as_posix()


def _belongs(path: Path, folder: Path) -> bool:
    """Not a dot-file or a file of settings: those are where a skill's scripts keep their keys."""
    return path.is_relative_to(folder) and not any(
        part.startswith(".") or part.casefold() in FOUND_FILES
        for part in path.relative_to(folder).parts
    )
