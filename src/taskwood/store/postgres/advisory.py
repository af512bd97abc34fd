"""All of a process's advisory locks, on one connection. They end when that connection does."""

import hashlib
import threading
from contextlib import suppress

import psycopg

from taskwood.store.postgres.address import Address, Connection


def try_advisory_lock(connection: Connection, name: str) -> bool:
    return _ask(connection, "SELECT pg_try_advisory_lock(%(key)s)", name)


class AdvisoryLocks:
    """Its methods block, and raise psycopg's errors."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._mutex = threading.Lock()
        self._session: Connection | None = None
        # Postgres grants a lock to its own session again, so rivals in here are told apart by this.
        self._claimed: set[str] = set()
        self._granted: set[str] = set()  # those of them that the present session holds

    def take(self, name: str) -> bool:
        with self._mutex:
            if name in self._claimed or not self._grant(self._connected(), name):
                return False
            self._claimed.add(name)
            return True

    def is_taken(self, name: str) -> bool:
        probe = (
            "SELECT CASE WHEN pg_try_advisory_lock(%(key)s)"
            " THEN NOT pg_advisory_unlock(%(key)s) ELSE true END"
        )
        with self._mutex:
            return name in self._claimed or _ask(self._connected(), probe, name)

    def keep(self, name: str) -> bool:
        """Whether a claimed lock is ours at this moment. One that was lost is taken again."""
        with self._mutex:
            session = self._proven()
            return name in self._granted or self._grant(session, name)

    def restore(self) -> None:
        """Make sure of the connection, and so of every claimed lock that is still to be had."""
        with self._mutex:
            self._proven()

    def release(self, name: str) -> None:
        with self._mutex:
            self._claimed.discard(name)
            if self._session is not None and name in self._granted:
                self._granted.remove(name)
                try:
                    _ask(self._session, "SELECT pg_advisory_unlock(%(key)s)", name)
                except psycopg.Error:
                    self._session.close()

    def close(self) -> None:
        with self._mutex:
            if self._session is not None:
                self._session.close()

    def _proven(self) -> Connection:
        if self._session is not None:
            with suppress(psycopg.OperationalError):  # which leaves it closed
                self._session.execute("SELECT 1")
        return self._connected()

    def _connected(self) -> Connection:
        if self._session is None or self._session.closed:
            self._granted.clear()
            self._session = self._address.connect()
            for name in self._claimed:
                self._grant(self._session, name)
        return self._session

    def _grant(self, session: Connection, name: str) -> bool:
        if is_granted := try_advisory_lock(session, name):
            self._granted.add(name)
        return is_granted


def _ask(connection: Connection, sql: str, name: str) -> bool:
    digest = hashlib.sha256(f"taskwood:{name}".encode()).digest()
    key = int.from_bytes(digest[:8], signed=True)
    return bool(connection.execute(sql, {"key": key}).fetchall()[0][0])
