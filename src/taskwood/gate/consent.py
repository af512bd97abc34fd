"""Asking the user about a call, and holding the call to what they were shown."""

import asyncio
from pathlib import Path
from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.gate.proposal import Confirm
from taskwood.gate.provenance import origins_of
from taskwood.runs.entries import Call, Question, QuestionKind
from taskwood.text import digest
from taskwood.tools.base import Caller, Preview, Tool


async def ask_approval(context: TaskContext, tool: Tool, call: Call, why: Confirm) -> Question:
    text = f"{why.warning} {context.run.phrases.approve.format(tool=tool.name)}".strip()
    preview = await preview_of(tool, call.args)
    return await _ask(
        context,
        call.id,
        "approval",
        text,
        tool,
        call,
        insists=why.insists,
        is_about_a_repeat=why.is_about_a_repeat,
        fingerprint=preview and preview.fingerprint,
        diff=preview and preview.diff and context.toolbox.redact(preview.diff),
    )


async def ask_about_doubt(
    context: TaskContext, tool: Tool | None, call: Call, caller: Caller
) -> Question:
    phrases = context.run.phrases
    if asked := question_about_doubt(context, call):
        return asked
    text = f"{call.result} {phrases.in_doubt.format(tool=call.tool)}".strip()
    if (
        tool
        and tool.output_so_far
        and (output := await asyncio.to_thread(tool.output_so_far, caller))
    ):
        text += f"\n{phrases.printed}\n{output}"
    preview = tool and await preview_of(tool, call.args)
    fingerprint = preview and preview.fingerprint
    return await _ask(context, f"{call.id}?", "in_doubt", text, tool, call, fingerprint=fingerprint)


def question_about_doubt(context: TaskContext, call: Call) -> Question | None:
    return context.question_about(f"{call.id}?")


async def still_covers(context: TaskContext, question: Question, tool: Tool) -> bool:
    """Whether the tool, the server, the workspace and the file are still those that were shown."""
    if question.tool != tool.name:
        return False
    if question.target is None:  # asked before format 3
        return True
    preview = await preview_of(tool, question.args or {})
    is_same_file = (preview and preview.fingerprint) == question.fingerprint
    return is_same_file and question.target == await _target(context, tool)


async def preview_of(tool: Tool, args: dict[str, Any]) -> Preview | None:
    return await asyncio.to_thread(tool.preview, args) if tool.preview else None


async def _ask(
    context: TaskContext,
    subject: str,
    kind: QuestionKind,
    text: str,
    tool: Tool | None,
    call: Call,
    **more: Any,
) -> Question:
    return await context.ask_user(
        subject,
        kind,
        text,
        tool=call.tool,
        args=call.args,
        server=call.server,
        changing=call.changing,
        origins=origins_of(context.run, context.task, call.args),
        target=tool and await _target(context, tool),
        request=call.request,
        **more,
    )


async def _target(context: TaskContext, tool: Tool) -> str:
    """A workspace that is a link may be pointed elsewhere while the question waits."""
    folder = Path(context.run.spec.workspace)
    workspace = str(await asyncio.to_thread(folder.resolve)) if tool.is_local else None
    return digest([tool.server, tool.endpoint, workspace])
