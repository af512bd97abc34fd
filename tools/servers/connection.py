"""One session with a server, from its opening to its end."""

import asyncio
import importlib
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from taskwood.config.servers.reading import Server
from taskwood.tools.base import ConnectionLost
from taskwood.tools.servers.log import Log
from taskwood.tools.servers.stdio import open_pipe
from taskwood.tools.text import describe

if TYPE_CHECKING:
    from taskwood.tools.servers.sdk import Session

CLOSE_SECONDS = 5


class Connection:
    """The SDK must be entered and left in one task, so the session lives in a task of its own."""

    def __init__(self, server: Server, log: Log) -> None:
        loop = asyncio.get_running_loop()
        self._session: asyncio.Future[Session] = loop.create_future()
        self._cause_of_end: asyncio.Future[str] = loop.create_future()
        self._holder = asyncio.create_task(self._hold(server, log), name=f"mcp:{server.name}")

    @property
    def has_ended(self) -> bool:
        return self._cause_of_end.done()

    async def opened(self) -> "Session":
        if not self._session.done():
            await self._until_end(self._session)
        return self._session.result()

    async def request(self, method: str, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Raises `ApiError` if the server refuses, and `ConnectionLost` if it is gone."""
        reply = asyncio.create_task((await self.opened()).request(method, params))
        try:
            await self._until_end(reply)
            return reply.result()
        except ConnectionLost as loss:
            self._end(loss)
            raise ConnectionLost(self._cause_of_end.result()) from None
        finally:
            reply.cancel()

    async def close(self) -> None:
        self._end(ConnectionLost("the session was closed"))
        if self._session.done():
            await asyncio.wait([self._holder], timeout=CLOSE_SECONDS)
        self._holder.cancel()
        await asyncio.wait([self._holder])

    async def _hold(self, server: Server, log: Log) -> None:
        try:
            async with AsyncExitStack() as stack:
                pipe = None
                if server.transport == "stdio":  # it starts up while the SDK is imported
                    pipe = await stack.enter_async_context(open_pipe(server, log))
                await asyncio.to_thread(importlib.import_module, "taskwood.tools.servers.sdk")
                from taskwood.tools.servers.sdk import over_http, over_pipe

                opening = over_pipe(pipe, self._end) if pipe else over_http(server, self._end)
                session = await stack.enter_async_context(opening)
                await session.initialize()
                self._session.set_result(session)
                await asyncio.wait([self._cause_of_end])
        except Exception as error:
            self._end(error)
        finally:
            self._end(ConnectionLost("the session was closed"))

    async def _until_end(self, awaited: asyncio.Future[Any]) -> None:
        await asyncio.wait([awaited, self._cause_of_end], return_when=asyncio.FIRST_COMPLETED)
        if not awaited.done() and awaited is not self._session:
            await asyncio.wait([awaited], timeout=0.05)  # a reply may be just behind the end
        if not awaited.done():
            raise ConnectionLost(self._cause_of_end.result())

    def _end(self, error: BaseException) -> None:
        if not self.has_ended:
            self._cause_of_end.set_result(describe(error))
