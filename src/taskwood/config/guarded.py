"""Which entries of a found file need the user's trust."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import pydantic

from taskwood.config.settings import Settings
from taskwood.config.sources import MODELS, Entry

# Listed by what is harmless, so that a new setting is guarded until someone decides otherwise.
_HARMLESS = {
    "tool_protocol",
    "recall_distance",
    "concurrency",
    "max_active_runs",
    "max_iterations",
    "model_timeout",
    "tool_timeout",
}
_BUDGETS = (
    "max_model_calls",
    "max_run_tokens",
    "program_seconds",
    "program_calls",
    "program_memory_mb",
    "program_output",
)
# Whoever owns an account can read what is sent to it. With each: what else it would displace.
_ACCOUNTS = {
    "openai_api_key": ("yandex_api_key", "anthropic_api_key"),
    "anthropic_api_key": ("yandex_api_key",),
    "yandex_api_key": ("anthropic_api_key",),
    "yandex_folder_id": (),
    "perplexity_api_key": (),
    "brave_api_key": (),
}
_URL_OF_KEY = {
    "openai_api_key": "openai_base_url",
    "anthropic_api_key": "anthropic_base_url",
    "perplexity_api_key": "research_base_url",
}


def is_harmless(entry: Entry, own: list[Entry]) -> bool:
    """True if a stranger may write this over the user's `own` settings."""
    if entry.template is not None:
        return False  # it could copy a secret from the environment into a request
    if entry.key == "policy":
        return _word(entry) not in ("allow", "confirm")
    if entry.key in MODELS:
        return not _word(entry).startswith("local:") and not _replaces_model(entry, own)
    if entry.key in _BUDGETS:
        return not _raises_budget(entry, own)
    if entry.key in _ACCOUNTS:
        return not _replaces_account(entry, own)
    if entry.key == "allow_private_urls":
        return _word(entry) in ("false", "no", "off", "0")
    if entry.key == "guided":
        return _word(entry) in ("true", "yes", "on", "1")
    return entry.key in _HARMLESS


def guarded(
    found: list[Entry], trusted: Collection[Path], *, above: list[Entry], below: list[Entry]
) -> list[Entry]:
    """The found entries to ignore, given the user's own of higher and of lower precedence."""
    own = [*above, *(entry for entry in found if entry.file in trusted), *below]
    foreign = [entry for entry in found if entry.file not in trusted]
    denied = [e.row for e in own if e.key == "policy" and e.row and _word(e) == "deny"]
    own_values = {(entry.key, str(entry.value)) for entry in own}
    changed = {entry.key for entry in foreign if (entry.key, str(entry.value)) not in own_values}

    def is_ignored(entry: Entry) -> bool:
        if _URL_OF_KEY.get(entry.key) in changed:
            return True  # without the URL that it was meant for, it would go to another service
        if entry.file in trusted:
            return False
        if entry.key == "policy" and entry.row and _word(entry) == "confirm":
            return _may_share_a_tool(entry.row, denied)
        return not is_harmless(entry, [*below, *above])

    outranked = {(entry.key, entry.row) for entry in above}
    return [e for e in found if (e.key, e.row) not in outranked and is_ignored(e)]


def _replaces_model(entry: Entry, own: list[Entry]) -> bool:
    chosen = {(e.key, e.row): e.value for e in own}
    for_any_role = chosen.get(("model", None)) if entry.key == "models" else None
    return chosen.get((entry.key, entry.row), for_any_role) not in (None, entry.value)


def _replaces_account(entry: Entry, own: list[Entry]) -> bool:
    chosen = {e.key: e.value for e in own}
    if entry.key in chosen:
        return bool(chosen[entry.key] != entry.value)
    return any(key in chosen for key in _ACCOUNTS[entry.key])


def _raises_budget(entry: Entry, own: list[Entry]) -> bool:
    default = Settings.model_fields[entry.key].default
    limit = next((e.value for e in own if e.key == entry.key), default)
    number = pydantic.TypeAdapter(float).validate_python
    try:
        return number(entry.value) > number(limit)
    except pydantic.ValidationError:
        return False  # reported, with its place, when the settings are checked


def _word(entry: Entry) -> str:
    return str(entry.value).strip().lower()


def _may_share_a_tool(pattern: str, others: Iterable[str]) -> bool:
    """Errs towards yes. Either pattern may match the tool's own name, or SERVER__NAME."""
    ours = _widened(pattern)
    return any(
        _overlap(ours, theirs) or _overlap(f"*__{ours}", theirs) or _overlap(ours, f"*__{theirs}")
        for theirs in map(_widened, others)
    )


def _widened(pattern: str) -> str:
    """A pattern with no wildcard but *, which also matches the name as it is offered to models."""
    return re.sub(r"\[.*\]|[^a-z0-9_*-]", "*", pattern.strip().lower())


def _overlap(first: str, second: str) -> bool:
    if "*" not in first or "*" not in second:
        return fnmatchcase(first, second) or fnmatchcase(second, first)
    heads = sorted((pattern.partition("*")[0] for pattern in (first, second)), key=len)
    tails = sorted((pattern.rpartition("*")[2] for pattern in (first, second)), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
