"""Writes a small store with a waiting run, in today's format, for later versions to open.

    PYTHONPATH=tests python tests/runs/stores/make.py

Run it when a release changes the format, and keep the files of earlier formats.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from support.desk import ANNA, PETR, Desk
from support.rig import ask, step, task
from support.stand_in import StandIn, use
from taskwood.store.migrations import STEPS

target = Path(__file__).with_name(f"format-{len(STEPS)}.db")
assert not target.exists(), f"{target.name} stands for a release, and must stay as it is"
with tempfile.TemporaryDirectory() as home:
    desk = Desk(StandIn(), home=home, workspace=home, tool_timeout=0.5)
    desk.model.script = {"executor": [use("lookup", key="room"), ask("When?")]}
    desk.stuck = {PETR["to"]}
    run = desk.request(
        step("first", "lookup", key="first"),
        task("book", "Book a room", ["first"]),
        step("mail", "send", **ANNA),
        step("doubt", "send", **PETR),
        step("last", "lookup", ["book", "mail", "doubt"], key="{{tasks.first}}"),
        run_id="kept",
        conversation="work",
    )
    (approval,) = [question for question in run.questions if question.task_id == "doubt"]
    desk.agent.answer(run.id, "yes", question_id=approval.id)
    desk.agent.facts.add("Work", "Team", "manager", "Анна")
    desk.restart()
    with closing(sqlite3.connect(Path(home, "taskwood.db"), isolation_level=None)) as store:
        store.execute("UPDATE runs SET workspace = '.'")
        store.execute("UPDATE briefs SET data = json_set(data, '$.workspace', '.')")
        store.execute("PRAGMA journal_mode = DELETE")
        store.execute("PRAGMA page_size = 512")
        store.execute("VACUUM")
    shutil.copy(Path(home, "taskwood.db"), target)
