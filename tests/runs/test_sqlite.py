import sqlite3
from contextlib import closing, suppress

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from taskwood import StoreError
from taskwood.store.sqlite import SqliteDatabase


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with closing(SqliteDatabase(tmp_path)) as database:
        with pytest.raises(StoreError, match=r"SQLite 3\.34\.1, and Taskwood needs 3\.35"):
            database.check()
        assert not database.path.exists()


def test_a_saver_block_is_stored_whole_or_not_at_all(tmp_path):
    thread = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    with closing(SqliteDatabase(tmp_path)) as database:
        with database.saver() as saver:
            saver.put(thread, empty_checkpoint(), {}, {})
        with suppress(KeyboardInterrupt), database.saver() as saver:
            saver.delete_thread("t")
            raise KeyboardInterrupt
    with closing(SqliteDatabase(tmp_path)) as database, database.saver() as saver:
        assert saver.get_tuple(thread)
