"""An event loop on a thread of its own.

Tool sessions belong to one loop and outlive any one call. So they live here, and plain calls work
anywhere, also inside a loop that is already running, as in Jupyter. An async caller lends its own
loop to the user's async tools for as long as it waits.

anyio's blocking portal does not fit: it also cancels each `await` with which stopped work tidies
up, and closing it waits for every worker thread, even one that is stuck.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

from taskwood.errors import TaskwoodError
from taskwood.tools.python.loops import Waiter, blocking, current_waiter, lending

T = TypeVar("T")

CLOSED = "This agent is closed. Make a new one: its runs are all stored."


class Loop:
    """`prepare` is called before each piece of work, in its task, to set what the work inherits."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._prepare = prepare
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="taskwood", daemon=True)
        self._thread.start()
        self._gate = threading.RLock()
        self._is_closed = False

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work`. Ctrl-C stops it, and lets it tidy up first."""
        if self.is_current:
            work.close()
            raise TaskwoodError("An async tool must use the agent's async methods, such as arun.")
        stopped = threading.Event()
        future = self._submit(work, stopped)
        try:
            with blocking():
                return future.result()
        except CancelledError:
            raise TaskwoodError(CLOSED) from None
        except KeyboardInterrupt:
            if future.cancel():
                stopped.wait(timeout=10)
            raise

    async def acall(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lending() as waiter:
            return await self._await(work, waiter)

    def iterate(self, source: AsyncGenerator[T, None]) -> Iterator[T]:
        try:
            while box := self.call(_next(source)):
                yield box[0]
        finally:
            self._drop(source)

    async def aiterate(self, source: AsyncGenerator[T, None]) -> AsyncIterator[T]:
        try:
            with self._lending() as waiter:
                while box := await self._await(_next(source), waiter):
                    yield box[0]
        finally:
            self._drop(source)

    def close(self, last: Coroutine[Any, Any, None]) -> None:
        """Take no more work, do `last`, and stop whatever is left."""
        with self._gate:
            self._is_closed = True
        try:
            asyncio.run_coroutine_threadsafe(_wind_down(last), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _lending(self) -> AbstractContextManager[Waiter]:
        return lending(Waiter(asyncio.get_running_loop(), self._loop))

    async def _await(self, work: Coroutine[Any, Any, T], waiter: Waiter) -> T:
        try:
            return await asyncio.wrap_future(self._submit(work, threading.Event(), waiter))
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self._is_closed and caller and not caller.cancelling():
                raise TaskwoodError(CLOSED) from None
            raise

    def _submit(
        self, work: Coroutine[Any, Any, T], stopped: threading.Event, waiter: Waiter | None = None
    ) -> Future[T]:
        with self._gate:
            if self._is_closed:
                work.close()
                raise TaskwoodError(CLOSED)
            return asyncio.run_coroutine_threadsafe(self._do(work, stopped, waiter), self._loop)

    async def _do(
        self, work: Coroutine[Any, Any, T], stopped: threading.Event, waiter: Waiter | None
    ) -> T:
        current_waiter.set(waiter)
        try:
            self._prepare()
            return await work
        finally:
            stopped.set()

    def _drop(self, source: AsyncGenerator[Any, None]) -> None:
        with suppress(TaskwoodError):
            self._submit(source.aclose(), threading.Event())


async def _next(source: AsyncGenerator[T, None]) -> list[T]:
    try:
        return [await anext(source)]
    except StopAsyncIteration:
        return []


async def _wind_down(last: Coroutine[Any, Any, None]) -> None:
    try:
        await last
    finally:
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=5)
        await asyncio.get_running_loop().shutdown_asyncgens()
