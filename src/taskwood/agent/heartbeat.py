"""The heartbeat: the workspace's HEARTBEAT.md, run as a request if it asks for anything."""

import asyncio
import logging
import os
import re
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from taskwood.agent.dispatcher import Dispatcher
from taskwood.agent.views import Run
from taskwood.engine.services import Services
from taskwood.errors import BusyError
from taskwood.memory.markdown import StrayLink, check_inside, read_markdown
from taskwood.runs.record import Json
from taskwood.store.locks import holding
from taskwood.store.runs import Selection

logger = logging.getLogger("taskwood")

FILE = "HEARTBEAT.md"
ALL_IS_WELL = "HEARTBEAT_OK"
LARGEST_FILE = 100_000
RUNS_LOOKED_AT = 200

_COMMENT = re.compile(r"<!--.*?-->|^\[(?://|comment)\]: [^\n]*", re.DOTALL | re.MULTILINE)
_BULLET = r"(?:[-*+•–—]|\d+[.)])"
# A ticked box goes with the notes that are indented under it. The second х is Cyrillic.
_TICKED = re.compile(
    rf"^([ \t]*+){_BULLET}?[ \t]*+\[ ?[xXхХ✓✔] ?\](?!\().*"
    rf"(?:\n\1[ \t]+(?![ \t]|{_BULLET}?[ \t]*\[).*)*",
    re.MULTILINE,
)
# After # or over a line. A line under a list's item or a box is only a line.
_HEADING = re.compile(
    rf"^ {{0,3}}#{{1,6}}(?:[ \t].*)?$"
    rf"|^ {{0,3}}(?!\s|{_BULLET}\s|{_BULLET}?\[ ?\]).+\n {{0,3}}(?:=+|--+)[ \t]*$",
    re.MULTILINE,
)
_NUMBERING = re.compile(r"^\s*\d+[.)]", re.MULTILINE)


async def beat(dispatcher: Dispatcher) -> Json:
    """`status` is idle, busy, ok or ran. `run` is the record of the run concerned, if any."""
    database, workspace = dispatcher.services.database, dispatcher.services.settings.workspace
    async with holding(database, f"heartbeat:{workspace}") as held:
        last = await _last_beat(dispatcher)
        if not held or (last and last.status in ("in_progress", "waiting")):
            return _outcome("busy", last)
        if last and last.status == "pending":  # cut short: a new beat would repeat what it did
            try:
                return _verdict(await dispatcher.execute(last.id, step=False, yes=False, wait=True))
            except BusyError:
                return _outcome("busy", last)
        checks = await asyncio.to_thread(read_checks, workspace / FILE)
        if not checks:
            return _outcome("idle", None)
        request = f"{checks}\n\nIf nothing needs doing or telling, answer only {ALL_IS_WELL}."
        health = await _health(dispatcher.services)
        run = await dispatcher.run(
            mode="all", wait=True, request=request, background=health, is_heartbeat=True
        )
        return _verdict(run)


def read_checks(path: Path) -> str:
    """The file without its comments and ticked boxes, or nothing if it then asks for nothing."""
    if not os.path.lexists(path):
        return ""
    try:
        check_inside(path, workspace=path.parent)
        text = read_markdown(path, LARGEST_FILE)
    except StrayLink as error:
        logger.warning("The heartbeat is skipped. %s", error)
        return ""
    text = _TICKED.sub("", _COMMENT.sub("", text))
    has_words = re.search(r"[^\W_]", _NUMBERING.sub("", _HEADING.sub("", text)))
    return re.sub(r"\n\s*\n", "\n\n", text).strip() if has_words else ""


async def _last_beat(dispatcher: Dispatcher) -> Run | None:
    services = dispatcher.services
    beats = Selection(str(services.settings.workspace), sources=["heartbeat"], limit=1)
    found = await services.database.run(services.runs.ids, beats)
    return await dispatcher.status(found[0]) if found else None


async def _health(services: Services) -> str:
    workspace = services.settings.workspace
    selection = Selection(str(workspace), limit=RUNS_LOOKED_AT)
    runs = await services.database.run(services.runs.summaries, selection)
    since = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    recent = Counter(run["status"] for run in runs if run["createdAt"] > since)
    waiting = sum(run["status"] == "waiting" for run in runs)
    free = (await asyncio.to_thread(shutil.disk_usage, workspace)).free
    return (
        f"This is a timed heartbeat. System health: in the last 24 hours {recent['completed']} "
        f"runs completed and {recent['failed']} failed; {waiting} wait for an answer; "
        f"{free / 1e9:.1f} GB of disk are free."
    )


def _verdict(run: Run) -> Json:
    """Only the bare word counts: beside other words, it would hide them."""
    is_quiet = run.success and (run.final_answer or "").strip(" \n*_`\"'.!") == ALL_IS_WELL
    return _outcome("ok" if is_quiet else "ran", run)


def _outcome(status: str, run: Run | None) -> Json:
    return {"status": status, "run": run.to_dict() if run else None}
