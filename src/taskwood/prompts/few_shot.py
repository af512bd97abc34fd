"""Prompts whose examples are shown as earlier turns."""

import json
import re
from collections.abc import Sequence
from typing import Any

from taskwood.models.messages import Message
from taskwood.prompts.roles import TEXTS

Example = tuple[str, Any]  # a request, and the right reply


def read_prompt(name: str) -> tuple[str, list[Example]]:
    """A prompt's instructions, and its lines of the form `- request => JSON`."""
    text = TEXTS[name]
    found = re.findall(r"^- (.+) => (.+)$", text, re.MULTILINE)
    return text.partition("\n- ")[0].strip(), [(asked, json.loads(told)) for asked, told in found]


def with_examples(prompt: str, examples: Sequence[Example], request: str) -> list[Message]:
    messages = [Message("system", prompt)]
    for asked, told in examples:
        messages.append(Message("user", asked))
        messages.append(Message("assistant", json.dumps(told, ensure_ascii=False)))
    return [*messages, Message("user", request)]
