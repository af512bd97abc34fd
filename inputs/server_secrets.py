"""Which parts of a server's entry must reach no log, store or prompt."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

_SECRET_NAME = re.compile(
    r"secret|passw|(key|token|credentials?|auth|authorization|cookie|headers?|hash|session_string)$"
    r"|(^|_)(pass|pat)$|_pwd$",
    re.IGNORECASE,
)
_PUBLIC_HEADERS = ("accept", "content-type", "user-agent", "mcp-protocol-version")
_SHORTEST_SECRET = 6  # hiding every "1" or "true" would wreck the tools' results
_CREDENTIAL = re.compile(r'(?:bearer|basic) +([^\s"]+)', re.IGNORECASE)


def find_secrets(
    variables: Iterable[tuple[str, str]], args: Sequence[str], url: str, headers: Mapping[str, str]
) -> tuple[str, ...]:
    """The longest first, so that hiding one does not break up another."""
    named = [*variables]
    named += [(flag, value) for flag, value in pairwise(args) if re.fullmatch(r"--[\w-]+", flag)]
    named += [arg.partition("=")[::2] for arg in args if "=" in arg]
    found = {value for name, value in named if _SECRET_NAME.search(name)}
    found |= {value for name, value in headers.items() if name.lower() not in _PUBLIC_HEADERS}
    found |= {token for text in (*found, *args) for token in _CREDENTIAL.findall(text)}
    for text in (url, *args, *(value for _, value in named)):
        found.update(_secrets_in_url(text))
    long_enough = (value for value in found if len(value) >= _SHORTEST_SECRET)
    return tuple(sorted(long_enough, key=lambda value: (-len(value), value)))


def _secrets_in_url(text: str) -> Iterator[str]:
    try:
        url = urlsplit(text)
    except ValueError:
        return
    if url.password:
        yield from (url.password, unquote(url.password))
    yield from (value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name))
