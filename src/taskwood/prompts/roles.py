"""Each role's own text. Tools, dates and results are added to it."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from taskwood.engine.hooks import PROMPTED_ROLES

# Read now: later an event loop is running, and must not wait for the disk.
_FOLDER = Path(__file__).with_name("texts")
TEXTS = {
    path.relative_to(_FOLDER).with_suffix("").as_posix(): path.read_text(encoding="utf-8").strip()
    for path in _FOLDER.rglob("*.md")
}
PROMPTS: Mapping[str, str] = MappingProxyType({role: TEXTS[role] for role in PROMPTED_ROLES})
