"""One attempt at an OpenAI-compatible endpoint, by whichever of its two APIs the model takes."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any
from urllib.parse import urlencode, urlsplit

import openai
from pydantic import SecretStr

from taskwood.models import connections
from taskwood.models.chat_model import ChatModel
from taskwood.models.endpoint.callbacks import Reported
from taskwood.models.endpoint.completions import Completions
from taskwood.models.faults import Fault
from taskwood.models.providers import NO_KEY, Provider
from taskwood.models.wire.answers import Answer
from taskwood.models.wire.request import Request

PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")


class Endpoint:
    def __init__(self, provider: Provider, timeout: float) -> None:
        url = urlsplit(provider.url)
        self.name = provider.model
        self.url: str | None = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        self.key_hint, self.url_hint = provider.key_hint, provider.url_hint
        secrets = provider.key, url.password and provider.url, urlencode(provider.query)
        self.secrets = [secret for secret in secrets if secret]

        self._client = _connect(provider, timeout)
        self._completions = Reported(Completions(self._client, self.name, self.secrets))
        self._responses: ChatModel | None = None

    async def send(self, request: Request) -> Answer:
        with _noting_no_responses(request):
            return await (await self._api(request)).send(request)

    async def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        with _noting_no_responses(request):
            async with aclosing((await self._api(request)).stream(request)) as events:
                async for event in events:
                    yield event

    async def close(self) -> None:
        await self._client.close()

    async def _api(self, request: Request) -> Reported | ChatModel:
        if not request.needs_responses:
            return self._completions
        self._responses = self._responses or await asyncio.to_thread(self._connect_responses)
        return self._responses

    def _connect_responses(self) -> ChatModel:
        from langchain_openai import ChatOpenAI

        # Given clients and a key, it makes none of its own from the OPENAI_* variables.
        model = ChatOpenAI(
            model=self.name,
            api_key=SecretStr(NO_KEY),
            root_async_client=self._client,
            async_client=self._client.chat.completions,
            client=self._client.chat.completions,
            openai_proxy=None,
            http_socket_options=(),
            use_responses_api=True,
            store=False,
            include=["reasoning.encrypted_content"],
        )
        return ChatModel(model, self.name)


def _connect(provider: Provider, timeout: float) -> openai.AsyncOpenAI:
    pool = connections.async_pool(provider.url, timeout)
    client = openai.AsyncOpenAI(
        base_url=provider.url,
        api_key=provider.key or NO_KEY,
        default_query=provider.query,
        http_client=pool,
        timeout=pool.timeout,
        max_retries=0,
    )
    # The client adds OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like from the environment.
    ambient = [] if provider.owns_openai_settings else list(client.default_headers)
    headers: dict[str, Any] = {
        name: openai.omit for name in ambient if name.lower() not in PLAIN_HEADERS
    }
    headers["Authorization"] = f"Bearer {provider.key or NO_KEY}"
    return client.with_options(default_headers=headers | provider.headers)


@contextmanager
def _noting_no_responses(request: Request) -> Iterator[None]:
    """A gateway may pass on OpenAI's advice to use an API that the gateway itself lacks."""
    try:
        yield
    except Fault as fault:
        if request.needs_responses and fault.status in (404, 405, 501):
            fault.meanings = ["responses"]
        raise
