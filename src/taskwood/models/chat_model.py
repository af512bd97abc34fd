"""One attempt at a LangChain chat model. Slow to import: do that in a thread."""

import inspect
import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from pydantic import SecretStr

from taskwood.models.faults import RAISED, Fault, as_faults
from taskwood.models.messages import Usage
from taskwood.models.providers import NO_KEY
from taskwood.models.wire.answers import Answer, as_list, text_of
from taskwood.models.wire.request import LANGCHAIN, Json, Request

FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason")
CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


class ChatModel:
    url: str | None = None

    def __init__(
        self,
        model: Any,
        name: str,
        *,
        key_hint: str = "Check the key that the model was made with.",
        url_hint: str = "Check the address that the model was made with.",
        marks_cache: bool = False,  # Anthropic caches only what is marked
        close: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._model, self._marks_cache, self._close = model, marks_cache, close
        self._is_openai = hasattr(model, "root_async_client")  # ChatOpenAI and its heirs
        self.name, self.key_hint, self.url_hint = name, key_hint, url_hint
        fields = getattr(model, "__dict__", {}).values()
        values = [value.get_secret_value() for value in fields if isinstance(value, SecretStr)]
        self.secrets = [value for value in values if value != NO_KEY]

    async def send(self, request: Request) -> Answer:
        with as_faults(_fault):
            model, messages = self._bound(request), self._messages(request)
            reply = await model.ainvoke(messages, config_for(request), **self._options(request))
            return _answer(reply)

    async def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        whole = None
        with as_faults(_fault):
            model, messages = self._bound(request), self._messages(request)
            chunks = model.astream(messages, config_for(request), **self._options(request))
            async for chunk in chunks:
                whole = chunk if whole is None else whole + chunk
                yield text_of(chunk.content)
            answer = _answer(whole or AIMessage(""))
        yield answer

    async def close(self) -> None:
        """A model that was handed in belongs to whoever made it."""
        if self._close:
            await self._close()

    def _bound(self, request: Request) -> Any:
        model = self._model
        switches = {
            "use_responses_api": self._is_openai and request.needs_responses,
            "disable_streaming": "stream" in request.without,
        }
        if isinstance(model, BaseChatModel) and any(switches.values()):
            model = model.model_copy(update={name: True for name, on in switches.items() if on})
        if "tools" not in request.body:
            return model
        try:
            takes = inspect.signature(model.bind_tools).parameters.keys() & {"parallel_tool_calls"}
            more = {name: request.body[name] for name in takes if name in request.body}
            return model.bind_tools(request.body["tools"], **more)
        except (NotImplementedError, AttributeError):
            raise Fault("it does not support tools", RAISED) from None

    def _messages(self, request: Request) -> list[BaseMessage]:
        messages = messages_for(request)
        # The mark among the options serves a task's next turn; this one serves the next task.
        if self._marks_cache and messages and messages[0].type == "system":
            messages[0].content = [{"type": "text", "text": messages[0].text, **CACHE_MARK}]
        return messages

    def _options(self, request: Request) -> Json:
        names = ["temperature", "max_tokens", "stop"]
        options: Json = dict(CACHE_MARK) if self._marks_cache else {}
        if self._is_openai:
            names.append("max_completion_tokens")
            options["extra_headers"] = request.headers
        return options | {name: request.body[name] for name in names if name in request.body}


def config_for(request: Request) -> RunnableConfig:
    """LangChain adds the callbacks of the graph or the runnable that is calling."""
    metadata = {"taskwood_role": request.role, "taskwood_task": request.task}
    return {"run_name": request.role, "metadata": metadata}


def messages_for(request: Request) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    ids: dict[str, str] = {}
    for entry in request.body["messages"]:
        (message,) = convert_to_messages([{k: v for k, v in entry.items() if k != LANGCHAIN}])
        kept = entry.get(LANGCHAIN)
        if isinstance(message, AIMessage) and kept and len(kept["ids"]) == len(message.tool_calls):
            # Thinking blocks and signatures refer to the provider's own ids, so those come back.
            calls = []
            for call, id in zip(message.tool_calls, kept["ids"], strict=True):
                ids[str(call["id"])] = id
                calls.append({**call, "id": id})
            message = AIMessage(**kept["message"], tool_calls=calls)
        elif isinstance(message, ToolMessage):
            message.tool_call_id = ids.get(message.tool_call_id, message.tool_call_id)
        messages.append(message)
    return messages


def _answer(reply: AIMessage) -> Answer:
    calls = [
        {"name": call["name"], "arguments": call["args"]}
        for call in (*reply.tool_calls, *reply.invalid_tool_calls)
    ]
    metadata = reply.response_metadata
    reason = next((metadata[key] for key in FINISH_KEYS if metadata.get(key)), None)
    if metadata.get("status") == "incomplete":
        reason = (metadata.get("incomplete_details") or {}).get("reason") or "incomplete"
    parts = [reply.additional_kwargs, *as_list(reply.content)]
    message = {
        "content": reply.content,
        "refusal": [part.get("refusal") for part in parts if isinstance(part, dict)],
        "tool_calls": calls,
        LANGCHAIN: _reasoning(reply) if calls or reply.text else None,
    }
    return Answer(message, reason, _usage(reply), metadata.get("model_name"))


def _usage(reply: AIMessage) -> Usage:
    if not (usage := reply.usage_metadata):
        return Usage()
    cache: Json = dict(usage.get("input_token_details") or {})
    written = max(cache.get(key) or 0 for key in CACHE_WRITES)
    return Usage(
        usage["input_tokens"], usage["output_tokens"], cache.get("cache_read") or 0, written
    )


def _reasoning(reply: AIMessage) -> Json | None:
    """What the provider needs to see again with this turn, if anything."""
    ids = [call["id"] for call in reply.tool_calls]
    more = {
        k: v
        for k, v in reply.additional_kwargs.items()
        if v and k not in ("tool_calls", "function_call")
    }
    kinds = {part.get("type") for part in as_list(reply.content) if isinstance(part, dict)}
    if not (more or kinds - {"text", "tool_use"}) or not all(ids) or len(set(ids)) < len(ids):
        return None
    origin = {
        k: v
        for k, v in reply.response_metadata.items()
        if k in ("model_provider", "output_version")
    }
    message = {"content": reply.content, "additional_kwargs": more, "response_metadata": origin}
    try:
        return {"ids": ids, "message": json.loads(json.dumps(message))}
    except (TypeError, ValueError):
        return None


def _fault(error: Exception) -> Fault:
    """Each integration has errors of its own; most carry an HTTP status somewhere."""
    response = getattr(error, "response", None)
    places = ((error, "status_code"), (response, "status_code"), (error, "code"))
    codes = (getattr(holder, name, None) for holder, name in places)
    status = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)
    if status is None and not _is_passing(error):
        status = RAISED
    kind = ContextOverflowError if isinstance(error, ContextOverflowError) else type(error)
    return Fault(f"{kind.__name__}: {error}", status, getattr(response, "headers", None))


def _is_passing(error: Exception) -> bool:
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    return getattr(error, "is_retryable", False) or any(
        word in kinds for word in ("Connect", "Timeout", "TransportError")
    )
