"""What every command shares: its flags, its agent, its output and its exit codes."""

import functools
import inspect
import json
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from taskwood.cli.process import discard_typed_keys
from taskwood.errors import TaskwoodError, ValidationError
from taskwood.text import printable

if TYPE_CHECKING:
    from datetime import timedelta

    from rich.console import Console, RenderableType

    from taskwood.agent.facade import Agent

COMPLETED, FAILED, BAD_INPUT, WAITING, INTERRUPTED = 0, 1, 2, 3, 130

RunId = Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: the current plan.")]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel="Every command", show_default=False)


class Session:
    def __init__(
        self,
        *,
        as_json: Annotated[bool, _flag("--json", "Print one JSON document.")] = False,
        verbose: Annotated[bool, _flag("--verbose", "Log each step, as JSON lines.")] = False,
        model: Annotated[str | None, _flag("--model", "Overrides TASKWOOD_MODEL.")] = None,
        mcp_config: Annotated[Path | None, _flag("--mcp-config", "A list of MCP servers.")] = None,
        workspace: Annotated[Path | None, _flag("--workspace", "Where file tools work.")] = None,
    ) -> None:
        self.as_json, self.verbose = as_json, verbose
        self.overrides: dict[str, Any] = {
            "model": model,
            "mcp_config": mcp_config and mcp_config.expanduser().absolute(),
            "workspace": workspace,
        }
        self.run_id: str | None = None  # the run that Ctrl-C would interrupt
        self._agent: Agent | None = None
        logger = logging.getLogger("taskwood")
        logger.handlers, logger.propagate = [_Notices()], False
        logger.setLevel(logging.DEBUG if verbose else logging.WARNING)

    @functools.cached_property
    def out(self) -> "Console":
        from rich.console import Console

        return Console(highlight=False, markup=False, emoji=False)

    @functools.cached_property
    def err(self) -> "Console":
        from rich.console import Console

        return Console(stderr=True, highlight=False, markup=False, emoji=False)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    @property
    def agent(self) -> "Agent":
        if self._agent is None:
            from taskwood.agent.facade import Agent

            if self.can_ask:
                self._offer_trust()
            self._agent = Agent(**self.overrides)
            if not sys.stderr.isatty():
                self._agent._services.notices.audience = "nobody"
        return self._agent

    def agent_for(self, run_id: str | None) -> "Agent":
        """A run that was started in another folder goes on there, with that folder's settings."""
        agent = self.agent
        if run_id is not None and agent.settings.workspace == Path.cwd():
            folder = Path(agent._services.runs.spec(run_id).workspace)
            if folder != agent.settings.workspace and folder.is_dir():
                self.note(f"Run {run_id} belongs to {folder}, and goes on there.")
                self.close()
                self.overrides |= {"home": agent.settings.home, "workspace": None}
                if "TASKWOOD_MCP_CONFIG" in os.environ:  # it may be a relative path
                    self.overrides["mcp_config"] = agent.settings.mcp_config
                os.chdir(folder)
        return self.agent

    def show(self, data: Any, for_people: Callable[[], "RenderableType"]) -> None:
        """The command's result, on standard output."""
        if self.as_json:
            print(json.dumps(data, ensure_ascii=False, indent=2))
        elif isinstance(shown := for_people(), str):
            print(printable(shown))
        else:
            self.out.print(shown)

    def note(self, text: str, style: str = "dim") -> None:
        self.err.print(printable(text), style=style, soft_wrap=True)

    def close(self) -> None:
        if self._agent is not None:
            self._agent.close()
            self._agent = None

    def _offer_trust(self) -> None:
        from taskwood.config import trust
        from taskwood.config.loading import trusted_home

        folder, home = Path.cwd(), trusted_home()
        files = trust.untrusted_files(folder, home)
        if files and not trust.was_declined(folder, home):
            names = ", ".join(file.name for file in files)
            powers = "start programs, set URLs or instruct the model"
            self.note(f"This folder has files that can {powers}: {names}", "")
            discard_typed_keys()
            agrees = typer.confirm("Do you trust them?", default=False, err=True)
            (trust.trust if agrees else trust.decline)(folder, home)


def command(function: Callable[..., int | None]) -> Callable[..., None]:
    """Gives a function whose first parameter is a `Session` the flags of every command."""
    shared = inspect.signature(Session).parameters
    _, *own = inspect.signature(function).parameters.values()

    @functools.wraps(function)
    def wrapper(**arguments: Any) -> None:
        session = Session(**{name: arguments.pop(name) for name in shared})
        try:
            with closing(session):
                code = function(session, **arguments)
        except TaskwoodError as error:
            session.note(f"Error: {error}", "red")
            code = BAD_INPUT
        except KeyboardInterrupt:
            hint = session.run_id and f" To go on: taskwood execute {session.run_id}"
            session.note(f"Stopped.{hint or ''}", "yellow")
            code = INTERRUPTED
        raise typer.Exit(code or COMPLETED)

    parameters = [*own, *shared.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def parse_duration(text: str) -> "timedelta":
    from datetime import timedelta

    match = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match:
        raise ValidationError(f"{text!r} is no length of time. Write it like 90s, 30m, 12h or 7d.")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


class _Notices(logging.Handler):
    """Looks up standard error each time, as the live tree replaces it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        print(label + printable(self.format(record)), file=sys.stderr, flush=True)
