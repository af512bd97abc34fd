"""Taking back what the file tools did in a run.

Each step looks at the disk before it acts and is marked afterwards, so a kill loses nothing.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from taskwood.config.settings import Settings
from taskwood.errors import ValidationError
from taskwood.formats.text_files import move_without_replacing, write_atomically
from taskwood.store.database import Database
from taskwood.store.tables.backups import Backup, Backups, StoredBackup
from taskwood.tools.base import Denied
from taskwood.tools.builtin.files import disk
from taskwood.tools.builtin.files.workspace import Workspace

Why = Literal["changed", "taken", "error"]  # taken: another file has a moved one's old name


@dataclass(frozen=True)
class Kept:
    what: str
    why: Why
    call_id: str
    detail: str = ""  # of an error


@dataclass
class Undone:
    paths: list[str] = field(default_factory=list)  # taken back this time
    kept: list[Kept] = field(default_factory=list)
    call_ids: set[str] = field(default_factory=set)  # taken back, this time or before


async def undo_files(database: Database, run_id: str, settings: Settings) -> Undone:
    """`settings` name the run's workspace. The caller holds the run's lock."""
    backups = Backups(database, run_id)
    undone = Undone()
    blocked: dict[str, Kept] = {}  # by path: an older change lies under one that was kept
    for stored in await database.run(backups.newest_first):
        names = list(filter(None, [stored.backup.path, stored.backup.moved_to]))
        if not stored.is_undone:
            if above := next((blocked[name] for name in names if name in blocked), None):
                kept: Kept | None = replace(above, call_id=stored.call_id)
            else:
                content = await database.run(backups.content, stored.id)
                kept = await asyncio.to_thread(_take_back, stored, content, settings)
            if kept:
                undone.kept.append(kept)
                blocked |= dict.fromkeys(names, kept)
                continue
            await database.run(backups.mark_undone, stored)
            undone.paths.append(stored.backup.path)
        undone.call_ids.add(stored.call_id)
    undone.paths = list(dict.fromkeys(undone.paths))
    undone.call_ids -= {kept.call_id for kept in undone.kept}  # a retried call has two backups
    return undone


def _take_back(stored: StoredBackup, content: bytes, settings: Settings) -> Kept | None:
    workspace, backup = Workspace(settings), stored.backup
    name = backup.moved_to or backup.path
    try:
        path, now_at = (workspace.root / each for each in (backup.path, name))
        if any(workspace.locate(str(each)).parent != each.parent for each in (path, now_at)):
            return Kept(name, "changed", stored.call_id)  # a link has taken a folder's place
        with disk.locked(now_at):
            if backup.moved_to:
                why = _move_back(backup, path, now_at, workspace.root)
            else:
                why = _restore(backup, path, content, workspace.root)
    except (OSError, ValidationError, Denied) as error:
        return Kept(name, "error", stored.call_id, str(error))
    if why:
        return Kept(name, why, stored.call_id)
    for folder in backup.folders:
        with suppress(OSError):  # it is not empty
            (workspace.root / folder).rmdir()
    return None


def _restore(backup: Backup, path: Path, content: bytes, root: Path) -> Why | None:
    with suppress(OSError):
        path.with_name(backup.draft).unlink()
    now = disk.digest_at(path)
    if now == backup.before:
        return None
    if now != backup.after:
        return "changed"
    if backup.before is None:
        path.unlink()
    else:
        disk.make_folders(path, root)
        write_atomically(
            path, content, mode=backup.mode, replace=now is not None, draft_name=backup.draft
        )
    return None


def _move_back(backup: Backup, source: Path, destination: Path, root: Path) -> Why | None:
    at_source, at_destination = disk.digest_at(source), disk.digest_at(destination)
    if (at_source, at_destination) == (backup.before, None):
        return None
    if at_destination != backup.before:
        return "changed"
    if at_source is None:
        disk.make_folders(source, root)
        move_without_replacing(destination, source)
    elif not source.is_symlink() and source.samefile(destination):  # a kill cut a move in two
        destination.unlink()
    else:
        return "taken"
    return None
