"""A scratch Postgres server on loopback.

Usage: python tests/support/postgres.py -- COMMAND...

That runs COMMAND with ACCEPTANCE_DATABASE_URL set, which gives each `rig` a database of its own.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

# Postgres refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None

ADVISORY_LOCKS = """FROM pg_locks JOIN pg_database ON oid = database
    WHERE locktype = 'advisory' AND datname = current_database()"""


def postgres_program(name):
    """On the PATH, or where Debian keeps it."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and debian[-1])
    assert found, f"`{name}` was not found: install the Postgres server (apt install postgresql)"
    return str(found)


class Postgres:
    def __init__(self):
        self.password = secrets.token_hex(8)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://taskwood:{self.password}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="taskwood-postgres-"))
        (self.folder / "password").write_text(self.password)
        if USER:
            shutil.chown(self.folder, USER)
            shutil.chown(self.folder / "password", USER)
        access = ["--username=taskwood", "--pwfile=password", "--auth=scram-sha-256"]
        self._run("initdb", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def is_running(self):
        return (self.folder / "data/postmaster.pid").exists()

    def start(self):
        if not self.is_running:
            options = f"-h 127.0.0.1 -p {self.port} -k '' -N 300"
            self._run("pg_ctl", "start", "--log=log", f"--options={options}")

    def stop(self, mode="immediate"):
        """`immediate` is as good as a crash; `fast` is an orderly shutdown."""
        if self.is_running:
            self._run("pg_ctl", "stop", f"--mode={mode}")

    def _run(self, name, *args):
        command = [postgres_program(name), *args, "--pgdata=data"]
        done = subprocess.run(command, cwd=self.folder, user=USER, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def main(arguments):
    if len(arguments) < 2 or arguments[0] != "--":
        return __doc__
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Postgres() as server:
        environment = os.environ | {"ACCEPTANCE_DATABASE_URL": server.url}
        return subprocess.run(arguments[1:], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
