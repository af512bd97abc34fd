"""Small helpers for text that people and models read."""

import json
from typing import Any


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text[: 4 * limit].split()), limit)


def as_json(value: Any) -> str:
    """JSON in which every script stays letters."""
    return json.dumps(value, ensure_ascii=False)


def encodable(text: str) -> str:
    """Half a surrogate pair becomes its escape, which inside JSON means the same."""
    return text.encode("utf-8", "backslashreplace").decode()
