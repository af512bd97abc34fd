"""Which parts of a server's entry must reach no log, store or prompt."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from taskwood.config.secrets import is_distinctive

_SECRET_NAME = re.compile(
    r"secret|passw|(key|token|credentials?|auth|authorization|cookie|headers?|hash|session_string)$"
    r"|(^|_)(pass|pat)$|_pwd$",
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
_CREDENTIAL = re.compile(r'(?:bearer|basic) +([^\s"]+)', re.IGNORECASE)


def find_secrets(
    variables: Iterable[tuple[str, str]], args: Sequence[str], url: str, headers: Mapping[str, str]
) -> tuple[str, ...]:
    """The longest first, so that hiding one does not break up another."""
    named = [*variables]
    named += [(flag, value) for flag, value in pairwise(args) if re.fullmatch(r"--[\w-]+", flag)]
    named += [arg.partition("=")[::2] for arg in args if "=" in arg]
    suspects = [(name, value) for name, value in named if _SECRET_NAME.search(name)]
    suspects += [(n, value) for n, value in headers.items() if n.lower() not in _PUBLIC_HEADERS]
    found = {
        v for name, v in suspects if _SURELY_SECRET_NAME.search(name) or not _LABEL.fullmatch(v)
    }
    found |= {token for _, value in suspects for token in _CREDENTIAL.findall(value)}
    found |= {token for text in args for token in _CREDENTIAL.findall(text)}
    for text in (url, *args, *(value for _, value in named)):
        found.update(_secrets_in_url(text))
    return tuple(sorted(filter(is_distinctive, found), key=lambda value: (-len(value), value)))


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
