"""The standing instructions: the setting, and AGENTS.md once its folder is trusted."""

import functools
import logging
from pathlib import Path

from taskwood.config.loading import trusted_home
from taskwood.config.settings import Settings
from taskwood.config.sources import instructions_file
from taskwood.config.trust import is_trusted
from taskwood.errors import ConfigurationError, ValidationError
from taskwood.formats.text_files import read_text

logger = logging.getLogger("taskwood")


def standing_instructions(settings: Settings, workspace: Path | None = None) -> str:
    """The file is read anew each time. `workspace` is for a run that belongs to another one."""
    from_file = _from_file(workspace or settings.workspace, settings.home)
    return "\n\n".join(filter(None, (settings.instructions, from_file)))


def _from_file(workspace: Path, home: Path) -> str:
    path = instructions_file(workspace)
    if path is None:
        return ""
    # A trusted file may have moved the home folder away from the one that records the trust.
    if not any(is_trusted(path, each) for each in (home, trusted_home())):
        _warn_once(path, path.stat().st_mtime_ns)
        return ""
    try:
        return read_text(path).strip()
    except ValidationError as error:
        raise ConfigurationError(str(error)) from None


@functools.lru_cache
def _warn_once(path: Path, version: int) -> None:
    logger.warning(
        "Ignored, as new or changed and not yet trusted: %s. "
        "Read it, then run `taskwood trust` in its folder.",
        path,
    )
