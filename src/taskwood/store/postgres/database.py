"""The store on Postgres: a pool for the data, a connection for the locks, and patience."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg_pool import ConnectionPool

from taskwood.errors import StoreError
from taskwood.store.database import Database, Lock, T, Transaction, Unconfirmed
from taskwood.store.postgres.address import (
    CONNECT_SECONDS,
    Address,
    Connection,
    is_passing,
    prepare,
)
from taskwood.store.postgres.advisory import AdvisoryLocks
from taskwood.store.postgres.schema import Statements, bring_up_to_date, setting_up

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.store.base import BaseStore

logger = logging.getLogger("taskwood")
# Without a handler, the pool prints a warning for each connection that an outage breaks.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

POOL_SIZE = 4
OUTAGE_PATIENCE_SECONDS = 60
RETRY_SECONDS = 0.25


class _Outage(StoreError):
    """The work may be done again, and will succeed once the database is back."""


class PostgresDatabase(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        self._address = Address(url)
        super().__init__(threads=POOL_SIZE)
        self._locks = AdvisoryLocks(self._address)
        self._mutex = threading.Lock()
        self._pool: ConnectionPool[Connection] | None = None
        self._set_up: set[type] = set()  # LangGraph's classes whose tables are ready
        self._was_reached = False
        self._away_since: float | None = None

    async def run(self, work: Callable[..., T], *args: Any) -> T:
        """Outlasts a restart of the server. One that has never answered fails at once."""
        while True:
            try:
                return await super().run(work, *args)
            except _Outage:
                if not self._is_worth_waiting():
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        is_committing = False
        try:
            with self._connected() as connection, connection.transaction():
                yield Statements(connection)
                is_committing = True
        except _Outage as outage:
            if is_committing:
                raise Unconfirmed(f"{outage} The last change may have been stored.") from outage
            raise

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._connected() as connection:  # the pool ends the transaction
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield Statements(connection)

    def try_lock(self, name: str) -> Lock | None:
        with self._explained():
            return _HeldLock(self, name) if self._locks.take(name) else None

    def is_locked(self, name: str) -> bool:
        with self._explained():
            return self._locks.is_taken(name)

    @contextmanager
    def saver(self) -> Iterator["BaseCheckpointSaver[Any]"]:
        from langgraph.checkpoint.postgres import PostgresSaver

        with self._connected_for(PostgresSaver) as connection:
            yield PostgresSaver(connection)

    @contextmanager
    def items(self) -> Iterator["BaseStore"]:
        from langgraph.store.postgres import PostgresStore

        with self._connected_for(PostgresStore) as connection:
            yield PostgresStore(connection)

    def describe(self) -> str:
        return str(self._address)

    def close(self) -> None:
        super().close()
        self._drop(self._pool)
        self._locks.close()

    @contextmanager
    def _connected_for(self, part: type) -> Iterator[Connection]:
        """LangGraph's writes replace what they find, so even a lost commit may be repeated."""
        with self._connected() as connection:
            if part not in self._set_up:
                with setting_up(self._address) as alone:
                    part(alone).setup()
                self._set_up.add(part)
            with connection.transaction():
                yield connection

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with self._explained():
            pool = self._open()
            try:
                with pool.connection() as connection:
                    yield connection
            except psycopg.Error as error:
                if is_passing(error):
                    self._drop(pool)  # its other connections are as dead, and it mends slowly
                raise
        self._was_reached, self._away_since = True, None

    def _open(self) -> ConnectionPool[Connection]:
        with self._mutex:
            if self._pool is None:
                # First, as a pool hides why it cannot connect, and as rivals want our locks.
                self._locks.restore()
                pool: ConnectionPool[Connection] = ConnectionPool(
                    kwargs=self._address.parameters,
                    configure=prepare,
                    min_size=1,
                    max_size=POOL_SIZE,
                    timeout=2 * CONNECT_SECONDS,
                    open=True,
                )
                try:
                    with pool.connection() as connection:
                        bring_up_to_date(connection, self._address)
                except BaseException:
                    pool.close()
                    raise
                self._pool = pool
            return self._pool

    def _drop(self, pool: ConnectionPool[Connection] | None) -> None:
        with self._mutex:
            if self._pool is pool:
                self._pool = None
        if pool is not None:
            pool.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            explained = self._address.explain(error)
            raise (_Outage(*explained.args) if is_passing(error) else explained) from error

    def _is_worth_waiting(self) -> bool:
        if not self._was_reached:
            return False
        since = self._away_since
        if since is None:
            since = self._away_since = time.monotonic()
            logger.warning(
                "The connection to %s was lost. Trying again for up to %d seconds.",
                self._address,
                OUTAGE_PATIENCE_SECONDS,
            )
        return time.monotonic() - since < OUTAGE_PATIENCE_SECONDS


class _HeldLock:
    def __init__(self, database: PostgresDatabase, name: str) -> None:
        self._database = database
        self._name = name

    async def verify(self) -> None:
        if not await self._database.run(self._keep):
            raise StoreError(
                f"The connection to the database broke, and another process took {self._name} "
                "meanwhile. This one stopped; `taskwood status` shows how it goes on."
            )

    def release(self) -> None:
        self._database._locks.release(self._name)

    def _keep(self) -> bool:
        with self._database._explained():
            return self._database._locks.keep(self._name)
