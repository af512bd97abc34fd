"""`taskwood metrics`."""

from typing import TYPE_CHECKING

from taskwood.cli.session import Session

if TYPE_CHECKING:
    from rich.console import RenderableType

    from taskwood.runs.record import Json

BREAKDOWNS = (
    (
        "byRole",
        "Role",
        {"calls": "Calls", "inputTokens": "Tokens in", "outputTokens": "Tokens out"},
    ),
    ("byTool", "Tool", {"calls": "Calls", "failed": "Failed"}),
)


def metrics(session: Session) -> None:
    """Count calls, failures, tokens, cost and time, across all stored runs."""
    found = session.agent.metrics()
    session.show(found, lambda: _for_people(found) if found["runs"] else "No runs yet.")


def _for_people(found: "Json") -> "RenderableType":
    from rich.console import Group

    from taskwood.agent.outline import about
    from taskwood.cli.terminal.rendering import table

    statuses = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in found["byStatus"].items())
    times = [f"{name} {s:.1f}s" for name, s in found["runSeconds"].items() if s is not None]
    totals = [
        ["Runs", f"{found['runs']:,}: {statuses}"],
        [
            "Time",
            f"{found['durationSeconds']:,.1f}s" + f"; a run: {', '.join(times)}" * bool(times),
        ],
        ["Model calls", f"{found['modelCalls']:,}"],
        ["Tokens", f"{found['inputTokens']:,} in, {found['outputTokens']:,} out"],
        ["Cost", "unknown" if found["costUsd"] is None else about(found["costUsd"])],
        ["Tool calls", f"{found['toolCalls']:,}, of which {found['toolCallsFailed']:,} failed"],
        ["Reflections", f"{found['reflections']:,}"],
        ["Confirmations", f"{found['confirmations']:,}"],
        ["Skills created", f"{found['skillsCreated']:,}"],
    ]
    parts: list[RenderableType] = [table(["All runs", ""], totals)]
    for key, subject, columns in BREAKDOWNS:
        uses = sorted(found[key].items(), key=lambda entry: -entry[1]["calls"])
        rows = [[name, *(f"{use[column]:,}" for column in columns)] for name, use in uses]
        parts += ["", table([subject, *columns.values()], rows)] if rows else []
    return Group(*parts)
