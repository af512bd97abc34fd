"""Makes the top-level folders importable as taskwood.FOLDER in an editable install."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkLayers(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        root = Path(self.root)
        for folder, target in self.build_config.target_config["sources"].items():
            link = root / "src" / target
            if link.exists():
                continue
            if os.name == "nt":  # a junction needs no privilege, unlike a symbolic link
                subprocess.run(["cmd", "/c", "mklink", "/J", link, root / folder], check=True)
            else:
                link.symlink_to(Path("..", "..", folder), target_is_directory=True)
