"""Marks: names that every process can see have been set. Every function blocks."""

from taskwood.store.database import Database


def set_mark(database: Database, name: str) -> bool:
    """False if it was set before. Of two rivals, one gets True."""
    with database.writing() as transaction:
        added = transaction.execute("INSERT INTO marks VALUES (?) ON CONFLICT DO NOTHING", (name,))
        return added.rowcount > 0


def has_mark(database: Database, name: str) -> bool:
    with database.reading() as transaction:
        return bool(transaction.execute("SELECT 1 FROM marks WHERE name = ?", (name,)).fetchall())


def marks_under(database: Database, prefix: str) -> list[str]:
    """What follows the prefix, in each mark that has it."""
    with database.reading() as transaction:
        found = transaction.execute(
            "SELECT name FROM marks WHERE substr(name, 1, ?) = ?", (len(prefix), prefix)
        )
        return [name.removeprefix(prefix) for (name,) in found.fetchall()]


def clear_mark(database: Database, name: str) -> None:
    with database.writing() as transaction:
        transaction.execute("DELETE FROM marks WHERE name = ?", (name,))
