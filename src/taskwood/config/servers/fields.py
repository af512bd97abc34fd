"""The fields of a server list, read in any letter case and checked for their type."""

import json
import re
from typing import Any

from taskwood.errors import ConfigurationError


class Fields:
    def __init__(self, mapping: Any, what: str) -> None:
        if not isinstance(mapping, dict):
            raise ConfigurationError(f"{what} should be an object")
        self.written: dict[str, Any] = mapping
        self._values: dict[str, Any] = {}
        for key, value in mapping.items():
            if letters(key) in self._values:
                raise ConfigurationError(f"duplicate key '{key}'. Keep one of the two")
            self._values[letters(key)] = None if _typed(value) is None else value

    def get(self, *keys: str) -> Any:
        values = (self._values.get(letters(key)) for key in keys)
        return next((value for value in values if value is not None), None)

    def text(self, *keys: str) -> str | None:
        return None if (value := self.get(*keys)) is None else _text(value, keys[0])

    def texts(self, *keys: str) -> tuple[str, ...] | None:
        if (values := self.get(*keys)) is None:
            return None
        if not isinstance(values, list):
            raise ConfigurationError(f'{keys[0]} should be a list, such as ["one", "two"]')
        return tuple(_text(value, f"each of {keys[0]}") for value in values)

    def table(self, key: str) -> dict[str, str]:
        rows = self.get(key) or {}
        if not isinstance(rows, dict):
            raise ConfigurationError(f'{key} should be an object, such as {{"NAME": "value"}}')
        return {n: _text(v, f"{key}.{n}") for n, v in rows.items() if _typed(v) is not None}

    def flag(self, key: str, default: bool) -> bool:
        word = (self.text(key) or str(default)).lower()
        if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise ConfigurationError(f"{key} should be true or false")
        return word in ("true", "yes", "on", "1")


def letters(key: str) -> str:
    """What envFile, env_file and ENV-FILE have in common."""
    return re.sub("[-_]", "", key.strip().lower())


def _typed(value: Any) -> Any:
    """What a YAML scalar stands for."""
    return getattr(value, "value", value)


def _text(value: Any, what: str) -> str:
    if value is None or isinstance(value, dict | list) or "\0" in str(value):
        raise ConfigurationError(f"{what} should be text")
    return str.__str__(value) if isinstance(value, str) else json.dumps(value)
