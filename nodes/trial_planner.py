"""Planning for the trial model, which is too small for the planner's own prompt.

It gets two easy questions in place of one hard one: which tools, and then which words of the
request are their arguments. Each comes with the closest examples, and a schema for the reply.
"""

import asyncio
import json
import math
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from taskwood.core.errors import ValidationError
from taskwood.models.messages import Message, Options, Reply
from taskwood.tools.base import Tool

Ask = Callable[[Sequence[Message], Options], Awaitable[Reply]]
Call = dict[str, Any]  # {"tool": name, argument: value, ...}

_CHAT, _IMPOSSIBLE = "chat", "impossible"
_MAX_WORDS, _MAX_STEPS, _MAX_TOOLS, _MAX_EXAMPLES = 60, 2, 10, 12


@dataclass(frozen=True)
class _Example:
    request: str
    calls: list[Call]

    @property
    def tools(self) -> list[str]:
        return [call["tool"] for call in self.calls]


async def plan_simply(request: str, tools: Sequence[Tool], ask: Ask) -> dict[str, Any]:
    """A plan of direct steps, or `{"answer": ...}`. Raises ValidationError if it has neither."""
    if len(request.split()) > _MAX_WORDS:
        raise _cannot(f"the request is longer than {_MAX_WORDS} words")
    prompts = await asyncio.to_thread(_prompts)
    examples = [
        _Example(text, json.loads(calls))
        for text, calls in re.findall(r"^- (.+) => (.+)$", prompts["examples"], re.MULTILINE)
    ]
    by_name = {tool.name: tool for tool in tools}
    names = await _choose(request, tools, examples, prompts["choose"], ask)
    if names == [_CHAT]:
        messages = [Message("system", prompts["chat"]), Message("user", request)]
        reply = await ask(messages, Options(temperature=0, max_tokens=200))
        return {"answer": reply.text.strip()}
    if not all(name in by_name for name in names):
        raise _cannot("it found no tool that fits")
    calls = await _fill(request, [by_name[name] for name in names], examples, prompts["fill"], ask)
    items = [
        {"id": f"t{number}", "tool": call.pop("tool"), "args": call}
        for number, call in enumerate(calls, 1)
    ]
    return {"title": request, "items": items}


async def _choose(request, tools, examples, prompt, ask):
    shown = [
        tools[i]
        for i in sorted(_closest(request, [f"{t.name} {t.description}" for t in tools], _MAX_TOOLS))
    ]
    names = [tool.name for tool in shown]
    usable = [e for e in examples if set(e.tools) <= {*names, _CHAT, _IMPOSSIBLE}]
    covered = {name for example in usable for name in example.tools}
    usable += [_Example(_summary(t), [{"tool": t.name}]) for t in shown if t.name not in covered]
    close = [usable[i] for i in _closest(request, [e.request for e in usable], _MAX_EXAMPLES)]
    schema = {
        "anyOf": [
            {"type": "array", "items": {"enum": names}, "minItems": 1, "maxItems": _MAX_STEPS},
            {
                "type": "array",
                "items": {"enum": [_CHAT, _IMPOSSIBLE]},
                "minItems": 1,
                "maxItems": 1,
            },
        ]
    }
    return await _ask_json(
        ask, prompt, shown, [(e.request, e.tools) for e in close], request, schema
    )


async def _fill(request, chosen, examples, prompt, ask):
    names = [tool.name for tool in chosen]
    usable = [e for e in examples if e.tools == names] or [
        e for e in examples if len(e.calls[0]) > 1
    ]
    close = [usable[i] for i in _closest(request, [e.request for e in usable], 5)]
    values = [*_spans(request), "."]
    steps = [
        _call_schema(tool, values + ["{{tasks.t1}}"] * index) for index, tool in enumerate(chosen)
    ]
    schema = {"type": "array", "prefixItems": steps, "minItems": len(steps), "maxItems": len(steps)}
    return await _ask_json(
        ask, prompt, chosen, [(e.request, e.calls) for e in close], request, schema
    )


async def _ask_json(ask, prompt, tools, examples, request, schema):
    listing = "\n".join(dict.fromkeys(f"{tool.name}: {_summary(tool)}" for tool in tools))
    messages = [Message("system", Template(prompt).substitute(tools=listing))]
    for text, answer in reversed(examples):  # the closest comes last, where it counts most
        messages += (
            Message("user", text),
            Message("assistant", json.dumps(answer, ensure_ascii=False)),
        )
    messages.append(Message("user", request))
    reply = await ask(messages, Options(temperature=0, max_tokens=300, json_schema=schema))
    try:
        return json.loads(reply.text)
    except ValueError:
        raise _cannot("its plan could not be read") from None


def _call_schema(tool, values):
    properties = {"tool": {"const": tool.name}}
    for name, schema in tool.schema.get("properties", {}).items():
        if name in tool.schema.get("required", ()) or tool.name == "list_dir":
            properties[name] = (
                {"enum": values}
                if schema.get("type") == "string" and "enum" not in schema
                else schema
            )
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _spans(request: str) -> list[str]:
    """Each run of whole words, with and without the punctuation around it."""
    words = list(re.finditer(r"\S+", request))
    spans = []
    for index, first in enumerate(words):
        for last in words[index:]:
            span = request[first.start() : last.end()]
            spans.append(span.lstrip("\"'`«“(").rstrip("\"'`»”).,:;?!"))
    return [span for span in dict.fromkeys(spans) if span]


def _closest(request: str, texts: Sequence[str], count: int) -> list[int]:
    """The indices of the texts that share most rare trigrams with the request, nearest first."""
    wanted, grams = _trigrams(request), [_trigrams(text) for text in texts]
    frequency = Counter(gram for found in grams for gram in found)

    def likeness(index: int) -> float:
        shared = sum(
            math.log(1 + len(texts) / frequency[gram]) for gram in sorted(wanted & grams[index])
        )
        return shared / math.sqrt(1 + len(grams[index]))

    return sorted(range(len(texts)), key=likeness, reverse=True)[:count]


def _trigrams(text: str) -> set[str]:
    padded = f" {text.casefold().replace('_', ' ')} "
    return {padded[index : index + 3] for index in range(len(padded) - 2)}


def _summary(tool: Tool) -> str:
    first_sentence = re.split(r"(?<=\.)\s|\n", tool.description.strip())[0]
    return first_sentence[:120] or tool.name.replace("_", " ")


@cache
def _prompts() -> dict[str, str]:
    files = Path(__file__).with_name("prompts").glob("trial_*.md")
    return {f.stem.removeprefix("trial_"): f.read_text(encoding="utf-8").strip() for f in files}


def _cannot(cause: str) -> ValidationError:
    return ValidationError(
        f"The trial model cannot do this: {cause}. It plans only short, simple requests. For more, "
        "set OPENAI_API_KEY, or load a stronger model with TASKWOOD_MODEL=local:REPO_OR_PATH."
    )
