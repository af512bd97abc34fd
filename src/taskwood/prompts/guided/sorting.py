"""Narrow questions about a text, asked apart: these a small model answers well."""

import re

from taskwood.engine.context import TaskContext
from taskwood.models.messages import Message, Options
from taskwood.prompts.roles import TEXTS
from taskwood.text import clip

LONGEST_TEXT = 2_000

_KIND = re.compile(r'^"(.+?)":', re.MULTILINE)
_EXAMPLE = re.compile(r"^- (.+) => (.+)$", re.MULTILINE)


async def needs_no_tool(context: TaskContext, request: str) -> bool:
    """A model that has begun to answer will say that it has booked the table."""
    kind = await _sort(context, TEXTS["guided/sort_request"], request)
    return kind in ("small talk", "general knowledge", "writing")


async def claims_a_change(context: TaskContext, report: str) -> bool:
    return await _sort(context, TEXTS["guided/sort_report"], report) == "done"


async def _sort(context: TaskContext, prompt: str, text: str) -> str:
    """The prompt has a line `"kind": meaning` for each kind, then any `- text => "kind"`."""
    messages = [Message("system", prompt.partition("\n- ")[0])]
    for example, kind in _EXAMPLE.findall(prompt):
        messages += [Message("user", example), Message("assistant", kind)]
    messages.append(Message("user", clip(text, LONGEST_TEXT)))
    held = Options(temperature=0, json_schema={"enum": _KIND.findall(prompt)})
    reply = await context.ask_model("executor", messages, options=held)
    return reply.text.strip().strip('"')
