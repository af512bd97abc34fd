"""Shows a request to /chat/completions to LangChain's callbacks, as a chat model's run."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config
from pydantic import Field

from taskwood.models.chat_model import config_for, messages_for
from taskwood.models.endpoint.completions import Completions
from taskwood.models.wire.answers import Answer, read, text_of
from taskwood.models.wire.request import Json, Request
from taskwood.text import as_json


class Reported:
    """With no callback around, LangChain is passed by, and costs nothing."""

    def __init__(self, completions: Completions) -> None:
        self._completions = completions

    async def send(self, request: Request) -> Answer:
        if not _is_watched():
            return await self._completions.send(request)
        run = EndpointCall(completions=self._completions, request=request, cache=False)
        await run.ainvoke(messages_for(request), config_for(request), **_parameters(request))
        return run.answer

    def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        return self._stream(request) if _is_watched() else self._completions.stream(request)

    async def _stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        run = EndpointCall(completions=self._completions, request=request, cache=False)
        chunks = run.astream(messages_for(request), config_for(request), **_parameters(request))
        async with aclosing(chunks):  # type: ignore[type-var]
            async for chunk in chunks:
                yield chunk.text
        yield run.answer


class EndpointCall(BaseChatModel):
    """One call. LangChain decides whether it is streamed; the answer is kept as it came."""

    completions: Any = Field(repr=False, exclude=True)
    request: Any = Field(repr=False, exclude=True)
    answer: Answer = Field(default=Answer({}), repr=False, exclude=True)

    @property
    def _llm_type(self) -> str:
        return "openai-compatible"

    @property
    def _identifying_params(self) -> Json:
        return {"model": self.completions.model}

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        own: LangSmithParams = {"ls_provider": "openai", "ls_model_name": self.completions.model}
        return super()._get_ls_params(stop, **kwargs) | own

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("It is only awaited.")

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        self.answer = await self.completions.send(self.request)
        text = text_of(self.answer.message.get("content"))
        message = AIMessage(text, tool_calls=self._calls(), **self._accounts())
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        async with aclosing(self.completions.stream(self.request)) as events:
            async for event in events:
                if isinstance(event, str):
                    yield ChatGenerationChunk(message=AIMessageChunk(content=event))
                else:
                    self.answer = event
        calls = [
            ToolCallChunk(name=call["name"], args=as_json(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(self._calls())
        ]
        last = AIMessageChunk(
            content="", tool_call_chunks=calls, chunk_position="last", **self._accounts()
        )
        yield ChatGenerationChunk(message=last)

    def _calls(self) -> list[Json]:
        calls = read(self.request, self.answer).calls
        return [{"name": call.name, "args": call.args, "id": str(uuid4())} for call in calls]

    def _accounts(self) -> Json:
        answer, usage = self.answer, self.answer.usage
        cache = {"cache_read": usage.cache_read_tokens, "cache_creation": usage.cache_write_tokens}
        return {
            "response_metadata": {
                "model_name": answer.model or self.completions.model,
                "finish_reason": answer.finish_reason or "stop",
            },
            "usage_metadata": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "input_token_details": cache,
            },
        }


def _is_watched() -> bool:
    return bool(get_async_callback_manager_for_config(ensure_config()).handlers)


def _parameters(request: Request) -> Json:
    """Only for callbacks to see."""
    return {key: value for key, value in request.body.items() if key != "messages"}
