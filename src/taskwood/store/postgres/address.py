"""Where a Postgres database is, how to connect to it, and what its refusals mean."""

import math
import re
import time
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ConnectionTimeout
from psycopg.types.json import set_json_dumps

from taskwood.errors import ConfigurationError, StoreError
from taskwood.text import as_json, one_line

Connection = psycopg.Connection[Any]

# Aegra has tables of the same names. Not plain `taskwood`: a user of that name, and so their
# Aegra, would find that schema first.
SCHEMA = "taskwood_store"
CONNECT_SECONDS = 5

# Each end gives up on a silent peer in about 25 seconds. That frees a lost machine's locks.
CLIENT_DEFAULTS: dict[str, Any] = {
    "application_name": "taskwood",
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
SESSION = f"""
    SET search_path = {SCHEMA};
    SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 25000;
"""

MALFORMED = (
    "The database URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any @, / or % in the password as %40, %2F or %25."
)
CURES = {  # by words of the cause, as a refused connection carries no error code
    "password": "Check the user and the password in the URL.",
    "pg_hba.conf": "Let this machine in, in the server's pg_hba.conf.",
    'role "': "Check the user in the URL.",
    'database "': "Create it with `createdb`, or correct its name in the URL.",
    "permission denied": f"Let the user create the schema `{SCHEMA}`, or make it the user's own.",
    "read-only": "Point the URL at the primary server, not at a replica.",
    "too many": "Raise the server's max_connections, or run fewer processes.",
    "space": "Free some disk space on the server, then try again.",
}
UNREACHABLE = "Check that the server is running and that the URL names it, then try again."


class Address:
    """No text that comes from here holds the password."""

    def __init__(self, url: str) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise ConfigurationError(MALFORMED) from None  # libpq's reason quotes the URL
        user, host, port, name = (given.get(key, "") for key in ("user", "host", "port", "dbname"))
        # A bare @ or / spills the rest of a password into these.
        if "@" in host + name or not re.fullmatch("[0-9,]*", port):
            raise ConfigurationError(MALFORMED)
        self._shown = f"postgresql://{user}{user and '@'}{host}{port and ':'}{port}/{name}"
        self.parameters = CLIENT_DEFAULTS | given
        self.parameters.update(client_encoding="utf8", autocommit=True)
        self._timed_out_at = -math.inf

    def __str__(self) -> str:
        return self._shown

    def connect(self) -> Connection:
        # Or each piece of work in the queue would wait for a silent server in its turn.
        if time.monotonic() - self._timed_out_at < 1:
            raise ConnectionTimeout("connection timeout expired")
        try:
            connection = psycopg.connect(**self.parameters)
        except ConnectionTimeout:
            self._timed_out_at = time.monotonic()
            raise
        try:
            self._refuse_shared_sessions(connection)  # first, or others would get our settings
            prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def explain(self, error: psycopg.Error) -> StoreError:
        cause = one_line(str(error).strip().partition("\n")[0], 400).rstrip(".")
        otherwise = UNREACHABLE if is_passing(error) else "The server's log may say more."
        cure = next((cure for words, cure in CURES.items() if words in cause), otherwise)
        return StoreError(f"The database at {self} cannot be used: {cause}. {cure}")

    def _refuse_shared_sessions(self, connection: Connection) -> None:
        """A lock belongs to a session, so two clients that share one would both get it."""
        if _session_of(connection) == connection.info.backend_pid:
            return  # a pooler gives its clients numbers of its own
        with psycopg.connect(**self.parameters) as other:
            # Whether it hands out the last session used or the next in turn, one of these differs.
            turns = [connection, connection, other, other] * 3
            sessions = {(each is other, _session_of(each)) for each in turns}
        if not len(sessions) == len({session for _, session in sessions}) == 2:
            raise StoreError(
                f"The database at {self} is behind a pooler in transaction mode, where two "
                "processes could both drive one run. Point the URL at Postgres itself, or at a "
                "pool in session mode (in PgBouncer, pool_mode = session)."
            )


def _session_of(connection: Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def prepare(connection: Connection) -> None:
    connection.execute(SESSION)
    set_json_dumps(_as_jsonb, connection)


def is_passing(error: psycopg.Error) -> bool:
    """A lost connection, a server that is stopping or starting, or a deadlock."""
    state = error.sqlstate or "08"
    return isinstance(error, psycopg.OperationalError) and state.startswith(("08", "57P", "40"))


def _as_jsonb(value: Any) -> bytes:
    """LangGraph keeps some text as JSONB, which refuses NUL and half a surrogate pair."""
    return re.sub(r"(\\\\)|\\u0000", r"\1", as_json(value)).encode(errors="replace")
