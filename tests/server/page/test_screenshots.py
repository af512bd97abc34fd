"""Pictures of the page, from a run whose model is scripted and whose tools are made up.

To keep them: SCREENSHOTS=/absolute/folder pytest -m slow tests/server/page/test_screenshots.py
The one named page.png is the one in docs/images.
"""

import asyncio
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.page import letters
from support.rig import ask, done, step, task
from taskwood import read_only

pytestmark = pytest.mark.slow

REQUEST = "Find the members of project Alpha, book an hour with them tomorrow and invite them"
BUDGET = """\
## The budget is on track

| Item | Planned | Spent |
| --- | --: | --: |
| Design | 12,000 | 9,400 |
| Hosting | 3,000 | **3,150** |

- Hosting is over by `5%`.
- The figures are from [the sheet](https://example.test/budget).
"""
SCREENS = {
    "": {"viewport": {"width": 1280, "height": 860}},
    "-dark": {"viewport": {"width": 1280, "height": 860}, "color_scheme": "dark"},
    "-phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "locale": "ru-RU"},
}


@read_only
async def team(project: str) -> list[str]:
    """List the addresses of a project's members."""
    await asyncio.sleep(0.7)
    return ["anna@example.test", "petr@example.test"]


@read_only
async def free_slot(people: list[str]) -> str:
    """Find an hour when all are free."""
    await asyncio.sleep(0.9)
    return "tomorrow at 14:00"


@read_only
async def read_notes(project: str) -> str:
    """Read the notes of the last meeting."""
    await asyncio.sleep(1.2)
    return "Open: launch date, budget."


def invite(to: list[str], text: str) -> str:
    """Send an invitation."""
    return "Sent."


def titled(title, *named, **args):
    return step(*named, **args) | {"title": title}


PLAN = {
    "title": "Organise the Alpha meeting",
    "items": [
        titled("Find the members", "team", "team", project="Alpha"),
        titled("Find a free hour", "slot", "free_slot", people="{{tasks.team}}"),
        task(
            "agenda",
            "Prepare the agenda",
            items=[
                titled("Read the last notes", "notes", "read_notes", project="Alpha"),
                task("draft", "Draft the agenda", ["notes"]),
            ],
        ),
        titled(
            "Send the invitations",
            "invite",
            "invite",
            to="{{tasks.team}}",
            text="Alpha meets {{tasks.slot}}. {{tasks.agenda}}",
        ),
    ],
}


def test_every_view_draws_on_every_screen(serving, desk, visit, tmp_path):
    folder = Path(os.environ.get("SCREENSHOTS", tmp_path))
    desk.more_tools += [team, free_slot, read_notes, invite]
    desk.broken.add("Q3")
    desk.model.script = {
        "planner": PLAN,
        "executor:draft": done("Agenda: the launch date and the budget."),
        "executor:sum": done("12,550"),
        "executor:when": ask("On which day should the call be?"),
        "aggregator": "Agenda: the launch date and the budget.",
        "aggregator:root": BUDGET,
    }
    api = serving()
    failed = api.start(titled("Read the report", "q", "lookup", key="Q3"), request="Q3 report")
    api.when_it_is(failed, "failed")
    ended = api.start(
        task("sum", "Add the costs up"), task("draft", "Check them"), request="Check the budget"
    )
    api.when_it_is(ended, "completed")
    asking = api.start(task("when", "Choose the day"), request="Book a call with Anna")
    api.when_it_is(asking, "waiting")
    people = [f"{name}@example.test" for name in ("anna", "petr", "vera", "oleg")]
    batch = api.start(letters(*people, text="Your bill is due."), request="Remind the debtors")
    api.when_it_is(batch, "waiting")
    api.post("/api/schedules", json={"name": "bills", "cron": "0 9 1 * *", "request": "Total them"})
    planned = api.start(*PLAN["items"], request="Plan the retrospective", start=False)
    api.post("/api/runs", json={"request": REQUEST, "runId": "alpha-meeting"})
    api.when_it_is("/api/runs/alpha-meeting", "waiting")

    views = {
        "page": ("/runs/alpha-meeting", ".question", None),
        "edit": ("/runs/alpha-meeting", ".editor", ".question button:nth-child(2)"),
        "review": (planned, ".task-body .call-box", "summary:has(.policy)"),
        "failed": (failed, ".output", ".tree summary:has-text('report')"),
        "answer": (ended, ".markdown table", None),
        "batch": (batch, ".batch li", None),
        "schedules": ("/schedules", "article", None),
        "request": ("/", ".chips li", None),
        "inbox": ("/inbox", ".question a", None),
        "history": ("/history", ".runs td", None),
    }
    for suffix, screen in SCREENS.items():
        if "color_scheme" in screen and "SCREENSHOTS" not in os.environ:
            continue  # only its colours differ, and nobody would see them
        page = visit(api, **screen)
        for name, (place, shown, clicked) in views.items():
            page.goto(f"{api.base_url}/#{place.removeprefix('/api')}")
            if clicked:
                page.locator(clicked).first.click()
            expect(page.locator(shown).first).to_be_visible()
            expect(page).to_have_title("(7) Taskwood")
            expect(page.locator("[aria-disabled]")).to_have_count(0)
            page.screenshot(path=folder / f"{name}{suffix}.png")
            width = page.evaluate("() => document.documentElement.scrollWidth")
            assert width <= screen["viewport"]["width"], f"{name}{suffix} scrolls sideways"
        page.close()
