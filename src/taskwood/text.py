"""Small helpers for text that people and models read."""

import json
import re
from typing import Any

# Escape sequences and direction marks would let a tool's text disguise itself on the screen.
_UNPRINTABLE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clip(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text[: 4 * limit].split()), limit)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda m: ascii(m[0])[1:-1], text.replace("\r\n", "\n"))


def as_json(value: Any) -> str:
    """JSON in which every script stays letters."""
    return json.dumps(value, ensure_ascii=False)


def encodable(text: str) -> str:
    """Half a surrogate pair becomes its escape, which inside JSON means the same."""
    return text.encode("utf-8", "backslashreplace").decode()
