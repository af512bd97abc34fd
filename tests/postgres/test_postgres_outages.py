"""A real Postgres stops, or drops a connection, in the middle of a run."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.desk import ANNA, PETR
from support.postgres import ADVISORY_LOCKS
from support.rig import done, step, task, until
from support.stand_in import use
from taskwood import BusyError, StoreError
from taskwood.store.database import Unconfirmed
from taskwood.store.journal import Journal
from taskwood.store.postgres import database as postgres_database
from taskwood.store.runs import lock_name
from taskwood.store.tables.lessons import add_lesson

pytestmark = pytest.mark.slow

TWO_LETTERS = step("first", "send", **ANNA), step("second", "send", ["first"], **PETR)


@pytest.fixture
def start():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def cut_off_lock_holders(url):
    with psycopg.connect(url, autocommit=True) as connection:
        ended = connection.execute(f"SELECT pg_terminate_backend(pid, 30000) {ADVISORY_LOCKS}")
        assert (True,) in ended.fetchall()


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_result_that_arrives_during_a_restart_is_stored(machine, postgres, start, caplog, mode):
    desk = machine()
    desk.stuck.add(ANNA["to"])
    running = start(desk.run, *TWO_LETTERS, yes=True)
    desk.wait_until_stuck()
    postgres.stop(mode)
    desk.stuck.clear()
    until(lambda: ("end", ANNA["to"]) in desk.events and "Trying again" in caplog.text)
    assert desk.sent == [ANNA]  # nothing starts while the database is away
    postgres.start()

    run = running.result(120)
    assert (run.status, run.questions, desk.sent) == ("completed", [], [ANNA, PETR])
    assert run.tasks[0].result == f"sent to {ANNA['to']}"
    assert postgres.password not in caplog.text


def test_an_executor_goes_on_through_a_restart(machine, postgres, stand_in):
    def reply_while_it_is_away(call):
        postgres.stop()
        threading.Timer(1, postgres.start).start()
        return use("send", **ANNA)

    turns = iter([lambda call: use("lookup", key="a"), reply_while_it_is_away])
    stand_in.script["executor"] = lambda call: next(turns, lambda call: done("Sent"))(call)
    desk = machine()
    run = desk.run(task("mail", "Mail Anna"), yes=True)
    assert (run.status, desk.looked_up, desk.sent) == ("completed", ["a"], [ANNA])
    assert len(stand_in.seen("executor")) == 3


def test_a_run_is_held_again_after_a_restart(machine, connect, postgres, url):
    desk = machine()
    desk.stuck.add(ANNA["to"])
    run = desk.run(*TWO_LETTERS, yes=True, wait=False)
    desk.wait_until_stuck()
    postgres.stop()
    postgres.start()
    with psycopg.connect(url, autocommit=True) as connection:
        until(lambda: connection.execute(f"SELECT 1 {ADVISORY_LOCKS}").fetchall())
    assert connect().is_locked(lock_name(run.id))


def test_a_long_outage_stops_the_run_and_its_call_is_in_doubt(
    machine, postgres, start, monkeypatch
):
    monkeypatch.setattr(postgres_database, "OUTAGE_PATIENCE_SECONDS", 1)
    desk = machine()
    desk.stuck.add(ANNA["to"])
    running = start(desk.run, *TWO_LETTERS, yes=True, run_id="mail")
    desk.wait_until_stuck()
    postgres.stop()
    with pytest.raises(StoreError, match="server is running"):
        running.result(120)
    postgres.start()

    (question,) = desk.agent.execute("mail").questions
    assert (question.kind, desk.sent) == ("in_doubt", [ANNA])
    assert (desk.agent.answer("mail", "done").status, desk.sent) == ("completed", [ANNA, PETR])


def test_a_driver_that_has_lost_its_lock_starts_no_further_call(machine, connect, url, start):
    desk = machine()
    desk.stuck.add("a")
    steps = step("a", "lookup", key="a"), step("b", "lookup", ["a"], key="b")
    running = start(desk.run, *steps, run_id="reads")
    desk.wait_until_stuck()
    cut_off_lock_holders(url)
    assert connect().try_lock(lock_name("reads"))
    desk.stuck.clear()
    with pytest.raises(StoreError, match="another process took"):
        running.result(120)
    assert desk.looked_up == ["a"]


def test_a_run_that_is_taken_over_acts_once(machine, url, start):
    old, new = machine(), machine()
    old.stuck.add(ANNA["to"])
    running = start(old.run, *TWO_LETTERS, yes=True, run_id="mail")
    old.wait_until_stuck()
    cut_off_lock_holders(url)
    assert [question.kind for question in new.agent.execute("mail").questions] == ["in_doubt"]
    with pytest.raises(BusyError, match="taken over"):
        running.result(120)
    assert new.agent.answer("mail", "done").status == "completed"
    assert (old.sent, new.sent) == ([ANNA], [PETR])


@pytest.mark.anyio
async def test_a_lock_won_back_after_a_rival_has_gone_does_not_count(machine, connect, url):
    run = await machine().agent.aplan(plan=list(TWO_LETTERS))
    async with Journal.hold(connect(), run.id) as journal:
        cut_off_lock_holders(url)
        await journal.verify()  # nobody came in between
        cut_off_lock_holders(url)
        async with Journal.hold(connect(), run.id):
            pass
        with pytest.raises(BusyError, match="taken over"):
            await journal.verify()


def die_in_next_commit(url, table):
    """A deferred trigger runs inside COMMIT. A sequence counts even if that is rolled back."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"""
            SET search_path = taskwood_store;
            CREATE SEQUENCE commits;
            CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF nextval('commits') = 1 THEN
                    PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(30);
                END IF;
                RETURN NULL;
            END $$;
            CREATE CONSTRAINT TRIGGER die AFTER INSERT ON {table}
                INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION die();
        """)


@pytest.mark.anyio
async def test_a_broken_commit_is_repeated_only_by_the_journal(machine, connect, url):
    desk, database = machine(), connect()
    database.check()
    die_in_next_commit(url, "lessons")
    with pytest.raises(Unconfirmed, match="may have been stored"):
        await database.run(add_lesson, database, "send", "A lesson")

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("DROP SEQUENCE taskwood_store.commits")
        connection.execute("DROP FUNCTION taskwood_store.die CASCADE")
    die_in_next_commit(url, "calls")
    run = await desk.agent.arun(plan=list(TWO_LETTERS), yes=True)
    assert (run.status, desk.sent) == ("completed", [ANNA, PETR])
