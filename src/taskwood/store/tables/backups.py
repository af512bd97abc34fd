"""What is needed to take back a run's changes to files."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, field, replace

from taskwood.formats.text_files import new_draft_name
from taskwood.store.database import Database


@dataclass(frozen=True)
class Backup:
    """One change. Paths are relative to the workspace, and a digest of None is no file."""

    path: str
    before: str | None
    after: str | None
    mode: int | None = None
    moved_to: str | None = None
    folders: list[str] = field(default_factory=list)  # that the change makes, innermost first
    draft: str = field(default_factory=new_draft_name)  # which a kill may leave beside the file


@dataclass(frozen=True)
class StoredBackup:
    id: str
    call_id: str
    backup: Backup
    is_undone: bool = False


class Backups:
    """Those of one run. Its methods block."""

    def __init__(self, database: Database, run_id: str) -> None:
        self._database = database
        self._run_id = run_id

    def add(self, call_id: str, backup: Backup, content: bytes) -> str:
        """Gives its id. Only one thread at a time may add."""
        packed = base64.b64encode(zlib.compress(content, 1)).decode()
        with self._database.writing() as transaction:
            (last,) = transaction.execute(
                "SELECT MAX(id) FROM backups WHERE run_id = ?", (self._run_id,)
            ).fetchone()
            position = int(last or 0) + 1
            stored = StoredBackup(f"{position:09}", call_id, backup)  # so the key finds the last
            transaction.execute(
                "INSERT INTO backups VALUES (?, ?, ?, ?, ?)",
                (self._run_id, stored.id, position, json.dumps(asdict(stored)), packed),
            )
        return stored.id

    def remove(self, backup_id: str) -> None:
        with self._database.writing() as transaction:
            transaction.execute(
                "DELETE FROM backups WHERE run_id = ? AND id = ?", (self._run_id, backup_id)
            )

    def newest_first(self) -> list[StoredBackup]:
        with self._database.reading() as transaction:
            rows = transaction.execute(
                "SELECT data FROM backups WHERE run_id = ? ORDER BY position DESC", (self._run_id,)
            ).fetchall()
        found = (json.loads(data) for (data,) in rows)
        return [StoredBackup(**each | {"backup": Backup(**each["backup"])}) for each in found]

    def content(self, backup_id: str) -> bytes:
        with self._database.reading() as transaction:
            (packed,) = transaction.execute(
                "SELECT content FROM backups WHERE run_id = ? AND id = ?", (self._run_id, backup_id)
            ).fetchone()
        return zlib.decompress(base64.b64decode(packed))

    def mark_undone(self, stored: StoredBackup) -> None:
        """Its content is dropped, as it is on the disk again."""
        data = json.dumps(asdict(replace(stored, is_undone=True)))
        with self._database.writing() as transaction:
            transaction.execute(
                "UPDATE backups SET data = ?, content = '' WHERE run_id = ? AND id = ?",
                (data, self._run_id, stored.id),
            )
