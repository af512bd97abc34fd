"""The store when things go wrong, and across versions."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from support.desk import ANNA
from support.rig import ask, done, step, task
from taskwood import BusyError, NotFoundError, StoreError
from taskwood.store.journal import Journal
from taskwood.store.migrations import STEPS

MAIL = step("mail", "send", **ANNA)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "home" / "taskwood.db"


def query(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def restrict(desk, pragma):
    """SQLite's own limits make it fail as it does on a full or a read-only disk."""
    with desk.agent._services.database.reading() as connection:
        connection.execute(pragma)


def test_if_the_intent_cannot_be_stored_the_call_is_not_made(desk):
    long_mail = ANNA | {"text": "x" * 500_000}
    run = desk.agent.plan(plan=[step("mail", "send", **long_mail)], yes=True)
    with desk.agent._services.database.reading() as connection:
        (pages,) = connection.execute("PRAGMA page_count").fetchone()
    restrict(desk, f"PRAGMA max_page_count = {pages + 100}")  # the intent needs more
    with pytest.raises(StoreError, match="Free some disk space"):
        desk.agent.execute(run.id)
    assert desk.sent == []
    desk.restart()
    assert (desk.agent.execute(run.id).status, desk.sent) == ("completed", [long_mail])


def test_a_read_only_store_can_be_read_and_takes_no_answer(desk):
    run = desk.run(MAIL)
    restrict(desk, "PRAGMA query_only = ON")
    with pytest.raises(StoreError, match="Make it writable"):
        desk.agent.answer(run.id, "yes")
    assert (desk.agent.status().status, desk.sent) == ("waiting", [])


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 999, lambda data: data[:5000]])
def test_a_damaged_store_is_named_and_left_as_it_is(desk, path, damage):
    desk.run(MAIL)
    desk.restart()
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(StoreError, match=r"taskwood\.db.*backup"):
        desk.agent.history()
    assert path.read_bytes() == damaged


def test_a_newer_store_is_refused(desk, path):
    desk.run(MAIL)
    desk.restart()
    query(path, f"INSERT INTO taskwood_format VALUES ({len(STEPS) + 1})")
    with pytest.raises(StoreError, match="newer Taskwood"):
        desk.agent.status()


def test_the_store_is_private(desk, path):
    desk.run(MAIL)
    assert (path.parent.stat().st_mode & 0o077, path.stat().st_mode & 0o077) == (0, 0)


def test_a_key_that_is_pasted_into_a_request_or_an_answer_goes_no_further(desk, path):
    key = "sk-0123456789abcdef"
    desk.restart(openai_api_key=key)
    desk.model.script = {"planner": [[task("a", "Ask")]], "executor": [ask("Which?"), done("ok")]}
    run = desk.agent.answer(desk.agent.run(f"Check {key}").id, f"This one: {key}")
    desk.restart()
    assert run.status == "completed" and key.encode() not in path.read_bytes()
    assert not any(key in call.text for call in desk.model.calls)


def test_any_text_survives_the_store(desk):
    text = "nul \0, half a pair \ud83d, ёж 🦔"
    desk.agent.plan(plan=[step("mail", "send", to=ANNA["to"], text=text)], yes=True)
    desk.restart()
    assert desk.agent.status().tasks[0].args["text"] == text


def test_a_driver_that_was_replaced_can_write_nothing(desk):
    run = desk.agent.plan(plan=[MAIL])
    database = desk.agent._services.database

    async def two_drivers():
        async with Journal.hold(database, run.id) as first:
            first._lock.release()
            async with Journal.hold(database, run.id):
                first.progress.title = "from the first"

    with pytest.raises(BusyError, match="taken over"):
        asyncio.run(two_drivers())
    assert desk.agent.status().title == run.title


def test_prune_deletes_ended_runs_with_their_checkpoints_and_no_others(desk, path):
    desk.model.script = {
        "executor:bad": {"status": "failed"},
        "executor:asks": [ask("?"), done("ok")],
    }
    failed, waiting = desk.run(task("bad", "Fail")), desk.run(task("asks", "Ask"))
    assert desk.agent.prune(timedelta(days=1)) == []
    assert desk.agent.prune(timedelta(0)) == [failed.id]
    with pytest.raises(NotFoundError):
        desk.agent.status(failed.id)
    assert desk.agent.answer(waiting.id, "this").status == "completed"
    assert query(path, "SELECT count(*) FROM checkpoints") == [(0,)]
