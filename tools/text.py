"""Text on its way from a tool to the store and the prompts."""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from pydantic_core import to_jsonable_python

from taskwood.core.errors import TaskwoodError
from taskwood.tools.base import NoReply

# A shorter one, such as the placeholder key "ollama", is also an ordinary word.
SHORTEST_SECRET = 8
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        self._forms: list[str] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        forms = set(self._forms)
        for value in values:
            for secret in (value, *_URL_PASSWORD.findall(value)):
                if len(secret) >= SHORTEST_SECRET:
                    forms |= {secret, json.dumps(secret)[1:-1], quote(storable(secret), safe="")}
        self._forms = sorted(forms, key=len, reverse=True)  # one may hold another

    def redact(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "[redacted]")
        return text


def storable(text: str) -> str:
    """Postgres refuses NUL, and UTF-8 refuses half of a surrogate pair."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=_plain)


def image_url(data: bytes) -> str | None:
    """A data: URL, if this is an image of a kind that models read."""
    for kind, start in _IMAGES.items():
        if start.match(data):
            return f"data:{kind};base64,{base64.b64encode(data).decode()}"
    return None


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TaskwoodError | NoReply):  # worded for the reader already
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return to_jsonable_python(value, fallback=str)
