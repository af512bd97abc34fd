"""Holding one of the database's locks from async code."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from taskwood.store.database import Database, Lock

POLL_SECONDS = 0.02


@asynccontextmanager
async def holding(database: Database, name: str, patience: float = 0) -> AsyncIterator[Lock | None]:
    """Gives None if the lock did not come free in `patience` seconds."""
    deadline = time.monotonic() + patience
    while (lock := await _attempt(database, name)) is None and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    try:
        yield lock
    finally:
        if lock is not None:
            await asyncio.shield(database.run(lock.release))


async def _attempt(database: Database, name: str) -> Lock | None:
    attempt = asyncio.ensure_future(database.run(database.try_lock, name))
    try:
        return await asyncio.shield(attempt)
    except asyncio.CancelledError:
        if lock := await attempt:
            await database.run(lock.release)
        raise
