"""The store's format, as numbered steps. A released step is never changed: add the next one."""

from taskwood.errors import StoreError
from taskwood.store.database import Transaction

_ENTRY = """run_id TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL,
    revision INTEGER NOT NULL, data TEXT NOT NULL"""

STEPS: list[list[str]] = [
    [  # 1: runs
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            created_at TEXT NOT NULL,
            workspace TEXT NOT NULL,
            source TEXT NOT NULL,
            status TEXT NOT NULL,
            owner TEXT,
            epoch INTEGER NOT NULL DEFAULT 0,
            revision INTEGER NOT NULL DEFAULT 0,
            signals INTEGER NOT NULL DEFAULT 0,
            cancel_requested INTEGER NOT NULL DEFAULT 0,
            data TEXT NOT NULL
        )""",
        "CREATE INDEX runs_by_time ON runs (created_at)",
        "CREATE INDEX runs_by_workspace ON runs (workspace, created_at)",
        "CREATE INDEX runs_by_status ON runs (status)",
        "CREATE TABLE briefs (run_id TEXT PRIMARY KEY, data TEXT NOT NULL)",  # RunSpec
        f"CREATE TABLE tasks ({_ENTRY}, PRIMARY KEY (run_id, id))",
        f"CREATE TABLE calls ({_ENTRY}, PRIMARY KEY (run_id, id))",
        f"CREATE TABLE questions ({_ENTRY}, state TEXT NOT NULL, PRIMARY KEY (run_id, id))",
        "CREATE INDEX tasks_by_revision ON tasks (run_id, revision)",
        "CREATE INDEX calls_by_revision ON calls (run_id, revision)",
        "CREATE INDEX questions_by_state ON questions (state)",
        "CREATE TABLE lessons (tool TEXT NOT NULL, created_at TEXT NOT NULL, text TEXT NOT NULL)",
        "CREATE INDEX lessons_by_tool ON lessons (tool, created_at)",
    ],
    [  # 2: conversations and facts
        """CREATE TABLE conversations (
            name TEXT PRIMARY KEY,
            next_position INTEGER NOT NULL DEFAULT 0,
            recent_from INTEGER NOT NULL DEFAULT 0,
            unread_from INTEGER NOT NULL DEFAULT 0,
            summaries TEXT NOT NULL DEFAULT '[]',
            bounds TEXT NOT NULL DEFAULT '{}'
        )""",
        """CREATE TABLE messages (
            conversation TEXT NOT NULL,
            position INTEGER NOT NULL,
            role TEXT NOT NULL,
            content TEXT NOT NULL,
            origin TEXT,
            PRIMARY KEY (conversation, position)
        )""",
        "CREATE UNIQUE INDEX messages_by_origin ON messages (conversation, origin)",
        "CREATE TABLE marks (name TEXT PRIMARY KEY)",
    ],
    [  # 3: large values, steering, traces, undo and schedules
        "ALTER TABLE runs ADD COLUMN number BIGINT NOT NULL DEFAULT 0",  # in order of creation
        "CREATE INDEX runs_by_number ON runs (number, created_at)",
        "CREATE INDEX runs_of_workspace ON runs (workspace, number, created_at)",
        """CREATE TABLE blobs (
            run_id TEXT NOT NULL, digest TEXT NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (run_id, digest)
        )""",
        f"CREATE TABLE notes ({_ENTRY}, PRIMARY KEY (run_id, id))",
        f"CREATE TABLE model_calls ({_ENTRY}, PRIMARY KEY (run_id, id))",
        """CREATE TABLE backups (
            run_id TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL,
            data TEXT NOT NULL, content TEXT NOT NULL,
            PRIMARY KEY (run_id, id)
        )""",
        "ALTER TABLE lessons ADD COLUMN workspace TEXT NOT NULL DEFAULT ''",
        """CREATE TABLE schedules (
            workspace TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL,
            last_slot TEXT NOT NULL,
            PRIMARY KEY (workspace, name)
        )""",
    ],
]


def migrate(transaction: Transaction, where: str) -> None:
    """Bring the store up to date. The caller keeps other processes out meanwhile."""
    transaction.execute("CREATE TABLE IF NOT EXISTS taskwood_format (version INTEGER NOT NULL)")
    version = format_version(transaction, where)
    for number, statements in enumerate(STEPS[version:], version + 1):
        for statement in statements:
            transaction.execute(statement)
        transaction.execute("INSERT INTO taskwood_format VALUES (?)", (number,))


def format_version(transaction: Transaction, where: str) -> int:
    version: int = (
        transaction.execute("SELECT MAX(version) FROM taskwood_format").fetchone()[0] or 0
    )
    if version > len(STEPS):
        raise StoreError(
            f"The store at {where} was written by a newer Taskwood (format {version}; this one "
            f"reads up to {len(STEPS)}). Upgrade Taskwood. Nothing was changed."
        )
    return version
