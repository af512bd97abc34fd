"""The executor's turns as they are checkpointed, and as the model reads them.

An entry is {"told": text}, or {"said": text, "calls": [...], "extra": {...}}.
- One that is told may have "complaint": what kind of fault it points out.
- One that is said may have "finish": the result of a `finish` that holds.
- It has "inline" if its one call is a program that it wrote as its text.
- Either may have "answers": the question to which it carries the user's answer.
A call gains "made" (the id of its call in the journal, which holds the result) or "reply". One of
`run_code` also gains "output", and "images": the ids of its calls that gave some.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from taskwood.clock import local_time
from taskwood.engine.context import TaskContext
from taskwood.memory.skills.files import SHOWN_AT_ONCE
from taskwood.models.messages import Message, Reply, ToolCall
from taskwood.prompts.offers import READ_SKILL, RUN_CODE
from taskwood.prompts.sections import as_data, share_of
from taskwood.runs.entries import Call, now
from taskwood.text import as_json
from taskwood.tools.names import OWN_PREFIX

Entry = dict[str, Any]


def told(text: str, **marks: Any) -> Entry:
    return {"told": text, **marks}


def said(reply: Reply) -> Entry:
    return {"said": reply.text, "calls": [asdict(c) for c in reply.calls], "extra": reply.extra}


def wrote_program(code: str, extra: dict[str, Any]) -> Entry:
    reply = Reply(
        f"```python\n{code}\n```",
        (ToolCall(OWN_PREFIX + RUN_CODE.name, {"code": code}),),
        extra=extra,
    )
    return said(reply) | {"inline": True}


def answered(answer: str | None) -> str:
    return f"It is {local_time(now())}. The user answers: {answer}"


def turns(transcript: list[Entry]) -> list[Entry]:
    return [entry for entry in transcript if "said" in entry]


def made_in(context: TaskContext, turn: Entry) -> list[Call]:
    return [context.run.calls[call["made"]] for call in turn["calls"] if "made" in call]


def messages_of(
    context: TaskContext, transcript: list[Entry], advice: Mapping[str, str] | None = None
) -> list[Message]:
    """`advice` is what to say after a result, by the id of its call."""
    messages = []
    for entry in transcript:
        if "told" in entry:
            messages.append(Message("user", entry["told"]))
            continue
        is_inline = entry.get("inline")
        calls = tuple(ToolCall(call["name"], call["args"]) for call in entry["calls"])
        messages.append(
            Message("assistant", entry["said"], () if is_inline else calls, extra=entry["extra"])
        )
        for call in entry["calls"]:
            if "made" in call:
                made = context.run.calls[call["made"]]
                messages.append(_result(made, share_of(len(calls)), (advice or {}).get(made.id)))
            else:
                images = [
                    url for id in call.get("images", ()) for url in context.run.calls[id].images
                ]
                messages.append(
                    Message("user" if is_inline else "tool", call["reply"], images=tuple(images))
                )
    return messages


def notes_on(call: Call) -> list[str]:
    """Whatever made a call differ from what the model asked for."""
    notes = [
        call.edited and f"The user changed the arguments to {as_json(call.args)}. That is final.",
        call.state == "replayed"
        and "This call was made before, and was not made again. Its result is old.",
        call.state == "skipped"
        and "This call was made before, and the user chose not to make it again.",
        call.state == "assumed" and "The user confirmed that this call happened.",
        call.result_lost and "Its result is unknown.",
    ]
    return [note for note in notes if note]


def _result(call: Call, limit: int, advice: str | None) -> Message:
    if call.tool in (READ_SKILL, READ_SKILL.removeprefix(OWN_PREFIX)):
        limit = SHOWN_AT_ONCE
    has_data = not call.result_lost and call.state != "skipped"
    data = [as_data(call.id, call.result, limit)] if has_data else []
    text = "\n".join(
        [*notes_on(call), *["The call failed."] * call.failed, *data, *filter(None, [advice])]
    )
    return Message("tool", text, images=tuple(call.images))
