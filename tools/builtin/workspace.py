"""Where the file tools may go. Everything here touches the disk."""

import os
import re
from pathlib import Path

from taskwood.core.settings import Settings
from taskwood.tools.base import Denied

_SETTINGS_FILES = ("taskwood.toml", "mcp-servers.json", ".env")
# Windows ignores trailing dots and spaces, and reads NAME:STREAM as part of NAME.
_SETTINGS_NAME = re.compile(
    r"(taskwood\.toml|mcp-servers\.json|\.env(\.(?!(example|sample|template)$).+)?)[. ]*(:.*)?"
)


class Workspace:
    """A view for one call: links may have changed by the next."""

    def __init__(self, settings: Settings) -> None:
        self.root = _real(settings.workspace)
        folders = {self.root, Path.cwd()}
        files = [folder / name for folder in folders for name in _SETTINGS_FILES]
        own = [settings.home, *files, *filter(None, [settings.mcp_config])]
        # A path names one that is yet to be made; an inode, one reached by another name.
        self._own_paths = {str(_real(path)).casefold() for path in own}
        self._own_inodes = set(filter(None, map(_inode, own)))

    def locate(self, name: str) -> Path:
        """The real path of `name`, or `Denied`."""
        given = self.root / os.path.expanduser(name)  # noqa: PTH111  Path's raises on "~lock"
        path = _real(given)
        if not path.is_relative_to(self.root):
            raise Denied(f"'{name}' is outside the workspace. File tools work in {self.root}.")
        steps = [step for step in (path, *path.parents) if step.is_relative_to(self.root)]
        if _is_settings_name(given) or _is_settings_name(path) or any(map(self._is_own, steps)):
            raise Denied(f"'{name}' holds Taskwood's settings, keys or store. Open it yourself.")
        return path

    def hides(self, path: Path) -> bool:
        return _is_settings_name(path) or self._is_own(path)

    def steers(self, name: str) -> bool:
        """Whether Taskwood or another program would take this file for instructions."""
        for path in (self.locate(name), self.root / os.path.normpath(name)):
            if path.is_relative_to(self.root):
                parts = [part.casefold() for part in path.relative_to(self.root).parts]
                if (
                    any(part.startswith(".") for part in parts)
                    or parts[:1] == ["skills"]
                    or path.name.casefold().rstrip(". ") in ("heartbeat.md", "skill.md")
                ):
                    return True
        return False

    def _is_own(self, path: Path) -> bool:
        return str(path).casefold() in self._own_paths or _inode(path) in self._own_inodes


def _is_settings_name(path: Path) -> bool:
    return bool(_SETTINGS_NAME.fullmatch(path.name.casefold()))


def _real(path: Path) -> Path:
    # Twice, since at a loop of links `realpath` gives up and leaves the rest unresolved.
    return Path(os.path.realpath(os.path.realpath(path)))


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None
