"""One attempt at a LangChain chat model. Slow to import: do that in a thread."""

import json
from collections.abc import AsyncGenerator
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from pydantic import SecretStr

from taskwood.models.faults import RAISED, Fault, as_faults
from taskwood.models.messages import Usage
from taskwood.models.wire.answers import Answer, as_list, text_of
from taskwood.models.wire.request import Json, Request

FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason")


class ChatModel:
    key_hint = "Check the key that the model was made with."
    url_hint = "Check the address that the model was made with."

    def __init__(self, model: Any, name: str) -> None:
        self._model = model
        self._takes_headers = hasattr(model, "root_async_client")  # ChatOpenAI and its heirs
        self.label = f"'{name}'"
        fields = getattr(model, "__dict__", {}).values()
        self.secrets = [
            value.get_secret_value() for value in fields if isinstance(value, SecretStr)
        ]

    async def send(self, request: Request) -> Answer:
        with as_faults(_fault):
            model, messages = self._bound(request), _messages(request)
            return _answer(
                await model.ainvoke(messages, _config(request), **self._options(request))
            )

    async def stream(self, request: Request) -> AsyncGenerator[str | Answer]:
        whole = None
        with as_faults(_fault):
            chunks = self._model.astream(
                _messages(request), _config(request), **self._options(request)
            )
            async for chunk in chunks:
                whole = chunk if whole is None else whole + chunk
                if piece := text_of(chunk.content):
                    yield piece
            answer = _answer(whole or AIMessage(""))
        yield answer

    async def close(self) -> None:
        """The model belongs to whoever made it."""

    def _bound(self, request: Request) -> Any:
        if "tools" not in request.body:
            return self._model
        try:
            return self._model.bind_tools(request.body["tools"])
        except (NotImplementedError, AttributeError):
            raise Fault("it does not support tools", RAISED) from None

    def _options(self, request: Request) -> Json:
        options = {
            k: v for k, v in request.body.items() if k in ("temperature", "max_tokens", "stop")
        }
        return options | ({"extra_headers": request.headers} if self._takes_headers else {})


def _config(request: Request) -> RunnableConfig:
    # "nostream" keeps a plan's or a task's tokens out of LangGraph's `messages` stream.
    metadata = {"taskwood_role": request.role, "taskwood_task": request.task}
    return {"tags": ["nostream"], "run_name": request.role, "metadata": metadata}


def _messages(request: Request) -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    ids: dict[str, str] = {}
    for entry in request.body["messages"]:
        (message,) = convert_to_messages([{k: v for k, v in entry.items() if k != "langchain"}])
        kept = entry.get("langchain")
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
    metadata, usage = reply.response_metadata, reply.usage_metadata
    reason = next((metadata[key] for key in FINISH_KEYS if metadata.get(key)), None)
    return Answer(
        {"content": reply.content, "tool_calls": calls, "langchain": _reasoning(reply)},
        "length" if metadata.get("status") == "incomplete" else reason,
        Usage(usage["input_tokens"], usage["output_tokens"]) if usage else Usage(),
    )


def _reasoning(reply: AIMessage) -> Json | None:
    """What the provider needs to see again beside the calls, if anything."""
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
