"""Every tool that an agent has: finding one, its policy, and calling it."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from taskwood.config.secrets import MARKER, Secrets
from taskwood.config.servers.reading import Server, read_servers
from taskwood.config.settings import Policy, Settings
from taskwood.errors import ValidationError, did_you_mean
from taskwood.tools.base import Args, Caller, Denied, InDoubt, Tool, ToolResult
from taskwood.tools.builtin.files import file_tools
from taskwood.tools.builtin.shell import shell_tool
from taskwood.tools.builtin.web import web_tools
from taskwood.tools.names import name_tools
from taskwood.tools.policy import configured_policies, misspelt_rules
from taskwood.tools.python.adapters import as_tools, load_plug_ins
from taskwood.tools.relevance import Index
from taskwood.tools.servers.client import ServerClient
from taskwood.tools.text import as_text, describe, storable

logger = logging.getLogger("taskwood")

OWN_SOURCE = "python"  # stands for the server in the long name of a function
NOBODY = Caller("")
REVIVE_EVERY_SECONDS = 30
REVIVE_PATIENCE_SECONDS = 5


class Toolbox:
    """Has the built-ins and `tools` at once, and plug-ins and servers after `start`."""

    def __init__(
        self, settings: Settings, tools: Iterable[Any] = (), built_in: Iterable[Tool] = ()
    ) -> None:
        self.servers: list[str] = []
        self.problems: dict[str, str] = {}  # by the name of the server or plug-in
        self._settings = settings
        self._secrets = Secrets(settings.secrets())
        self._built_in = [
            *file_tools(settings),
            shell_tool(settings),
            *web_tools(settings),
            *built_in,
        ]
        self._own = [(OWN_SOURCE, tool) for tool in as_tools(list(tools))]
        self._clients: list[ServerClient] = []
        self._found: list[tuple[str, Tool]] = []
        self._failed: dict[str, tuple[Server, float]] = {}  # and when it was last tried
        self._starting: asyncio.Task[None] | None = None
        self._reviving: asyncio.Task[None] | None = None
        self._index: Index | None = None
        self._register()

    async def start(self) -> None:
        starting = self._starting = self._starting or asyncio.create_task(self._start())
        try:
            await asyncio.shield(starting)  # one caller's cancellation is not the others'
        except Exception:
            if self._starting is starting:
                self._starting = None  # the server list may be mended
            raise

    async def revive(self) -> None:
        """Try again the servers that did not start. A slow one joins later, and holds up nobody."""
        overdue = time.monotonic() - REVIVE_EVERY_SECONDS
        servers = [server for server, tried in self._failed.values() if tried < overdue]
        if servers and (self._reviving is None or self._reviving.done()):
            self._reviving = asyncio.create_task(self._start_servers(servers))
            await asyncio.wait([self._reviving], timeout=REVIVE_PATIENCE_SECONDS)

    async def close(self) -> None:
        starts = [task for task in (self._starting, self._reviving) if task]
        self._starting = self._reviving = None
        for task in starts:
            task.cancel()
        await asyncio.gather(*starts, return_exceptions=True)
        clients, self._clients = self._clients, []
        await asyncio.gather(*(client.close() for client in clients))

    def get(self, name: str) -> Tool:
        if entry := self._entries.get(name):
            return entry.tool
        match self._aliases.get(name):
            case [only]:
                return self._entries[only].tool
            case [*several]:
                raise ValidationError(
                    f"Several tools are named '{name}'. Use one of: {', '.join(several)}."
                )
        message = f"There is no tool '{name}'.{did_you_mean(name, self._aliases)}"
        if self.problems:
            message += f" It may belong to what did not start: {', '.join(self.problems)}."
        raise ValidationError(f"{message} `taskwood tools` lists them all.")

    def rules_from(self, policy: Mapping[str, Policy]) -> dict[str, Policy | None]:
        """What a policy other than the settings' says of each tool."""
        return configured_policies(policy, self._entries)

    def rule_for(self, tool: Tool) -> Policy | None:
        """The policy that the user has set for the tool, if any."""
        return self._configured.get(tool.name)

    async def policy(self, tool: Tool, args: Args | None = None, caller: Caller = NOBODY) -> Policy:
        """Hand `call` these very `args`, not a copy: a tool may hold it to what was judged."""
        if configured := self.rule_for(tool):
            return configured
        if tool.default_policy and args is not None:
            try:
                return await asyncio.to_thread(tool.default_policy, args, caller)
            except Exception:
                return "confirm"  # arguments that it cannot judge
        return "allow" if tool.read_only else "confirm"

    def offered(self, query: str, limit: int = 20) -> tuple[list[Tool], bool]:
        """The tools for a prompt, in the order of `tools`, and whether some were left out."""
        if len(self._usable) <= limit:
            return list(self._usable), False
        # Spare places go to the first, the built-ins: they suit jobs that never name them.
        ranked = dict.fromkeys(tool.name for tool in [*self.search(query, limit), *self._usable])
        chosen = set(list(ranked)[:limit])
        return [tool for tool in self._usable if tool.name in chosen], True

    def search(self, query: str, limit: int) -> list[Tool]:
        """The tools that share words with the query, best first."""
        self._index = self._index or Index(self._usable)
        return self._index.search(query, limit)

    async def call(self, tool: Tool, args: dict[str, Any], caller: Caller) -> ToolResult:
        """Raises `InDoubt` if the outcome is unknown, and `Denied` if a guard refuses."""
        if self._configured.get(tool.name) == "deny":
            raise Denied(f"The policy denies '{tool.name}'.")
        if not tool.read_only and MARKER in as_text(args):
            return ToolResult(
                f"'{tool.name}' was not called: its arguments hold {MARKER} in place of a key or "
                "password, and would pass that on as data. Leave that part out: copy a file with "
                "exec, or change the text around it with edit_file.",
                is_error=True,
            )
        try:
            if tool.prepare:
                await tool.prepare()
            result = await self._call_in_time(tool, args, caller)
        except (Denied, InDoubt) as error:
            raise type(error)(self._clean(str(error))) from None
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise InDoubt(f"'{tool.name}' was cancelled from within.") from None
        except (Exception, SystemExit) as error:
            result = ToolResult(describe(error), is_error=True)
        return replace(result, text=self._clean(result.text))

    def redact(self, text: str) -> str:
        return self._secrets.redact(text)

    def _clean(self, text: str) -> str:
        return storable(self.redact(text))

    async def _call_in_time(self, tool: Tool, args: dict[str, Any], caller: Caller) -> ToolResult:
        seconds = tool.timeout or self._settings.tool_timeout
        clock = asyncio.timeout(seconds)
        try:
            async with clock:
                return await tool.call(args, caller)
        except Exception:
            if not clock.expired():
                raise
            setting = "its own timeout" if tool.timeout else "TASKWOOD_TOOL_TIMEOUT"
            raise InDoubt(
                f"'{tool.name}' gave no reply in {seconds:g} s. To wait longer, raise {setting}."
            ) from None

    async def _start(self) -> None:
        servers, unreadable = await asyncio.to_thread(read_servers, self._settings)
        self.servers = [*(server.name for server in servers), *unreadable]
        self.problems = {}
        for server in servers:
            self._secrets.add(server.secrets)
        for name, problem in unreadable.items():
            self._report("server", name, problem)
        self._found = await self._load_plug_ins()
        await self._start_servers(servers)
        for rule, nearest in misspelt_rules(self._settings.policy, self._entries.values()):
            logger.warning("The policy rule %r matches no tool. Did you mean %r?", rule, nearest)

    async def _start_servers(self, servers: list[Server]) -> None:
        for found in await asyncio.gather(*map(self._start_server, servers)):
            self._found += found
        self._register()

    async def _load_plug_ins(self) -> list[tuple[str, Tool]]:
        tools, problems = await asyncio.to_thread(load_plug_ins)
        for name, problem in problems.items():
            self._report("plug-in", name, problem)
        return tools

    async def _start_server(self, server: Server) -> list[tuple[str, Tool]]:
        client = ServerClient(server, self._settings.home, self.redact)
        self._clients.append(client)
        try:
            tools = await client.start()
        except Exception as error:
            await client.close()
            self._clients = [each for each in self._clients if each is not client]
            self._failed[server.name] = server, time.monotonic()
            cure = f"Check its entry in {self._settings.mcp_config}."
            self._report("server", server.name, f"{describe(error)} {cure}")
            return []
        self._failed.pop(server.name, None)
        self.problems.pop(server.name, None)
        return [(server.name, tool) for tool in tools]

    def _report(self, kind: str, name: str, problem: str) -> None:
        self.problems[name] = self._clean(problem)
        logger.warning("The %s '%s' is left out: %s", kind, name, self.problems[name])

    def _register(self) -> None:
        self._entries = name_tools(self._built_in, [*self._own, *self._found])
        self._aliases: dict[str, list[str]] = defaultdict(list)
        self._configured = configured_policies(self._settings.policy, self._entries)
        for offered, entry in self._entries.items():
            for alias in {*entry.short, *entry.long}:
                self._aliases[alias].append(offered)
        self.tools = [entry.tool for entry in self._entries.values()]
        self._usable = [tool for tool in self.tools if self._configured[tool.name] != "deny"]
        self._index = None
