"""Reads a failed attempt: is it worth repeating, and what must change first?"""

import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from taskwood.config.secrets import MARKER, Secrets
from taskwood.models import quirks

FIRST_PAUSE = 0.5
RAISED = 0  # in place of a status: a LangChain model raised an error that has none
RETRIES, RETRIES_WHEN_THROTTLED = 3, 5

# llama.cpp and Ollama refuse a request with 500, and OpenRouter with 404.
ABOUT_THE_REQUEST = (RAISED, 200, 400, 404, 415, 422, 500, 501)
# Each of these is the whole story, whatever else an error's words may seem to blame.
CONCLUSIVE = ("no_credit", "bad_call", "no_room_to_reply", "overflow")
BY_STATUS: dict[int | None, str] = {402: "no_credit", 413: "overflow"}
KEY_SHAPED = re.compile(r"\bsk-[\w*-]{8,}")  # a refusal may quote a key, partly starred


class Fault(Exception):
    """One attempt failed. With no status, there was no answer at all."""

    def __init__(
        self, detail: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.detail, self.status, self.headers = detail, status, headers or {}
        self.meanings = _meanings(detail, status)  # see `quirks`; the likeliest is first

    @classmethod
    def from_body(cls, body: Any, status: int, headers: Mapping[str, str] | None = None) -> "Fault":
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        if not isinstance(body, dict):
            return cls(str(body or "no reason given"), status, headers)
        code, metadata = str(body.get("code")), body.get("metadata")
        if status == 200 and re.fullmatch(r"[45]\d\d", code):
            status = int(code)
        detail = str(body.get("message") or body.get("detail") or body)
        # OpenRouter keeps the provider's own words under metadata.
        notes = [
            body.get("param"),
            body.get("code"),
            body.get("type"),
            isinstance(metadata, dict) and metadata.get("raw"),
        ]
        texts = dict.fromkeys(note for note in notes if isinstance(note, str))
        more = ", ".join(note for note in texts if note not in detail)
        return cls(f"{detail} ({more})" if more else detail, status, headers)

    def hide(self, secrets: list[str]) -> None:
        self.detail = KEY_SHAPED.sub(MARKER, Secrets(secrets).redact(self.detail))
        self.args = (self.detail,)

    def pause(self, retries_so_far: int) -> float | None:
        """Seconds to wait before the same request is sent again; None if it should not be."""
        passing = self.status in (None, 200, 408, 409, 429) or (self.status or 0) >= 500
        if "no_credit" in self.meanings or not (passing or "bad_call" in self.meanings):
            return None
        if retries_so_far >= (RETRIES_WHEN_THROTTLED if self.status == 429 else RETRIES):
            return None
        # The jitter keeps tasks that were refused together from coming back together.
        backoff = FIRST_PAUSE * 2.0**retries_so_far * random.uniform(0.5, 1)
        return max(backoff, self._retry_after())

    def _retry_after(self) -> float:
        value = self.headers.get("retry-after", "")
        with suppress(ValueError):
            return float(value)
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(value).timestamp() - time.time()
        return 0


def _meanings(detail: str, status: int | None) -> list[str]:
    if status in BY_STATUS:
        return [BY_STATUS[status]]
    found = quirks.meanings("error", detail)
    if status not in ABOUT_THE_REQUEST:
        return [meaning for meaning in found if meaning == "no_credit"]
    return found[:1] if found and found[0] in CONCLUSIVE else found


@contextmanager
def as_faults(translate: Callable[[Exception], Fault]) -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        raise translate(error) from None
