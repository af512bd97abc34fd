"""The commands that look after an installation."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskwood.cli.session import BAD_INPUT, COMPLETED, Session, parse_duration
from taskwood.errors import ConfigurationError

if TYPE_CHECKING:
    from rich.console import RenderableType


def doctor(session: Session) -> int:
    """Check the settings, the model, each server and the store, and say how to mend each."""
    from taskwood.agent.upkeep.doctor import Finding, check_up

    try:
        agent = session.agent
    except ConfigurationError as error:
        findings, code = [Finding("settings", ok=False, detail=str(error))], BAD_INPUT
    else:
        findings, code = agent._loop.call(check_up(agent._services)), COMPLETED

    def for_people() -> "RenderableType":
        from taskwood.cli.terminal.rendering import icon, table

        rows = [[icon("completed" if f.ok else "failed"), f.name, f.detail] for f in findings]
        return table(["", "Check", "Finding"], rows)

    verdict = {"ok": all(finding.ok for finding in findings), "checks": list(map(vars, findings))}
    session.show(verdict, for_people)
    return code


def trust(
    session: Session,
    revoke: Annotated[bool, Option("--revoke", help="Take the trust back.")] = False,
) -> None:
    """Let this folder's files start servers, set URLs, loosen the policy and instruct the model."""
    from taskwood.config import trust as decisions
    from taskwood.config.loading import trusted_home

    folder, home = Path.cwd(), trusted_home()
    if revoke:
        decisions.distrust(folder, home)
        files, said = [], f"The files in {folder} are no longer trusted."
    elif files := decisions.trust(folder, home, session.overrides["mcp_config"]):
        said = f"Trusted, as they are now: {', '.join(file.name for file in files)} in {folder}"
    else:
        said = f"There is nothing to trust: {folder} has no settings, server list or AGENTS.md."
    session.show({"folder": str(folder), "trusted": list(map(str, files))}, lambda: said)


def prune(
    session: Session,
    older_than: Annotated[str, Option("--older-than", help="Such as 12h or 30d.")] = "30d",
) -> None:
    """Delete old runs that have ended, in every workspace. Waiting ones stay."""
    pruned = session.agent.prune(parse_duration(older_than))
    session.show({"pruned": pruned}, lambda: f"Runs deleted: {len(pruned)}")
