"""Text on its way from a tool to the store and the prompts."""

import base64
import json
import re
from typing import Any

from pydantic_core import to_jsonable_python

from taskwood.errors import TaskwoodError
from taskwood.tools.base import InDoubt

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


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
    if isinstance(error, TaskwoodError | InDoubt):  # worded for the reader already
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return to_jsonable_python(value, fallback=str)
