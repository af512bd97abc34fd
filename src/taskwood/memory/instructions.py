"""Standing instructions: the setting, and the AGENTS.md of a trusted workspace."""

import logging
from pathlib import Path

from taskwood.config.loading import trusted_home
from taskwood.config.settings import Settings
from taskwood.config.trust import is_trusted
from taskwood.errors import TaskwoodError
from taskwood.memory.markdown import check_inside, find_file, read_markdown

logger = logging.getLogger("taskwood")

FILE = "AGENTS.md"
LARGEST_FILE = 100_000


class Instructions:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._warned: set[str] = set()

    def of(self, workspace: Path) -> str:
        """Blocks: it reads the file afresh."""
        return "\n\n".join(filter(None, [self._settings.instructions, self._in_file(workspace)]))

    def _in_file(self, workspace: Path) -> str:
        path = find_file(workspace, FILE)
        if path is None:
            return ""
        try:
            check_inside(path, workspace)
            text = read_markdown(path, LARGEST_FILE).strip()
            # A trusted file may have moved the home folder away from the records of trust.
            if not text or any(is_trusted(path, h) for h in (self._settings.home, trusted_home())):
                return text
            why = f"It is new or changed. Read it, then run `taskwood trust` in {workspace}."
        except TaskwoodError as error:
            why = str(error)
        if (warning := f"{path} is not followed. {why}") not in self._warned:
            self._warned.add(warning)
            logger.warning("%s", warning)
        return ""
