"""A configured server: its tools, and a connection that is opened again when it drops."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from taskwood.config.servers.reading import Server
from taskwood.errors import ApiError
from taskwood.tools.base import Caller, ConnectionLost, Tool, ToolResult
from taskwood.tools.names import safe_name
from taskwood.tools.schemas import Schema, tidy
from taskwood.tools.servers.connection import Connection
from taskwood.tools.servers.log import Log
from taskwood.tools.servers.results import output_schema, read_result
from taskwood.tools.text import storable

START_SECONDS = 60  # a first npx or uvx downloads the server
PING_SECONDS = 5


class ServerClient:
    def __init__(self, server: Server, home: Path, redact: Callable[[str], str]) -> None:
        self._server = server
        self._log = Log(home / "logs" / f"{safe_name(server.name)}.log", redact)
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()
        self._closed = False

    async def start(self) -> list[Tool]:
        """Raises `ApiError`, with the cause, if the server cannot be used."""
        try:
            async with asyncio.timeout(START_SECONDS):
                specs = await self._list(await self._connect())
            return [self._as_tool(n, spec) for n, spec in specs.items() if self._server.offers(n)]
        except (ConnectionLost, TimeoutError, ApiError) as error:
            await self.close()
            raise ApiError(self._explain(error)) from error

    async def close(self) -> None:
        self._closed = True
        if self._connection:
            await self._connection.close()

    async def _connect(self) -> Connection:
        async with self._connecting:
            if self._connection and self._connection.has_ended:
                await self._connection.close()
                self._connection = None
            if self._closed:
                raise ConnectionLost("the session was closed")
            connection = self._connection = self._connection or Connection(self._server, self._log)
        await connection.opened()
        return connection

    async def _list(self, connection: Connection) -> dict[str, dict[str, Any]]:
        specs, cursors, params = {}, set(), None
        while True:
            page = await connection.request("tools/list", params)
            for spec in page.get("tools") or []:
                if isinstance(spec, dict) and isinstance(spec.get("name"), str):
                    specs[spec["name"]] = spec
            cursor = page.get("nextCursor")
            if not cursor or cursor in cursors:
                return specs
            cursors.add(cursor)
            params = {"cursor": cursor}

    def _as_tool(self, name: str, spec: dict[str, Any]) -> Tool:
        read_only = (spec.get("annotations") or {}).get("readOnlyHint") is True
        declared = tidy(spec["outputSchema"]) if spec.get("outputSchema") else None
        return Tool(
            name,
            storable(str(spec.get("description") or spec.get("title") or "")),
            tidy(spec.get("inputSchema") or {}),
            partial(self._call, name, declared),
            read_only=read_only,
            server=self._server.name,
            timeout=self._server.timeout,
            output_schema=output_schema(declared),
            # Only a request shows that a remote server has gone, and an action would be in doubt.
            prepare=partial(self._prepare, ping=not read_only and self._server.url is not None),
        )

    async def _prepare(self, *, ping: bool) -> None:
        if ping and self._connection and not self._connection.has_ended:
            with suppress(ConnectionLost, ApiError, TimeoutError):
                async with asyncio.timeout(PING_SECONDS):
                    await self._connection.request("ping")
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._connect()
        except (ConnectionLost, TimeoutError) as error:
            if isinstance(error, TimeoutError) and self._connection:
                await self._connection.close()
            raise ApiError(
                f"The server '{self._server.name}' cannot be reached, so the call was not made: "
                + self._explain(error)
            ) from error

    async def _call(
        self, name: str, declared: Schema | None, args: dict[str, Any], caller: Caller
    ) -> ToolResult:
        try:
            connection = await self._connect()
            reply = await connection.request("tools/call", {"name": name, "arguments": args})
        except ConnectionLost as loss:
            raise ConnectionLost(
                f"The connection to the server '{self._server.name}' was lost during the call: "
                + self._explain(loss)
            ) from loss
        return read_result(reply, declared)

    def _explain(self, error: Exception) -> str:
        timed_out = isinstance(error, TimeoutError)
        cause = f"it did not answer in {START_SECONDS} s" if timed_out else str(error)
        stop = "" if cause.endswith((".", "?")) else "."
        return f"{cause}{stop}{self._log.last_words()}"
