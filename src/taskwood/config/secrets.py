"""Keeps keys and passwords out of text that is logged, stored or sent to a model."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MARKER = "[secret hidden by Taskwood]"

# What manuals say to write where no key is checked, in lower case and without punctuation.
_PLACEHOLDER = re.compile(
    r"(sk)?(lmstudio|(not|no|nokey)(needed|required|used)|dummy(key)?|placeholder|anything|x+)"
    r"|your(api)?(key|token)(here)?|changeme|password|postgres(ql)?"
)
_KEY_LINE = re.compile(r'^(?!-----|"\w+": )')  # not a PEM's frame, nor a field of a JSON file
_URL = re.compile(r"\w+://")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        self._replacements: list[tuple[str, str]] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        replacements = dict(self._replacements)
        for value in values:
            passwords = _URL_PASSWORD.findall(value)
            replacements |= {f":{password}@": f":{MARKER}@" for password in passwords}
            parts = value, *_pieces(value), *passwords, *map(unquote, passwords)
            for secret in filter(is_distinctive, parts):
                forms = secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")
                replacements |= dict.fromkeys(forms, MARKER)
        # The longest first, since one may hold another.
        self._replacements = sorted(replacements.items(), key=lambda pair: -len(pair[0]))

    def redact(self, text: str) -> str:
        for form, replacement in self._replacements:
            text = text.replace(form, replacement)
        return text


def _pieces(value: str) -> list[str]:
    """The lines of a key, which a log takes one by one, and the URLs of a list."""
    lines = [line.strip() for line in re.split(r"[\r\n]+|\\n", value)]
    keys = [line for line in lines if _KEY_LINE.search(line)]
    urls = re.split(r"[\s,]+(?=\w+://)", value) if _URL.match(value) else []
    return [*keys, *urls]


def is_distinctive(value: str) -> bool:
    """Whether it can be hidden wherever it occurs. "ollama" and "postgres" are also just words."""
    letters = re.sub(r"[\W_]", "", value.lower())
    is_mixed = re.search(r"\d", letters) and not letters.isdecimal()
    is_long = len(value) >= (6 if is_mixed else 8)
    return is_long and not _PLACEHOLDER.fullmatch(letters) and value not in MARKER
