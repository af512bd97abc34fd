"""Reads a failed attempt: is it worth repeating, and what must change first?"""

import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

FIRST_PAUSE = 0.5
RAISED = 0  # in place of a status: a LangChain model raised an error that has none
RETRIES, RETRIES_WHEN_THROTTLED = 3, 5

# No two servers word these alike, and few give a code.
OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit|overflow)|(prompt|input)( is)? too (long|large)"
    r"|too many (input )?tokens|maximum (model|prompt) length|reduce the length"
    r"|input tokens?( count)?.{0,40}(exceed|must be)|exceeds?.{0,40}token limit"
)
UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (\w+ )?(support|allow|permit|enabl|availab|implement)|unknown"
    r"|unrecogni[sz]ed|unexpected keyword|deprecated|requires --|no endpoints found"
    r"|only.{0,40}(supported|allowed)"
)
SUBJECTS = {
    "temperature": re.compile(r"temperature"),
    "max_tokens": re.compile(r"max_tokens"),
    "max_completion_tokens": re.compile(r"max_completion_tokens"),
    "stop": re.compile(r"\bstop(_?sequences)?\b"),
    "stream_options": re.compile(r"stream_options|include_usage"),
    "response_format": re.compile(r"response_format|json_schema"),
    "extra": re.compile(r"reasoning_(content|details)|extra_content"),
    "tools": re.compile(r"\btools\b|tool[ _](use|call|choice)|function[ _]?call|\bfunctions\b"),
}
IMAGES = re.compile(r"image|vision|multi-?modal|content.{0,20}must be a string")
ROLES = re.compile(r"roles must alternate|system (role|message|prompt).{0,30}(support|must be)")


class Fault(Exception):
    """One attempt failed. With no status, there was no answer at all."""

    def __init__(
        self, detail: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.detail, self.status, self.headers = detail, status, headers or {}
        self._words = detail[:2000].lower()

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
            isinstance(metadata, dict) and metadata.get("raw"),
        ]
        more = ", ".join(note for note in notes if isinstance(note, str) and note not in detail)
        return cls(f"{detail} ({more})" if more else detail, status, headers)

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (
            self._is_about_the_request and bool(OVERFLOW.search(self._words))
        )

    def refused(self) -> list[str]:
        """The features of a request that this fault blames, the likeliest first."""
        if not self._is_about_the_request:
            return []
        blamed = [
            name
            for name, words in (("images", IMAGES), ("roles", ROLES))
            if words.search(self._words)
        ]
        if UNSUPPORTED.search(self._words):
            blamed += [name for name, words in SUBJECTS.items() if words.search(self._words)]
        return blamed

    def pause(self, retries_so_far: int) -> float | None:
        """Seconds to wait before the same request is sent again; None if it should not be."""
        passing = self.status in (None, 200, 408, 409, 429) or (self.status or 0) >= 500
        if not passing and "tool_use_failed" not in self._words:  # Groq: the model misspelt a call
            return None
        if retries_so_far >= (RETRIES_WHEN_THROTTLED if self.status == 429 else RETRIES):
            return None
        # The jitter keeps tasks that were refused together from coming back together.
        backoff = FIRST_PAUSE * 2.0**retries_so_far * random.uniform(0.5, 1)
        return max(backoff, self._retry_after())

    @property
    def _is_about_the_request(self) -> bool:
        # llama.cpp and Ollama refuse with 500, and OpenRouter with 404.
        return self.status in (RAISED, 200, 400, 404, 415, 422, 500, 501)

    def _retry_after(self) -> float:
        value = self.headers.get("retry-after", "")
        with suppress(ValueError):
            return float(value)
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(value).timestamp() - time.time()
        return 0


@contextmanager
def as_faults(translate: Callable[[Exception], Fault]) -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        raise translate(error) from None
