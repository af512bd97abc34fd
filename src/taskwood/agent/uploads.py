"""Files that clients send, to be attached to runs. Every function blocks."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from taskwood.errors import NotFoundError, StoreError, ValidationError
from taskwood.text import clip

LONGEST_NAME = 200  # bytes
_ID = re.compile("[0-9a-f]{32}")


class Uploads:
    """Each has a folder of its own, so that it keeps the name by which a person knows it."""

    def __init__(self, home: Path) -> None:
        self._root = (home / "uploads").resolve()

    def add(self, name: str, content: bytes) -> str:
        """Gives the upload's id, which is the same for the same file."""
        _check_name(name)
        upload_id = hashlib.sha256(name.encode() + b"\0" + content).hexdigest()[:32]
        try:
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._root) as drafts:
                draft = Path(drafts, name)
                draft.write_bytes(content)
                (self._root / upload_id).mkdir(exist_ok=True)
                draft.replace(self._root / upload_id / name)
        except OSError as error:
            raise StoreError(f"The file cannot be kept in {self._root}: {error}") from error
        return upload_id

    def path(self, upload_id: str) -> Path:
        if _ID.fullmatch(upload_id):
            for path in (self._root / upload_id).glob("*"):
                return path
        raise NotFoundError(f"There is no upload {clip(upload_id)!r}. Attach the file again.")

    def among(self, paths: Iterable[str]) -> list[Path]:
        return [path for path in map(Path, paths) if path.parent.parent == self._root]

    def older_than(self, timestamp: float) -> list[Path]:
        return [folder for folder in self._root.glob("*") if folder.stat().st_mtime < timestamp]

    def delete(self, folders: Iterable[Path], *, sparing: Iterable[str]) -> None:
        for folder in set(folders) - {path.parent for path in self.among(sparing)}:
            shutil.rmtree(folder, ignore_errors=True)


def _check_name(name: str) -> None:
    is_plain = name.strip(". ") and not re.search(r"[/\\\0-\x1f\ud800-\udfff]", name)
    if not is_plain or len(name.encode()) > LONGEST_NAME:
        raise ValidationError(
            f"{clip(name)!r} cannot name a file. Give its name alone, with no folder, "
            f"in at most {LONGEST_NAME} bytes."
        )
