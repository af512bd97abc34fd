"""The command that moves a store to Postgres."""

from contextlib import closing
from typing import Annotated, Any

from typer import Option

from taskwood.cli.session import Session
from taskwood.errors import ValidationError


def migrate(
    session: Session,
    to: Annotated[str, Option("--to", metavar="URL", help="postgresql://USER@HOST/DATABASE")],
) -> None:
    """Copy the SQLite store to Postgres. The source stays as it is, and a repeat is safe."""
    if not to.startswith(("postgresql://", "postgres://")):
        raise ValidationError("--to takes a URL such as postgresql://USER@HOST/DATABASE.")
    import asyncio

    from taskwood.agent.upkeep.migration import move_store
    from taskwood.config.loading import load_settings
    from taskwood.store.opening import open_postgres

    with closing(open_postgres(to)) as target:
        report = asyncio.run(move_store(load_settings().home, target))
    session.show(report, lambda: _for_people(report))


def _for_people(report: dict[str, Any]) -> str:
    lines = [f"From {report['from']} to {report['to']}"]
    for kind, copied in report["copied"].items():
        lines.append(f"  {kind.title()}: {copied} copied, {report['present'][kind]} already there")
    for each in report["skipped"]:
        lines.append(f"Skipped {each['kind'].removesuffix('s')} {each['name']}: {each['reason']}")
    lines.append("Now set TASKWOOD_DATABASE_URL: a run that goes on in both stores acts twice.")
    return "\n".join(lines)
