"""Lists of MCP servers, as Claude Desktop, VS Code, Cursor and Gemini CLI write them."""

import json
import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from taskwood.core.errors import ConfigurationError, ValidationError
from taskwood.core.settings import Settings, is_web_address
from taskwood.inputs.documents import line_of, read_document
from taskwood.inputs.env_files import read_env_file
from taskwood.inputs.server_variables import Variables
from taskwood.inputs.settings import trusted_home
from taskwood.inputs.sources import ENV_FILE, variables_in
from taskwood.inputs.trust import is_trusted

Transport = Literal["stdio", "http", "sse"]

_TRANSPORTS: dict[str, Transport] = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}
_URL_KEYS = ("httpurl", "url", "serverurl")
_KEYS = (
    *("type", "transport", "command", "args", "env", "envFile", "cwd", "url", "httpUrl"),
    *("serverUrl", "headers", "timeout", "disabled", "enabled", "includeTools", "excludeTools"),
    "disabledTools",
)
_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini")
_SECRET_NAME = re.compile(
    r"secret|passw|(key|token|credentials?|auth|authorization|cookie|headers?|hash|session_string)$"
    r"|(^|_)(pass|pat)$|_pwd$",
    re.IGNORECASE,
)
_PUBLIC_HEADERS = ("accept", "content-type", "user-agent", "mcp-protocol-version")
_SHORTEST_SECRET = 6  # hiding every "1" or "true" would wreck the tools' results


@dataclass(frozen=True)
class Server:
    name: str
    transport: Transport
    command: str | None = None
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float | None = None  # seconds
    secrets: tuple[str, ...] = field(default=(), repr=False)
    include_tools: tuple[str, ...] | None = None  # None offers all
    exclude_tools: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        included = self.include_tools is None or tool in self.include_tools
        return included and tool not in self.exclude_tools


def read_servers(settings: Settings) -> tuple[list[Server], dict[str, str]]:
    """The servers that can be started, and by name what is wrong with each of the others."""
    path = settings.mcp_config
    if path is None:
        return [], {}
    try:
        entries, inputs = _listed(read_document(path))
    except ValidationError as error:
        raise ConfigurationError(str(error)) from None
    except ConfigurationError as error:
        raise ConfigurationError(f"{path}: {error}.") from None
    values = _trusted_variables(settings) | dict(os.environ)
    base = path.parent.parent if path.parent.name in _EDITOR_FOLDERS else path.parent
    servers, problems = [], {}
    for name, entry in entries.items():
        try:
            fields = _Fields(entry, "the entry")
            if not fields.flag("disabled", False) and fields.flag("enabled", True):
                variables = Variables(values, inputs, settings.workspace)
                servers.append(_server(name, fields, variables, base, settings.workspace))
        except ConfigurationError as error:
            place = f"{path}, line {line}" if (line := line_of(entry)) else path
            problems[name] = f"{place}: {str(error).rstrip('.')}."
    return servers, problems


def _trusted_variables(settings: Settings) -> dict[str, str]:
    path = Path.cwd() / ENV_FILE
    # A trusted file may have moved the home folder away from the one that records the trust.
    if path.is_file() and any(is_trusted(path, home) for home in (settings.home, trusted_home())):
        return variables_in(path)
    return {}


class _Fields:
    """A mapping whose keys are read in any letter case, and whose values are checked."""

    def __init__(self, mapping: Any, what: str) -> None:
        if not isinstance(mapping, dict):
            raise ConfigurationError(f"{what} should be an object")
        self.written: dict[str, Any] = mapping
        self._values: dict[str, Any] = {}
        for key, value in mapping.items():
            if _letters(key) in self._values:
                raise ConfigurationError(f"duplicate key '{key}'. Keep one of the two")
            self._values[_letters(key)] = None if _typed(value) is None else value

    def get(self, *keys: str) -> Any:
        values = (self._values.get(_letters(key)) for key in keys)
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


def _letters(key: str) -> str:
    return re.sub("[-_]", "", key.strip().lower())


def _typed(value: Any) -> Any:
    """What a YAML scalar stands for."""
    return getattr(value, "value", value)


def _text(value: Any, what: str) -> str:
    if value is None or isinstance(value, dict | list) or "\0" in str(value):
        raise ConfigurationError(f"{what} should be text")
    return str.__str__(value) if isinstance(value, str) else json.dumps(value)


