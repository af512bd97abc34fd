"""The layout of a server list: where its entries are, and which other files it draws on."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from taskwood.config.env_files import read_env_file
from taskwood.config.servers.fields import Fields, letters
from taskwood.config.servers.variables import Variables
from taskwood.config.sources import ENV_FILE, is_found
from taskwood.errors import ConfigurationError, ValidationError
from taskwood.formats.documents import read_document

URL_KEYS = ("httpurl", "url", "serverurl")
_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini")


def base_of(server_list: Path) -> Path:
    """The folder at which the list's relative paths start."""
    folder = server_list.parent
    return folder.parent if folder.name in _EDITOR_FOLDERS else folder


def env_file_of(fields: Fields, variables: Variables, base: Path) -> Path | None:
    written = fields.text("envFile")
    return base / expand_tilde(variables.fill(written)) if written else None


def env_files(server_list: Path, folder: Path, workspace: Path) -> list[Path]:
    """What the entries name as `envFile`, for a command run in `folder`. Faults are passed over."""
    try:
        entries, inputs = listed(read_document(server_list)) if is_found(server_list) else ({}, {})
    except (ConfigurationError, ValidationError):
        return []
    values = dict(os.environ)
    with suppress(ConfigurationError):
        if entries and is_found(folder / ENV_FILE):
            found = read_env_file(folder / ENV_FILE, matters=lambda _: False)
            values = {variable.name: variable.value for variable in found} | values
    variables, base, paths = Variables(values, inputs, workspace), base_of(server_list), []
    for entry in entries.values():
        with suppress(ConfigurationError):
            paths.append(env_file_of(Fields(entry, "the entry"), variables, base))
    return [path for path in paths if path and "\0" not in str(path)]


def listed(document: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The entries by name, and the defaults of VS Code's inputs."""
    top = Fields(document, "the server list")
    mcp = top.get("mcp")
    inner = Fields(mcp if isinstance(mcp, dict) else {}, "mcp")
    sections = [top.get(key) for key in ("mcpServers", "servers", "mcp.servers")]
    sections = [section for section in (*sections, inner.get("servers")) if section is not None]
    if not sections and (not document or any(map(_is_entry, document.values()))):
        sections = [{name: entry for name, entry in document.items() if isinstance(entry, dict)}]
    if not sections:
        raise ConfigurationError('no servers are listed. Put them under "mcpServers"')
    entries: dict[str, Any] = {}
    for section in sections:
        if not isinstance(section, dict):
            raise ConfigurationError("the servers should be an object, with a name for each")
        if twice := entries.keys() & section.keys():
            raise ConfigurationError(f"the server '{min(twice)}' is listed twice. Keep one")
        entries |= section
    allowed, excluded = inner.texts("allowed"), inner.texts("excluded") or ()
    wanted = {n: e for n, e in entries.items() if n in (allowed or entries) and n not in excluded}
    inputs = top.get("inputs") or inner.get("inputs")
    return wanted, {
        str(item["id"]): str(item["default"])
        for item in (inputs if isinstance(inputs, list) else ())
        if isinstance(item, dict) and "id" in item and "default" in item
    }


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and any(letters(k) in ("command", *URL_KEYS) for k in value)


def expand_tilde(text: str) -> str:
    return str(Path.home()) + text[1:] if text == "~" or text.startswith(("~/", "~\\")) else text
