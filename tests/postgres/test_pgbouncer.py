"""The store behind a real PgBouncer."""

import shutil
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psycopg
import pytest

from support.postgres import USER
from support.rig import free_port, listening, until
from taskwood import StoreError
from taskwood.store.opening import open_postgres

pytestmark = pytest.mark.slow


@pytest.fixture
def pooled(postgres, url):
    """Starts PgBouncer with the given settings, and gives the URL that leads through it."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    assert program, "`pgbouncer` was not found: install it (apt install pgbouncer)"

    def start(**settings):
        port = free_port()
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "plain", "auth_file": "users.txt"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (postgres.folder / "pgbouncer.ini").write_text("\n".join(lines))
        (postgres.folder / "users.txt").write_text(f'"taskwood" "{postgres.password}"\n')
        command = [program, "--quiet", "pgbouncer.ini"]
        process = stack.enter_context(subprocess.Popen(command, cwd=postgres.folder, user=USER))
        stack.callback(process.kill)
        until(lambda: listening(port))
        return url.replace(f":{urlsplit(url).port}/", f":{port}/")

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("mode", "sessions", "in_turn"),
    [("transaction", 0, 0), ("transaction", 3, 0), ("transaction", 2, 1), ("statement", 0, 0)],
)
def test_a_pooler_that_shares_sessions_is_refused(pooled, mode, sessions, in_turn):
    url = pooled(pool_mode=mode, server_round_robin=in_turn)
    with ExitStack() as others:  # other programs have filled the pool
        for _ in range(sessions):
            others.enter_context(psycopg.connect(url)).execute("SELECT 1")
    with closing(open_postgres(url)) as database:
        for use in (database.check, lambda: database.try_lock("run")):
            with pytest.raises(StoreError, match="pool_mode = session"):
                use()
    with psycopg.connect(url, autocommit=True) as other:
        assert "taskwood" not in other.execute("SHOW search_path").fetchone()[0]


def test_in_session_mode_one_process_gets_a_lock(pooled):
    url = pooled(pool_mode="session")
    with closing(open_postgres(url)) as one, closing(open_postgres(url)) as other:
        one.check()
        assert one.try_lock("run") and not other.try_lock("run")


def test_doctor_and_a_run_name_the_cause(pooled, rig):
    rig.env["TASKWOOD_DATABASE_URL"] = pooled(pool_mode="transaction")
    (store,) = [check for check in rig.cli("doctor").json["checks"] if check["name"] == "store"]
    assert not store["ok"] and "transaction mode" in store["detail"]
    refused = rig.run_plan([{"tool": "write_file", "args": {"path": "a", "content": "b"}}])
    assert "transaction mode" in refused.err and not (rig.work / "a").exists()
