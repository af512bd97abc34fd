"""Requests to /chat/completions.

They go through OpenAI's client and not through `ChatOpenAI`, which raises on arguments that come
as an object or encoded twice, and drops the reasoning that other providers want back.
"""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import httpx2
import openai

from taskwood.models.endpoint.deltas import Deltas
from taskwood.models.faults import Fault, as_faults
from taskwood.models.messages import Usage
from taskwood.models.providers import NO_KEY
from taskwood.models.wire.answers import Answer, as_list, text_of
from taskwood.models.wire.request import LANGCHAIN, Json, Request


class Completions:
    def __init__(self, client: openai.AsyncOpenAI, model: str, secrets: list[str]) -> None:
        self._client, self._secrets = client, secrets
        self._headers: Json = {"Authorization": openai.omit} if client.api_key == NO_KEY else {}
        self.model = model

    async def send(self, request: Request) -> Answer:
        with self._faults():
            return _whole((await self._post(request, request.body)).json())

    async def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        with self._faults():
            async with aclosing(await self._post(request, request.stream_body)) as response:
                if "text/event-stream" not in response.headers.get("content-type", ""):
                    answer = _whole(json.loads(await response.aread()))
                    yield text_of(answer.message.get("content"))
                    yield answer
                    return
                async with aclosing(_streamed(response)) as events:
                    async for event in events:
                        yield event

    async def _post(self, request: Request, body: Json) -> httpx2.Response:
        messages = [{k: v for k, v in m.items() if k != LANGCHAIN} for m in body["messages"]]
        return await self._client.post(
            "/chat/completions",
            cast_to=httpx2.Response,
            body={"model": self.model, **body, "messages": messages},
            options={"headers": self._headers | request.headers},
            stream=bool(body.get("stream")),
        )

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with as_faults(_fault):
                yield
        except Fault as fault:
            fault.hide(self._secrets)  # callbacks see it
            raise


def _whole(body: Any) -> Answer:
    choice = _choice(body)
    if not isinstance(message := choice.get("message"), dict):
        raise Fault(f"this is no chat completion: {str(body)[:200]}", 200)
    return Answer(message, choice.get("finish_reason"), _usage(body) or Usage(), _model(body))


async def _streamed(response: httpx2.Response) -> AsyncGenerator[str | Answer]:
    """OpenAI's own reader hides [DONE], which is all that some streams end with."""
    deltas, reason, usage, model, is_done = Deltas(), None, Usage(), None, False
    async for event in httpx2.EventSource(response, max_event_size=None):
        if is_done := event.data.startswith("[DONE]"):
            break
        if not event.data.strip():
            continue
        chunk = json.loads(event.data)
        choice = _choice(chunk)
        reason = choice.get("finish_reason") or reason
        usage, model = _usage(chunk) or usage, _model(chunk) or model
        if not isinstance(delta := choice.get("delta"), dict) or not any(delta.values()):
            continue
        if choice.get("finish_reason") == "content_filter" and delta.get("content"):
            deltas = Deltas()  # Yandex's filter takes back all that came before
        deltas.add(delta)
        yield text_of(delta.get("content"))
    if reason is None and not is_done:
        raise Fault("the stream ended before the reply did", 200)
    yield Answer(deltas.message(), reason, usage, model)


def _fault(error: Exception) -> Fault:
    if isinstance(error, openai.APIStatusError):
        return Fault.from_body(error.body, error.status_code, error.response.headers)
    if isinstance(error, openai.APIConnectionError):
        return Fault(str(error.__cause__ or "") or error.message)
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


def _model(body: Any) -> str | None:
    name = body.get("model") if isinstance(body, dict) else None
    return name if isinstance(name, str) and name.isprintable() else None


def _usage(body: Any) -> Usage | None:
    if not isinstance(body, dict) or not isinstance(usage := body.get("usage"), dict):
        return None
    details = usage.get("prompt_tokens_details")
    cache = details if isinstance(details, dict) else {}
    counts = (
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        cache.get("cached_tokens"),
        cache.get("cache_write_tokens"),
    )
    return Usage(*(int(count) if count.isdecimal() else 0 for count in map(str, counts)))
