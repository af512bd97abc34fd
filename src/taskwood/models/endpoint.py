"""One attempt at an OpenAI-compatible endpoint. Slow to import: do that in a thread.

Requests go through the client that ChatOpenAI exposes, not through `ainvoke`, which raises on
arguments that come as an object or encoded twice, and drops the reasoning that some providers
want back. No callback runs either, so no token can reach a graph's `messages` stream.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from taskwood.models.faults import Fault, as_faults
from taskwood.models.messages import Usage
from taskwood.models.providers import Provider
from taskwood.models.wire.answers import Answer, as_list, text_of
from taskwood.models.wire.request import Json, Request

PATH = "/chat/completions"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")


class Endpoint:
    def __init__(self, provider: Provider, timeout: float) -> None:
        self._provider = provider
        # The caller keeps the deadline. This limit tells a dead address from a slow model.
        self._timeout = openai.Timeout(None, connect=min(10, timeout / 2))
        self._unused: openai.AsyncOpenAI | None = self._connect()
        self._clients: dict[asyncio.AbstractEventLoop, openai.AsyncOpenAI] = {}
        self._headers = self._own_headers(self._unused)

        url = urlsplit(provider.url)
        address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        self.label = f"'{provider.model}' at {address}"
        self.key_hint, self.url_hint = provider.key_hint, provider.url_hint
        secrets = provider.key, url.password and provider.url, url.query
        self.secrets = [secret for secret in secrets if secret]

    async def send(self, request: Request) -> Answer:
        client, arguments = await self._client(), self._arguments(request)
        with as_faults(_fault):
            body = await client.post(PATH, cast_to=object, **arguments)
        choice = _choice(body)
        if not isinstance(message := choice.get("message"), dict):
            raise Fault(f"this is no chat completion: {str(body)[:200]}", 200)
        return Answer(message, choice.get("finish_reason"), _usage(body) or Usage())

    async def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        client, arguments = await self._client(), self._arguments(request, stream=True)
        pieces, reason, usage = [], None, Usage()
        with as_faults(_fault):
            chunks = await client.post(
                PATH,
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
                **arguments,
            )
            async with chunks:
                async for chunk in chunks:
                    choice = _choice(chunk)
                    reason = choice.get("finish_reason") or reason
                    usage = _usage(chunk) or usage
                    delta = choice.get("delta")
                    if isinstance(delta, dict) and (piece := text_of(delta.get("content"))):
                        pieces.append(piece)
                        yield piece
        if reason is None:
            raise Fault("the stream ended before the reply did", 200)
        yield Answer({"content": "".join(pieces)}, reason, usage)

    async def close(self) -> None:
        client = self._clients.pop(asyncio.get_running_loop(), None)
        if client:
            await client.close()

    async def _client(self) -> openai.AsyncOpenAI:
        """One pool for each event loop: a connection works only in the loop that opened it."""
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            client, self._unused = self._unused, None
            client = client or await asyncio.to_thread(self._connect)
            for ended in [other for other in list(self._clients) if other.is_closed()]:
                self._clients.pop(ended, None)
            self._clients.setdefault(loop, client)
        return self._clients[loop]

    def _connect(self) -> openai.AsyncOpenAI:
        provider = self._provider
        is_remote = urlsplit(provider.url).hostname not in LOOPBACK  # a proxy cannot reach loopback
        chat = ChatOpenAI(
            model=provider.model,
            base_url=provider.url,
            api_key=SecretStr(provider.key or "none"),  # or it would read OPENAI_API_KEY
            timeout=self._timeout,
            max_retries=0,
            openai_proxy=None,
            http_socket_options=(),
            http_async_client=openai.DefaultAsyncHttpxClient(trust_env=is_remote),
        )
        client: openai.AsyncOpenAI = chat.root_async_client
        return client

    def _own_headers(self, client: openai.AsyncOpenAI) -> dict[str, Any]:
        provider = self._provider
        # The client adds OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like from the environment.
        ambient = [] if provider.owns_openai_settings else list(client.default_headers)
        omitted = {name: openai.omit for name in ambient if name.lower() not in PLAIN_HEADERS}
        bearer = f"Bearer {provider.key}" if provider.key else openai.omit
        return {**omitted, "Authorization": bearer, **provider.headers}

    def _arguments(self, request: Request, **more: Any) -> Json:
        body = {"model": self._provider.model, **request.body, **more}
        return {"body": body, "options": {"headers": self._headers | request.headers}}


def _fault(error: Exception) -> Fault:
    if isinstance(error, openai.APIStatusError):
        return Fault.from_body(error.body, error.status_code, error.response.headers)
    if isinstance(error, openai.APIConnectionError):
        return Fault(str(error.__cause__ or "") or error.message)
    if isinstance(error, openai.APIError):  # an error event in a stream
        return Fault.from_body(error.body or error.message, 200)
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
        return Fault("the reply is not JSON", 200)
    # In a stream, the HTTP library's errors come unwrapped.
    return Fault(str(error) or type(error).__name__)


def _choice(body: Any) -> Json:
    if not isinstance(body, dict):
        return {}
    choice = next((entry for entry in as_list(body.get("choices")) if isinstance(entry, dict)), {})
    if error := body.get("error") or choice.get("error"):
        raise Fault.from_body(error, 200)
    if choice.get("finish_reason") == "error":
        raise Fault("the provider broke off its reply", 200)
    return choice


def _usage(body: Any) -> Usage | None:
    if not isinstance(body, dict) or not isinstance(usage := body.get("usage"), dict):
        return None
    counts = (str(usage.get(key)) for key in ("prompt_tokens", "completion_tokens"))
    return Usage(*(int(count) if count.isdecimal() else 0 for count in counts))
