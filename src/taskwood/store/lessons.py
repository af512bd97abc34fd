"""What reflection has learned about each tool."""

from taskwood.runs.entries import now
from taskwood.store.database import Database
from taskwood.text import encodable

KEPT_PER_TOOL = 3


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def recent(self, tool: str) -> list[str]:
        return await self._database.run(recent_lessons, self._database, tool)

    async def add(self, tool: str, text: str) -> None:
        await self._database.run(add_lesson, self._database, tool, text)


def recent_lessons(database: Database, tool: str) -> list[str]:
    with database.reading() as transaction:
        found = transaction.execute(
            "SELECT text FROM lessons WHERE tool = ? ORDER BY created_at DESC", (tool,)
        )
        return [text for (text,) in found.fetchall()]


def add_lesson(database: Database, tool: str, text: str, at: str | None = None) -> None:
    text = encodable(text).replace("\0", "")
    with database.writing() as transaction:
        transaction.execute("DELETE FROM lessons WHERE tool = ? AND text = ?", (tool, text))
        transaction.execute("INSERT INTO lessons VALUES (?, ?, ?, '')", (tool, at or now(), text))
        transaction.execute(
            "DELETE FROM lessons WHERE tool = ? AND created_at NOT IN"
            " (SELECT created_at FROM lessons WHERE tool = ? ORDER BY created_at DESC LIMIT ?)",
            (tool, tool, KEPT_PER_TOOL),
        )
