"""The commands that only look."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskwood.cli.session import RunId, Session

if TYPE_CHECKING:
    from rich.console import RenderableType

POLICY_STYLES = {"allow": "green", "confirm": "yellow", "deny": "red"}


def status(
    session: Session,
    run_id: RunId = None,
    watch: Annotated[bool, Option("--watch", help="Follow it while it is in progress.")] = False,
) -> None:
    """Show a run: its tree, its questions and its answer."""
    from taskwood.cli.terminal.live import attend, report

    run = session.agent.status(run_id)
    if watch:
        run = attend(session, run, asks=False)
    report(session, run, is_the_result=True)


def history(
    session: Session,
    limit: Annotated[int, Option("--limit", min=1, help="How many to show.")] = 20,
    status: Annotated[str | None, Option("--status", help="Only these, such as waiting.")] = None,
    everywhere: Annotated[bool, Option("--all", help="Of every workspace.")] = False,
) -> None:
    """List this workspace's runs, newest first."""
    runs = session.agent.history(limit=limit, status=status, everywhere=everywhere)

    def for_people() -> "RenderableType":
        from datetime import datetime

        from taskwood.cli.terminal.rendering import status_label, table

        rows = [
            [
                run.id,
                status_label(run.status),
                f"{datetime.fromisoformat(run.created_at).astimezone():%Y-%m-%d %H:%M}",
                run.title,
            ]
            for run in runs
        ]
        return table(["Run", "Status", "Started", "Title"], rows) if runs else "No runs yet."

    session.show({"runs": [run.to_dict() for run in runs]}, for_people)


def tools(session: Session) -> None:
    """List the tools, each with its policy."""
    found = session.agent.tools()

    def for_people() -> "RenderableType":
        from rich.text import Text

        from taskwood.cli.terminal.rendering import table
        from taskwood.text import one_line

        rows = [
            [
                tool["name"],
                Text(tool["policy"], POLICY_STYLES[tool["policy"]]),
                tool["server"] or "",
                one_line(tool["description"], 160),
            ]
            for tool in found
        ]
        return table(["Tool", "Policy", "Server", "Description"], rows)

    session.show({"tools": found}, for_people)
