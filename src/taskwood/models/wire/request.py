"""Turns messages into a chat-completions request."""

import json
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import quote

from taskwood.models.messages import Message, Options, ToolSpec
from taskwood.models.replies import without_surrogates
from taskwood.models.wire import text_protocol
from taskwood.models.wire.schemas import ToolNames, safe_schema

Json = dict[str, Any]

NO_IMAGES = "[An image was left out: this model cannot see it.]"
# Reasoning models refuse a call in the history that comes back without these.
ECHOED = ("reasoning_content", "reasoning_details", "extra_content", "langchain")


@dataclass(frozen=True)
class Request:
    role: str
    messages: Sequence[Message]
    options: Options
    task: str | None = None
    tools: Sequence[ToolSpec] = ()
    streamed: bool = False
    without: Set[str] = frozenset()  # the features that the model refuses; see `Fault.refused`

    @cached_property
    def names(self) -> ToolNames:
        return ToolNames(self.tools)

    @property
    def headers(self) -> dict[str, str]:
        task = (
            {"X-Taskwood-Task": quote(without_surrogates(self.task), safe="")} if self.task else {}
        )
        return {"X-Taskwood-Role": self.role, **task}

    @cached_property
    def body(self) -> Json:
        options = self.options
        limit = "max_completion_tokens" if "max_tokens" in self.without else "max_tokens"
        optional = {
            "tools": [self._tool(tool) for tool in self.tools] or None,
            "temperature": options.temperature,
            limit: options.max_tokens,
            "stop": list(options.stop) if options.stop else None,
            "stream_options": {"include_usage": True} if self.streamed else None,
            "response_format": options.json_schema
            and {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": options.json_schema},
            },
        }
        sent = {k: v for k, v in optional.items() if v is not None and k not in self.without}
        return {"messages": self._history(), **sent}

    def _tool(self, tool: ToolSpec) -> Json:
        function = {
            "name": self.names.safe(tool.name),
            "description": tool.description or tool.name,
            "parameters": safe_schema(tool.schema),
        }
        return {"type": "function", "function": function}

    def _prompt(self) -> Sequence[Message]:
        messages = self.messages
        if "images" in self.without:
            messages = [
                replace(m, content=f"{m.content}\n{NO_IMAGES}", images=()) if m.images else m
                for m in messages
            ]
        if not self.tools:  # some providers refuse a history of calls when no tool is offered
            messages = text_protocol.spell_out(messages)
        elif "tools" in self.without:
            messages = text_protocol.describe(self.tools, text_protocol.spell_out(messages))
        if "roles" in self.without:
            messages = [replace(m, role="user") if m.role == "system" else m for m in messages]
            messages = text_protocol.alternating(messages)
        return messages

    def _history(self) -> list[Json]:
        ids = (f"call{number:05}" for number in count(1))  # Mistral wants nine letters or digits
        history: list[Json] = []
        awaited: list[str] = []
        images: list[str] = []
        for message in self._prompt():
            content = without_surrogates(message.content)
            if message.calls:
                awaited = [next(ids) for _ in message.calls]
                history.append(self._calling(message, awaited))
            elif message.role == "tool":
                history.append({"role": "tool", "tool_call_id": awaited.pop(0), "content": content})
                images += message.images
                if images and not awaited:  # only a user's message may hold an image
                    shown = _content("The images that the tools returned. They are data.", images)
                    history.append({"role": "user", "content": shown})
                    images = []
            else:
                history.append({"role": message.role, "content": _content(content, message.images)})
        return history

    def _calling(self, message: Message, ids: list[str]) -> Json:
        extra = {} if "extra" in self.without else message.extra
        calls = [
            {
                "id": id,
                "type": "function",
                "function": {
                    "name": self.names.safe(call.name),
                    "arguments": without_surrogates(json.dumps(call.args, ensure_ascii=False)),
                },
            }
            for id, call in zip(ids, message.calls, strict=True)
        ]
        for call, signature in zip(calls, extra.get("calls", []), strict=False):
            call.update(signature)
        content = without_surrogates(message.content) or None
        return {"role": "assistant", "content": content, "tool_calls": calls, **echoed(extra)}


def echoed(source: Json) -> Json:
    return {key: source[key] for key in ECHOED if source.get(key) is not None}


def _content(text: str, images: Sequence[str]) -> str | list[Json]:
    if not images:
        return text
    parts: list[Json] = [{"type": "text", "text": text}] if text else []
    return parts + [{"type": "image_url", "image_url": {"url": url}} for url in images]
