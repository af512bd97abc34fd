"""Listing and pruning: what an agent does across runs."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import get_args

from taskwood.agent.views import RunSummary
from taskwood.engine.services import Services
from taskwood.errors import BusyError, NotFoundError, ValidationError
from taskwood.runs.entries import ENDINGS, RunStatus
from taskwood.runs.record import Json
from taskwood.store.journal import Journal
from taskwood.store.runs import Selection

LARGEST_COUNT = 2**31


async def list_runs(
    services: Services, limit: int, offset: int, status: str | None, everywhere: bool
) -> list[RunSummary]:
    if status is not None and status not in get_args(RunStatus):
        raise ValidationError(
            f"No run is {status!r}. Choose from: {', '.join(get_args(RunStatus))}."
        )
    if not (0 <= limit < LARGEST_COUNT and 0 <= offset < LARGEST_COUNT):
        raise ValidationError(f"`limit` and `offset` must be from 0 to {LARGEST_COUNT - 1:,}.")
    # In a store that machines share, each has its own name for the workspace.
    is_local = not (everywhere or services.database.is_shared)
    selection = Selection(
        workspace=str(services.settings.workspace) if is_local else None,
        statuses=None if status is None else [status],
        limit=limit,
        offset=offset,
    )
    return list(map(RunSummary, await services.database.run(services.runs.summaries, selection)))


async def list_tools(services: Services) -> list[Json]:
    toolbox = await services.toolbox()
    return [
        {
            "name": tool.name,
            "policy": await toolbox.policy(tool),
            "readOnly": tool.read_only,
            "server": tool.server,
            "description": tool.description,
            "parameters": tool.schema,
        }
        for tool in toolbox.tools
    ]


async def prune(services: Services, older_than: timedelta) -> list[str]:
    from taskwood.engine.checkpoints import Checkpoints

    database, runs = services.database, services.runs
    before = (datetime.now(UTC) - older_than).isoformat(timespec="microseconds")
    pruned = []
    for run_id in await database.run(runs.ids, Selection(statuses=list(ENDINGS), before=before)):
        with suppress(BusyError, NotFoundError):
            async with Journal.hold(database, run_id, patience=0) as journal:
                if journal.progress.ended and (journal.root.completed_at or "") < before:
                    await Checkpoints(database).discard(journal)
                    await database.run(runs.delete, run_id)
                    pruned.append(run_id)
    await database.run(database.compact)
    return pruned
