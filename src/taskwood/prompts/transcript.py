"""The executor's turns as they are checkpointed, and as the model reads them.

An entry is {"told": text}, with "answers" if it is the user's answer to that question, or
{"said": text, "calls": [...], "extra": {...}}. A call gains "made" (the id of its call in the
journal, which holds the result) or "reply" (text of our own).
"""

from dataclasses import asdict
from typing import Any

from taskwood.engine.context import TaskContext
from taskwood.models.messages import Message, Reply, ToolCall
from taskwood.prompts.sections import as_data, share_of
from taskwood.runs.entries import Call
from taskwood.text import as_json

Entry = dict[str, Any]


def told(text: str) -> Entry:
    return {"told": text}


def said(reply: Reply) -> Entry:
    return {"said": reply.text, "calls": [asdict(c) for c in reply.calls], "extra": reply.extra}


def turns(transcript: list[Entry]) -> list[Entry]:
    return [entry for entry in transcript if "said" in entry]


def made_in(context: TaskContext, turn: Entry) -> list[Call]:
    return [context.run.calls[call["made"]] for call in turn["calls"] if "made" in call]


def messages_of(context: TaskContext, transcript: list[Entry]) -> list[Message]:
    messages = []
    for entry in transcript:
        if "told" in entry:
            messages.append(Message("user", entry["told"]))
            continue
        calls = tuple(ToolCall(call["name"], call["args"]) for call in entry["calls"])
        messages.append(Message("assistant", entry["said"], calls, extra=entry["extra"]))
        for call in entry["calls"]:
            if "made" in call:
                messages.append(_result(context.run.calls[call["made"]], share_of(len(calls))))
            else:
                messages.append(Message("tool", call["reply"]))
    return messages


def _result(call: Call, limit: int) -> Message:
    notes = [
        call.edited and f"The user changed the arguments to {as_json(call.args)}. That is final.",
        call.state == "replayed" and "This call was made before, and was not repeated. Its result:",
        call.result_lost and "The user confirmed that this call happened. Its result is unknown.",
        call.failed and "The call failed.",
    ]
    data = "" if call.result_lost else as_data(call.id, call.result, limit)
    text = "\n".join(part for part in [*notes, data] if part)
    return Message("tool", text, images=tuple(call.images))
