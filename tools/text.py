"""Text on its way from a tool to the store and the prompts."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

from taskwood.errors import TaskwoodError
from taskwood.tools.base import InDoubt
from taskwood.tools.python.values import plain, written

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
    """JSON, unless it is text already. Never raises: a tool that returned has succeeded."""
    if isinstance(value, str):
        return value
    with suppress(Exception):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    with suppress(Exception):
        return json.dumps(plain(value), ensure_ascii=False)
    return written(value)


def portable(data: Any) -> Any:
    """JSON data that a LangGraph server can store and send: an integer past 64 bits is text."""

    def integer(digits: str) -> int | str:
        return int(digits) if -(2**63) <= int(digits) < 2**64 else digits

    return json.loads(storable(json.dumps(data, ensure_ascii=False)), parse_int=integer)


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
    return f"{type(error).__name__}: {written(error)}".removesuffix(": ")
