"""What a tool is, and the ways in which a call can end."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from taskwood.config.settings import Policy


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    images: tuple[str, ...] = ()  # data: URLs


class Denied(Exception):
    """A guard refused the call. Nothing happened, and nobody may work around it."""


class NoReply(Exception):
    """The call went out and no reply came back, so it may or may not have taken effect."""


class ConnectionLost(NoReply):
    """The connection dropped in mid-call. The next call opens a new one."""


@dataclass(frozen=True)
class Caller:
    """The run on whose behalf a tool is called."""

    run_id: str
    cache: dict[str, Any] = field(default_factory=dict)  # lives while the run is driven


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[dict[str, Any], Caller], Awaitable[ToolResult]]
    read_only: bool = False
    server: str | None = None
    is_research: bool = False
    shell_argument: str | None = None  # a shell reads this one, so references in it are quoted
    # For a tool whose default policy depends on the arguments. It may touch the disk.
    default_policy: Callable[[dict[str, Any]], Policy] | None = None
    timeout: float | None = None  # in place of the setting
    output_schema: dict[str, Any] | None = None  # of the result's text, where that is JSON
    # Runs before each call, off its clock. If it raises, the call is certain not to be made.
    prepare: Callable[[], Awaitable[None]] | None = None
