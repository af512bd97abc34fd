"""The client of one model: it repeats and adapts a request until it is answered or time is up."""

import asyncio
import builtins
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol, TypeVar

from taskwood.config.secrets import MARKER, Secrets
from taskwood.config.settings import Settings
from taskwood.errors import ApiError, TimeoutError
from taskwood.models.faults import RAISED, Fault
from taskwood.models.messages import Reply
from taskwood.models.replies import THOUGHT_TAGS, without_surrogates
from taskwood.models.wire.answers import Answer, read
from taskwood.models.wire.request import Request
from taskwood.models.wire.shrink import shrink

logger = logging.getLogger("taskwood")
T = TypeVar("T")
Events = AsyncGenerator[str | Answer]

MAX_SHRINKS = 5
KEY_SHAPED = re.compile(r"\bsk-[\w*-]{8,}")  # a refusal may quote a key, partly starred


class Backend(Protocol):
    """Makes single attempts, and raises only `Fault`."""

    label: str
    key_hint: str
    url_hint: str
    secrets: list[str]

    async def send(self, request: Request) -> Answer: ...
    def stream(self, request: Request) -> Events: ...
    async def close(self) -> None: ...


class ModelClient:
    def __init__(self, backend: Backend, settings: Settings, *, in_text: bool) -> None:
        self._backend, self._settings = backend, settings
        self._refused = frozenset({"tools"} if in_text else ())

    async def complete(self, request: Request) -> Reply:
        request, answer = await self._persist(request, self._backend.send)
        return read(request, answer)

    async def stream(self, request: Request) -> AsyncGenerator[str | Reply]:
        """Repeats a request only until its first piece, since what was shown cannot be unsaid."""

        async def begin(request: Request) -> tuple[Events, str | Answer]:
            events = self._backend.stream(request)
            return events, await anext(events)

        request, (events, event) = await self._persist(request, begin)
        text, shown = "", False
        async with aclosing(events):
            while isinstance(event, str):
                if not shown:
                    text += event
                    event = _after_thought(text)
                if event:
                    shown = True
                    yield without_surrogates(event)
                event = await self._next(events)
        reply = read(request, event)
        if reply.text and not shown:
            yield reply.text
        yield reply

    async def close(self) -> None:
        await self._backend.close()

    async def _next(self, events: Events) -> str | Answer:
        try:
            async with asyncio.timeout(self._settings.model_timeout):
                return await anext(events)
        except builtins.TimeoutError:
            raise self._too_slow() from None
        except Fault as fault:
            raise self._explain(fault) from None

    async def _persist(
        self, request: Request, attempt: Callable[[Request], Awaitable[T]]
    ) -> tuple[Request, T]:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._settings.model_timeout
        request = replace(request, without=self._refused)
        retries = shrinks = 0
        fault = None
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    result = await attempt(request)
            except builtins.TimeoutError:
                is_unreachable = fault is not None and fault.status is None
                raise (
                    self._explain(fault) if fault and is_unreachable else self._too_slow()
                ) from None
            except Fault as raised:
                fault = raised
            else:
                self._remember(request)
                return request, result

            if fault.is_overflow:
                shorter = shrink(request.messages)
                if shrinks == MAX_SHRINKS or shorter == list(request.messages):
                    raise self._explain(fault)
                if not shrinks:
                    logger.warning(
                        "A prompt was too long for the model %s, and was shortened.",
                        self._backend.label,
                    )
                request, shrinks = replace(request, messages=shorter), shrinks + 1
            elif adapted := self._adapt(request, fault):
                request = adapted
            elif (pause := fault.pause(retries)) is not None and clock() + pause < deadline:
                await asyncio.sleep(pause)
                retries += 1
            else:
                raise self._explain(fault)

    def _adapt(self, request: Request, fault: Fault) -> Request | None:
        for feature in fault.refused():
            if feature == "tools" and self._settings.tool_protocol == "native":
                continue
            adapted = replace(request, without=request.without | {feature})
            if adapted.body != request.body:
                return adapted
        return None

    def _remember(self, request: Request) -> None:
        """Only a change that helped is kept. Images get another chance: one may have been bad."""
        learnt = request.without - self._refused
        if "images" in learnt:
            logger.warning(
                "The model %s refused an image, which was left out.", self._backend.label
            )
        if "tools" in learnt:
            logger.warning(
                "The model %s has no tool calling, so it is driven in text.", self._backend.label
            )
        self._refused |= learnt - {"images"}

    def _too_slow(self) -> TimeoutError:
        return TimeoutError(
            f"The model {self._backend.label} did not answer in {self._settings.model_timeout:g} "
            "seconds. If it is only slow, raise TASKWOOD_MODEL_TIMEOUT."
        )

    def _explain(self, fault: Fault) -> ApiError:
        backend, status = self._backend, fault.status
        detail = Secrets([*backend.secrets, *self._settings.secrets()]).redact(fault.detail)
        detail = without_surrogates(" ".join(KEY_SHAPED.sub(MARKER, detail).split())[:500]).rstrip(
            "."
        )
        causes = {None: "could not be reached", RAISED: "failed", 200: "sent a faulty reply"}
        cause = causes.get(status, f"failed with status {status}")
        message = f"The model {backend.label} {cause}: {detail}. {self._cure(fault)}"
        return ApiError(message.strip(), status or None)

    def _cure(self, fault: Fault) -> str:
        if fault.status in (401, 403):
            return self._backend.key_hint
        if fault.status in (None, 200, 405):
            return self._backend.url_hint
        if fault.is_overflow:
            return "Set TASKWOOD_MODEL to a model with a larger context, or offer fewer tools."
        if "tools" in fault.refused() and self._settings.tool_protocol == "native":
            return "Set TASKWOOD_TOOL_PROTOCOL to auto or text."
        if fault.status == 404:
            return f"Check the model's name in TASKWOOD_MODEL. {self._backend.url_hint}"
        if fault.status == 429:
            return "Check the account's limits, lower TASKWOOD_CONCURRENCY, or try again later."
        return "Try again later." if (fault.status or 0) >= 500 else ""


def _after_thought(text: str) -> str:
    """What may be shown of the beginning of a reply."""
    text = text.lstrip()
    for tag in THOUGHT_TAGS:
        if f"<{tag}>".startswith(text[: len(tag) + 2]):
            return text.partition(f"</{tag}>")[2].lstrip()
    return text
