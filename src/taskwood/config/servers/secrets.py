"""Which parts of a server's entry must reach no log, store or prompt."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from taskwood.config.secrets import is_distinctive

_SECRET_NAME = re.compile(
    r"secret|passw|(key|token|credentials?|auth|authorization|cookie|headers?|hash|session_string)$"
    r"|(^|_)(pass|pat)$|(?-i:^[Pp]wd$)|_pwd$",
    re.IGNORECASE,
)
_PUBLIC_HEADERS = ("accept", "content-type", "user-agent", "mcp-protocol-version")
# Under any other name, such as JIRA_PROJECT_KEY or X-Org, a word or two is taken for a label.
_SURELY_SECRET_NAME = re.compile(
    r"secret|pass|pwd|token|credential|auth|cookie|session|(^|_)pat$"
    r"|(^|^--|^x-|(api|access|private|admin|master|license|signing|encryption)[-_]?)key$",
    re.IGNORECASE,
)
_LABEL = re.compile(r"(?=.{1,15}$)(([A-Z]?[a-z]+|[A-Z]+)([-_. ]|$)){1,3}")
_BEARER = re.compile(r'(?:bearer|basic) +([^\s"]+)', re.IGNORECASE)
_HEADER_LINE = re.compile(r"([\w-]+): *(.+)")
# It only looks ahead, since a value may hold fields of its own.
_FIELD = re.compile(
    r"""(?<![\w-])(?=([\w-]+)["']?\s*[:=]\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;,&"'{}]+)))"""
)
_URL = re.compile(r'\b\w[\w+]*://[^\s"]+')


def find_secrets(
    variables: Iterable[tuple[str, str]], args: Sequence[str], url: str, headers: Mapping[str, str]
) -> tuple[str, ...]:
    """The longest first, so that hiding one does not break up another."""
    named = [*variables]
    named += [(flag, value) for flag, value in pairwise(args) if re.fullmatch(r"--[\w-]+", flag)]
    named += [arg.partition("=")[::2] for arg in args if "=" in arg]
    texts = [url, *args, *headers.values(), *(value for _, value in named)]
    named += [field for text in texts for field in _fields_in(text)]
    suspects = [(name, value) for name, value in named if _SECRET_NAME.search(name)]
    suspects += [(n, value) for n, value in headers.items() if n.lower() not in _PUBLIC_HEADERS]
    found = {
        v for name, v in suspects if _SURELY_SECRET_NAME.search(name) or not _LABEL.fullmatch(v)
    }
    for name, value in suspects:
        found.update(_BEARER.findall(value))
        if name.lower().endswith("authorization"):  # after any scheme, such as Token or Bot
            found.add(value.rpartition(" ")[2])
    found |= {token for text in args for token in _BEARER.findall(text)}
    found |= {key for text in texts for link in _URL.findall(text) for key in _secrets_in_url(link)}
    return tuple(sorted(filter(is_distinctive, found), key=lambda value: (-len(value), value)))


def _fields_in(text: str) -> Iterator[tuple[str, str]]:
    """The named parts of a longer value: a connection string, a header's line, a cookie or JSON."""
    if header := _HEADER_LINE.fullmatch(text):
        yield header[1], header[2]
    for name, double, single, bare in _FIELD.findall(text):
        yield name, double or single or bare
        with suppress(ValueError):
            yield name, json.loads(f'"{double}"')


def _secrets_in_url(text: str) -> Iterator[str]:
    try:
        url = urlsplit(text)
    except ValueError:
        return
    if url.password:
        yield from (url.password, unquote(url.password))
        if not is_distinctive(url.password):
            yield f"://{url.username}:{url.password}@"
    yield from (value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name))
