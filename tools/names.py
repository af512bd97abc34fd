"""The names by which tools are known, and the one under which each is offered."""

import keyword
import re
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import sha256

from taskwood.tools.base import Tool

MAX_LENGTH = 64
OWN_PREFIX = "taskwood__"


@dataclass(frozen=True)
class Names:
    short: tuple[str, ...]  # a tool's own name: as spelt, and safe for providers
    long: tuple[str, ...]  # the same for SOURCE__NAME


@dataclass(frozen=True)
class Entry(Names):
    tool: Tool  # under the name by which it is offered


def name_tools(built_in: list[Tool], others: list[tuple[str, Tool]]) -> dict[str, Entry]:
    """Entries by offered name. `others` pairs each tool with its server or other source."""
    theirs = {safe_name(tool.name) for _, tool in others}
    entries = {entry.tool.name: entry for entry in (_built_in(tool, theirs) for tool in built_in)}
    longs = [f"{source}__{tool.name}" for source, tool in others]
    uses = Counter([*entries, *(safe_name(tool.name) for _, tool in others)])
    uses.update(map(safe_name, longs))
    for (_, tool), long in zip(others, longs, strict=True):
        short = safe_name(tool.name)
        offered = next((n for n in (short, safe_name(long)) if uses[n] == 1), None)
        offered = offered or _with_digest(long)
        named = replace(tool, name=offered)
        entries[offered] = Entry((tool.name, short), (long, safe_name(long), offered), named)
    return entries


def _built_in(tool: Tool, theirs: set[str]) -> Entry:
    if not tool.yields_name:
        return Entry((tool.name,), (), tool)
    long = OWN_PREFIX + tool.name
    if tool.name in theirs:
        return Entry((), (long,), replace(tool, name=long))
    return Entry((tool.name,), (long,), tool)


def safe_name(name: str) -> str:
    """Providers take ASCII letters, digits, `_` and `-`, 64 at most."""
    if name.isascii() and 0 < len(name) <= MAX_LENGTH:
        return _ascii(name)
    return _with_digest(name)


def python_name(name: str) -> str:
    """As a program calls it."""
    spelt = name.replace("-", "_")
    return spelt if spelt.isidentifier() and not keyword.iskeyword(spelt) else f"tool_{spelt}"


def _ascii(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _with_digest(name: str) -> str:
    digest = sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{_ascii(name).strip('_')[: MAX_LENGTH - 9] or 'tool'}_{digest}"
