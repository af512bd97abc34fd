"""Narrow questions about a text, asked apart: these a small model answers well."""

import re

from taskwood.engine.context import TaskContext
from taskwood.models.messages import Options
from taskwood.prompts.few_shot import read_prompt, with_examples
from taskwood.text import clip

LONGEST_TEXT = 2_000

_KIND = re.compile(r'^"(.+?)":', re.MULTILINE)


async def needs_no_tool(context: TaskContext, request: str) -> bool:
    """A model that has begun to answer will say that it has booked the table."""
    kind = await _sort(context, "guided/sort_request", request)
    return kind in ("small talk", "general knowledge", "writing")


async def claims_a_change(context: TaskContext, report: str) -> bool:
    return await _sort(context, "guided/sort_report", report) == "done"


async def _sort(context: TaskContext, prompt_name: str, text: str) -> str:
    """The prompt has a line `"kind": meaning` for each kind."""
    prompt, examples = read_prompt(prompt_name)
    messages = with_examples(prompt, examples, clip(text, LONGEST_TEXT))
    held = Options(temperature=0, json_schema={"enum": _KIND.findall(prompt)})
    reply = await context.ask_model("executor", messages, options=held)
    return reply.text.strip().strip('"')