def _listed(document: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The entries by name, and the defaults of VS Code's inputs."""
    top = _Fields(document, "the server list")
    mcp = top.get("mcp")
    inner = _Fields(mcp if isinstance(mcp, dict) else {}, "mcp")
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
    return isinstance(value, dict) and any(_letters(k) in ("command", *_URL_KEYS) for k in value)


def _server(
    name: str, fields: _Fields, variables: Variables, base: Path, workspace: Path
) -> Server:
    _refuse_misspelt_keys(fields)
    url = variables.fill(fields.text(*_URL_KEYS) or "").strip()
    transport = _transport(fields, url)
    if transport == "stdio":
        connection = _process(fields, variables, base, workspace)
    else:
        connection = _endpoint(fields, variables, url)
    return Server(
        name,
        transport,
        **connection,
        timeout=_timeout(fields),
        secrets=_secrets(connection, variables.used),
        include_tools=fields.texts("includeTools"),
        exclude_tools=fields.texts("excludeTools", "disabledTools") or (),
    )


def _refuse_misspelt_keys(fields: _Fields) -> None:
    """Editors add keys of their own, so only one that is nearly ours is taken for a slip."""
    known = {_letters(key): key for key in _KEYS}
    for key in fields.written:
        nearest = get_close_matches(_letters(key), known, n=1, cutoff=0.8)
        if nearest and fields.get(nearest[0]) is None and _letters(key) not in known:
            raise ConfigurationError(f"unknown key '{key}'. Write '{known[nearest[0]]}'")


def _transport(fields: _Fields, url: str) -> Transport:
    if declared := fields.text("type", "transport", "transportType"):
        if _letters(declared) not in _TRANSPORTS:
            raise ConfigurationError(f"the type '{declared}' is not stdio, http or sse")
        return _TRANSPORTS[_letters(declared)]
    if not url:
        return "stdio"
    if fields.get("command"):
        raise ConfigurationError("there is both a command and a url. Keep one, or give a type")
    ends_in_sse = url.partition("?")[0].rstrip("/").endswith("/sse")
    return "sse" if ends_in_sse and not fields.get("httpUrl") else "http"


def _process(fields: _Fields, variables: Variables, base: Path, workspace: Path) -> dict[str, Any]:
    env = {name: variables.fill(value) for name, value in fields.table("env").items()}
    if env_file := fields.text("envFile"):
        from_file = read_env_file(base / _home(variables.fill(env_file)), lambda name: True)
        env = {variable.name: variable.value for variable in from_file} | env
    command = _home(variables.fill(fields.text("command") or "").strip())
    if not command:
        raise ConfigurationError("there is no command to start. Give a command, or a url")
    args = [variables.fill(arg, left_to_server=env) for arg in fields.texts("args") or ()]
    cwd = base / _home(variables.fill(written)) if (written := fields.text("cwd")) else workspace
    if not os.path.isdir(cwd):  # noqa: PTH112 (Path.is_dir can raise)
        raise ConfigurationError(f"cwd names {cwd}, which is not a folder. Create it")
    if (
        fields.get("args") is None
        and " " in command
        and not re.search(r"[/\\]", command.split()[0])
    ):
        # Cursor takes a whole command line. A path with a space in it is left whole.
        try:
            command, *args = shlex.split(command.replace("\\", "\\\\"))
        except ValueError:
            raise ConfigurationError("a quote in command is not closed. Close it") from None
    return {"command": command, "args": tuple(map(_home, args)), "env": env, "cwd": cwd}


def _home(text: str) -> str:
    return str(Path.home()) + text[1:] if text == "~" or text.startswith(("~/", "~\\")) else text


def _endpoint(fields: _Fields, variables: Variables, url: str) -> dict[str, Any]:
    if not is_web_address(url):
        raise ConfigurationError("url should start with http:// or https://")
    headers = {n: variables.fill(value).strip() for n, value in fields.table("headers").items()}
    for name, value in headers.items():
        # An HTTP client would refuse it later, with the value in its message.
        if not (value.isascii() and value.isprintable()):
            raise ConfigurationError(f"the header {name} should hold only printable ASCII")
    return {"url": url, "headers": headers}


def _timeout(fields: _Fields) -> float | None:
    """Gemini CLI counts milliseconds; Cline and Roo, known by their own keys, count seconds."""
    if (written := fields.text("timeout")) is None:
        return None
    try:
        number = float(written)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ConfigurationError("timeout should be a number, of seconds or of milliseconds")
    in_seconds = number < 1000 or (
        number <= 3600 and fields.get("autoApprove", "alwaysAllow") is not None
    )
    return (number if in_seconds else number / 1000) or None


def _secrets(connection: dict[str, Any], used: Mapping[str, str]) -> tuple[str, ...]:
    args = connection.get("args", ())
    named = [*used.items(), *connection.get("env", {}).items()]
    named += [(flag, value) for flag, value in pairwise(args) if flag.startswith("--")]
    named += [arg.partition("=")[::2] for arg in args if "=" in arg]
    found = [value for name, value in named if _SECRET_NAME.search(name)]
    found += [
        v for n, v in connection.get("headers", {}).items() if n.lower() not in _PUBLIC_HEADERS
    ]
    for text in (connection.get("url", ""), *args, *(value for _, value in named)):
        found += _secrets_in_url(text)
    found += [
        m[1] for value in found if (m := re.search(r"(?i)(?:bearer|basic) +([^\s\"]+)", value))
    ]
    long_enough = {value for value in found if len(value) >= _SHORTEST_SECRET}
    return tuple(sorted(long_enough, key=lambda value: (-len(value), value)))


def _secrets_in_url(text: str) -> Iterator[str]:
    try:
        url = urlsplit(text)
    except ValueError:
        return
    if url.password:
        yield from (url.password, unquote(url.password))
    yield from (value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name))
