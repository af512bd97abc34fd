"""The variables that editors allow in a server list: ${VAR}, ${env:VAR}, ${input:id} and others."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from taskwood.errors import ConfigurationError

_REFERENCE = re.compile(r"\$\{([^{}]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_][\w()]*)(?::-(.*))?", re.DOTALL)


class Variables:
    """Fills in one server's entry, and keeps what it used, since that may be secret."""

    def __init__(self, values: Mapping[str, str], inputs: Mapping[str, str], workspace: Path):
        self._values = values
        self._inputs = inputs
        self._predefined = {
            "workspaceFolder": str(workspace),
            "workspaceRoot": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "cwd": str(workspace),
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        self.used: dict[str, str] = {}

    def fill(self, text: str, *, left_to_server: Collection[str] = ()) -> str:
        """One pass: a value is never read as a template."""

        def replacement(match: re.Match[str]) -> str:
            braced, bare = match.groups()
            name = bare or braced
            if name in left_to_server and name not in self._values:
                return match[0]  # as with mcp-remote, which fills in its own arguments
            if bare is None:
                return self._braced(braced)
            # A dollar sign in a password or a script is no variable; "$API_KEY" alone is one.
            if bare in self._values or (match[0] == text and bare.isupper()):
                return self._lookup(bare, default=None)
            return match[0]

        return _REFERENCE.sub(replacement, text)

    def _braced(self, reference: str) -> str:
        if reference in self._predefined:
            return self._predefined[reference]
        if reference.startswith("input:"):
            name = reference.removeprefix("input:")
            return self._lookup(re.sub(r"\W", "_", name).upper(), self._inputs.get(name))
        if variable := _VARIABLE.fullmatch(reference):
            return self._lookup(variable[1], default=variable[2])
        raise ConfigurationError(f"only an editor can fill in ${{{reference}}}. Write its value")

    def _lookup(self, name: str, default: str | None) -> str:
        value = self._values.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise ConfigurationError(
                f"the variable {name} is not set. Set it in the environment, or in .env and then "
                "run `taskwood trust`"
            )
        self.used[name] = value
        return value
