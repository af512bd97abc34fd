"""Pictures of the page, from a run whose model is scripted and whose tools are made up.

To keep them: SCREENSHOTS=/absolute/folder pytest -m slow tests/server/test_screenshots.py
The one named page.png is the one in docs/images.
"""

import asyncio
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.rig import ask, done, step, task
from taskwood import read_only

pytestmark = pytest.mark.slow

REQUEST = "Find the members of project Alpha, book an hour with them tomorrow and invite them"
SCREENS = {
    "": {"viewport": {"width": 1280, "height": 776}},
    "-dark": {"viewport": {"width": 1280, "height": 776}, "color_scheme": "dark"},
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
        "executor:when": ask("On which day should the call be?"),
        "aggregator": "Agenda: the launch date and the budget.",
    }
    api = serving()
    failed = api.start(titled("Read the report", "q", "lookup", key="Q3"), request="Q3 report")
    api.when_it_is(failed, "failed")
    ended = api.start(step("a", "lookup", key="budget"), request="Check the budget")
    api.when_it_is(ended, "completed")
    asking = api.start(task("when", "Choose the day"), request="Book a call with Anna")
    api.when_it_is(asking, "waiting")
    planned = api.start(*PLAN["items"], request="Plan the retrospective", start=False)
    api.post("/api/runs", json={"request": REQUEST, "runId": "alpha-meeting"})
    api.when_it_is("/api/runs/alpha-meeting", "waiting")

    views = {
        "page": ("/runs/alpha-meeting", ".question", None),
        "edit": ("/runs/alpha-meeting", ".editor", ".question button:nth-child(2)"),
        "review": (planned, ".task-body .call-box", "summary:has(.policy)"),
        "failed": (failed, ".output", "summary:has-text('report')"),
        "request": ("/", ".chips li", None),
        "inbox": ("/inbox", ".question a", None),
        "history": ("/history", ".runs td", None),
    }
    for suffix, screen in SCREENS.items():
        page = visit(api, **screen)
        for name, (place, shown, clicked) in views.items():
            page.goto(f"{api.base_url}/#{place.removeprefix('/api')}")
            if clicked:
                page.locator(clicked).first.click()
            expect(page.locator(shown).first).to_be_visible()
            expect(page).to_have_title("(2) Taskwood")
            page.screenshot(path=folder / f"{name}{suffix}.png")
            width = page.evaluate("() => document.documentElement.scrollWidth")
            assert width <= screen["viewport"]["width"], f"{name}{suffix} scrolls sideways"
        page.close()
