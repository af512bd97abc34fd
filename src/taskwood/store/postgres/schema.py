"""Taskwood's SQL on Postgres, and the setting up of its tables and of LangGraph's."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from taskwood.errors import StoreError
from taskwood.store.database import Rows
from taskwood.store.migrations import STEPS, format_version, migrate
from taskwood.store.postgres.address import SCHEMA, Address, Connection
from taskwood.store.postgres.advisory import try_advisory_lock

SET_UP_PATIENCE_SECONDS = 120


class Statements:
    """A connection that takes ? for a parameter."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows:
        return self._connection.execute(_translated(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.cursor().executemany(_translated(sql), rows)


def bring_up_to_date(connection: Connection, address: Address) -> None:
    if _is_current(Statements(connection), address):
        return
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        raise StoreError(
            f"The database at {address} is in {encoding}, which cannot hold every script. "
            "Make one with: createdb --encoding UTF8 --template template0 NAME"
        )
    with setting_up(address) as alone, alone.transaction():
        statements = Statements(alone)
        # IF NOT EXISTS would need the right to create schemas even when there is one.
        if not statements.execute("SELECT to_regnamespace(?)", (SCHEMA,)).fetchone()[0]:
            statements.execute(f"CREATE SCHEMA {SCHEMA}")
        migrate(statements, str(address))


@contextmanager
def setting_up(address: Address) -> Iterator[Connection]:
    """A connection on which to change tables while no other process does."""
    deadline = time.monotonic() + SET_UP_PATIENCE_SECONDS
    with closing(address.connect()) as connection:
        # Waiting inside the server would deadlock with LangGraph's CREATE INDEX CONCURRENTLY.
        while not try_advisory_lock(connection, "set-up"):
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Another process is still setting up the database at {address}. "
                    "Let it finish, or stop it, then try again."
                )
            time.sleep(0.05)
        yield connection


def _is_current(statements: Statements, address: Address) -> bool:
    (table,) = statements.execute("SELECT to_regclass('taskwood_format')").fetchone()
    return table is not None and format_version(statements, str(address)) == len(STEPS)


def _translated(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
