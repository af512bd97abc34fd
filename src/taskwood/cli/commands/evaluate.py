"""The command that scores a model on a suite of jobs."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from taskwood.cli.session import Session
from taskwood.errors import ValidationError, did_you_mean

if TYPE_CHECKING:
    from rich.console import RenderableType

    from taskwood.evaluation.suite import Job


def evaluate(
    session: Session,
    suite: Annotated[str, Argument(metavar="SUITE", help="A file, or `office`: the one shipped.")],
    only: Annotated[
        list[str] | None, Option("--only", metavar="ID", help="Just these jobs, such as 'ru-*'.")
    ] = None,
) -> None:
    """Score the model on a suite of jobs, in a simulated office."""
    import asyncio

    from taskwood.config.loading import load_settings
    from taskwood.evaluation.reading import read_suite

    chosen = read_suite(suite)
    if only:
        chosen.jobs = _matching(chosen.jobs, only)
    if session.overrides["mcp_config"] or session.overrides["workspace"]:
        raise ValidationError(
            "eval uses its own tools and a scratch workspace. Drop --mcp-config and --workspace."
        )
    settings = load_settings(**session.overrides)
    report: dict[str, Any] = {"suite": suite}

    def keep(so_far: dict[str, Any]) -> None:
        report.update(so_far)
        job = report["jobs"][-1]
        outcome = "passed" if job["passed"] else "failed"
        session.note(f"{len(report['jobs'])}/{len(chosen.jobs)} {job['id']}: {outcome}")

    from taskwood.evaluation.scoring import score

    try:
        asyncio.run(score(chosen, settings, keep))
    finally:  # also after Ctrl-C: the finished jobs were paid for
        if "jobs" in report:
            session.show(report, lambda: _for_people(report))


def _matching(jobs: list["Job"], patterns: list[str]) -> list["Job"]:
    from fnmatch import fnmatchcase

    ids, wanted = [job.id for job in jobs], set()
    for pattern in patterns:
        if not (found := {id for id in ids if id == pattern or fnmatchcase(id, pattern)}):
            hint = did_you_mean(pattern, ids) or f" The first id is '{ids[0]}'."
            raise ValidationError(f"No job's id matches '{pattern}'.{hint}")
        wanted |= found
    return [job for job in jobs if job.id in wanted]


def _for_people(report: dict[str, Any]) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    from taskwood.cli.terminal.rendering import table
    from taskwood.text import one_line, printable

    rows = [
        [
            job["id"],
            Text("passed", "green") if job["passed"] else Text("failed", "red"),
            len(job["wrongActions"]),
            job["modelCalls"],
            job["toolCalls"],
            f"{job['inputTokens'] + job['outputTokens']:,}",
        ]
        for job in report["jobs"]
    ]
    faults = [
        Text(printable(f"{job['id']}: {one_line(fault, 300)}"), "dim")
        for job in report["jobs"]
        for fault in [*(f"wrongly {each}" for each in job["wrongActions"]), *job["shortfalls"][:1]]
    ]
    summary = (
        "{model}: {passed} of {jobs} passed ({successRate:.0%}). Wrong actions: {wrongActions}.\n"
        "Model calls: {modelCalls}. Tool calls: {toolCalls}. "
        "Tokens: {inputTokens:,} in, {outputTokens:,} out."
    ).format(model=report["model"], **report["totals"])
    jobs = table(["Job", "Result", "Wrong", "Model calls", "Tool calls", "Tokens"], rows)
    return Group(jobs, "", *faults, *[""] * bool(faults), Text(summary, "bold"))
