"""An event loop on a thread of its own.

Tool sessions belong to one loop and outlive any one call. So they live here, and plain calls work
anywhere, also inside a loop that is already running, as in Jupyter.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from taskwood.core.errors import TaskwoodError

T = TypeVar("T")


class Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="taskwood", daemon=True)
        self._thread.start()

    @property
    def is_closed(self) -> bool:
        return self._loop.is_closed()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work`. Ctrl-C stops it, and lets it tidy up first."""
        if threading.current_thread() is self._thread:
            work.close()
            raise TaskwoodError("An async tool must use the agent's async methods, such as arun.")
        stopped = threading.Event()
        future = self._submit(_then(work, stopped))
        try:
            return future.result()
        except KeyboardInterrupt:
            if future.cancel():
                stopped.wait(timeout=10)
            raise

    async def acall(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self._submit(work))

    def iterate(self, source: AsyncGenerator[T, None]) -> Iterator[T]:
        try:
            while box := self.call(_next(source)):
                yield box[0]
        finally:
            self._drop(source)

    async def aiterate(self, source: AsyncGenerator[T, None]) -> AsyncIterator[T]:
        try:
            while box := await self.acall(_next(source)):
                yield box[0]
        finally:
            self._drop(source)

    def close(self) -> None:
        self.call(_cancel_the_rest())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self.is_closed:
            work.close()
            raise TaskwoodError("This agent is closed. Make a new one: its runs are all stored.")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _drop(self, source: AsyncGenerator[Any, None]) -> None:
        if not self.is_closed:
            self._submit(source.aclose())


async def _then(work: Coroutine[Any, Any, T], stopped: threading.Event) -> T:
    try:
        return await work
    finally:
        stopped.set()


async def _next(source: AsyncGenerator[T, None]) -> list[T]:
    try:
        return [await anext(source)]
    except StopAsyncIteration:
        return []


async def _cancel_the_rest() -> None:
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=5)
    await asyncio.get_running_loop().shutdown_asyncgens()
