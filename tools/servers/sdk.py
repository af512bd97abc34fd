"""All that touches the MCP libraries. They take half a second to import."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import anyio
import httpx
import pydantic
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from langchain_mcp_adapters.sessions import Connection, create_session
from mcp import ClientSession, McpError, types
from mcp.client.session import MessageHandlerFnT
from mcp.shared.message import SessionMessage

from taskwood.config.servers.reading import Server
from taskwood.errors import ApiError
from taskwood.tools.base import ConnectionLost
from taskwood.tools.servers.stdio import Pipe

OnLoss = Callable[[BaseException], None]

CONNECT_SECONDS = 15
# How the SDK words the errors that it makes up in place of a reply.
_NO_REPLY = ("Connection closed", "Session terminated")
_Request = types.Request[dict[str, Any] | None, str]

# Without a handler, the SDK prints a traceback for each fault that Taskwood reports itself.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Session:
    def __init__(self, client: ClientSession) -> None:
        self._client = client

    async def initialize(self) -> None:
        await self._client.initialize()

    async def request(self, method: str, params: dict[str, Any] | None) -> dict[str, Any]:
        """The reply as it came: an action has happened even if its result breaks a schema."""
        request = cast(types.ClientRequest, _Request(method=method, params=params))
        try:
            result = await self._client.send_request(request, types.Result)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError) as error:
            raise ConnectionLost("the connection was closed") from error
        except McpError as error:
            if error.error.message in _NO_REPLY:
                raise ConnectionLost(error.error.message.lower()) from error
            raise ApiError(error.error.message) from error
        return result.model_extra or {}


@asynccontextmanager
async def over_pipe(pipe: Pipe, on_loss: OnLoss) -> AsyncIterator[Session]:
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
    pumps = [asyncio.create_task(c) for c in (_read(pipe, to_client), _write(pipe, from_client))]
    try:
        async with ClientSession(incoming, outgoing, message_handler=_watch(on_loss)) as client:
            yield Session(client)
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)
        for stream in (to_client, incoming, outgoing, from_client):
            stream.close()


@asynccontextmanager
async def over_http(server: Server, on_loss: OnLoss) -> AsyncIterator[Session]:
    async def watch_reply(response: httpx.Response) -> None:
        """The SDK would leave the call waiting after a refusal or a broken stream."""
        method = response.request.method
        # Streamable HTTP may refuse the optional GET and DELETE.
        if response.is_error and (method == "POST" or server.transport == "sse"):
            on_loss(ApiError(f"it answered {response.status_code} {response.reason_phrase}"))
        elif method == "POST":
            response.stream = _WatchedStream(cast(httpx.AsyncByteStream, response.stream), on_loss)

    client = await asyncio.to_thread(  # it reads the certificates
        httpx.AsyncClient,
        headers=dict(server.headers),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # each call has its own clock
        event_hooks={"response": [watch_reply]},
    )
    connection = {
        "transport": server.transport,
        "url": server.url,
        "httpx_client_factory": lambda **_: client,
        "session_kwargs": {"message_handler": _watch(on_loss)},
    }
    async with create_session(cast(Connection, connection)) as session:
        yield Session(session)


class _WatchedStream(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, on_loss: OnLoss) -> None:
        self._stream, self._on_loss = stream, on_loss

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield chunk
        except httpx.TransportError as error:
            self._on_loss(error)
            raise

    async def aclose(self) -> None:
        await self._stream.aclose()


def _watch(on_loss: OnLoss) -> MessageHandlerFnT:
    async def handle(message: object) -> None:
        # A RuntimeError is only the late reply to a call that was given up.
        if isinstance(message, Exception) and not isinstance(message, RuntimeError):
            on_loss(message)

    return handle


async def _read(pipe: Pipe, stream: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
    try:
        while True:
            message = await pipe.receive()
            with suppress(pydantic.ValidationError):
                await stream.send(SessionMessage(types.JSONRPCMessage.model_validate(message)))
    except ConnectionLost as end:
        await stream.send(end)  # through the stream, so that a last reply arrives first


async def _write(pipe: Pipe, stream: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for item in stream:
        pipe.send(item.message.model_dump(by_alias=True, mode="json", exclude_none=True))
