"""Scenarios A, D, G and H on the sandbox's real calendar and mailbox, with a scripted model.

Each command is a process of its own. What arrived is read from the servers, not from the run.
"""

import importlib
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from support.rig import COMPLETED, FAILED, WAITING, ask, done, plan, step, task, until
from support.stand_in import use

pytestmark = pytest.mark.slow

SANDBOX = Path(__file__).parents[2] / "examples" / "sandbox"
HOUR = {
    "calendarUrl": "/me/meetings/",
    "start": "2030-03-15T14:00:00Z",
    "end": "2030-03-15T15:00:00Z",
}
STORED_START = "20300315T140000Z"
TEAM = "{{tasks.people.projects[?name=='Альфа'].members[].email}}"
MEETING = plan(
    step("people", "read_file", path="company.json"),
    step("slot", "list-events", **HOUR),
    task("room", "Choose a room", ["people", "slot"]),
    step("event", "create-event", summary="Встреча Альфы", location="{{tasks.room}}", **HOUR),
    step(
        "invite",
        "send_email",
        ["event"],
        account_name="work",
        recipients=TEAM,
        subject="Invitation",
        body="Ждём вас в {{tasks.room}}.",
    ),
)


@pytest.fixture
def sandbox(rig, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SANDBOX)
    (folder := tmp_path / "sandbox").mkdir()
    with importlib.import_module("sandbox").Sandbox(folder) as sandbox:
        rig.env |= sandbox.environment
        yield sandbox


@pytest.fixture
def calendar(rig, sandbox):
    """Without the mail server, which takes seconds to start for each command."""
    rig.servers({"calendar": sandbox.servers()["calendar"]})
    rig.env["TASKWOOD_MCP_CONFIG"] = str(rig.work / "mcp-servers.json")
    return sandbox


def booked(sandbox):
    return [(event["SUMMARY"], event["DTSTART"]) for event in sandbox.events()]


def script_the_meeting(rig):
    rig.model.script = {"planner": MEETING, "executor": done("Birch"), "aggregator": "All set."}


def check_the_meeting(sandbox):
    (event,), (mail,) = sandbox.events(), sandbox.mails()
    assert booked(sandbox) == [("Встреча Альфы", STORED_START)] and event["LOCATION"] == "Birch"
    assert mail["To"] == "anna@example.test, petr@example.test"
    assert mail.get_content().strip() == "Ждём вас в Birch."


def test_a_meeting_is_asked_about_approved_and_booked_once(rig, calendar):
    rig.model.script = {
        "planner": plan(task("book", "Book a meeting with Anna")),
        "executor": [
            use("list-calendars"),
            ask("When?"),
            use("create-event", summary="Anna", **HOUR),
            done("Booked."),
        ],
    }
    run = rig.cli("run", "Book a meeting with Anna").expect(WAITING)
    assert run.question("book")["text"] == "When?"

    run = rig.cli("answer", run.id, "15 March 2030 at 14:00 UTC").expect(WAITING)
    assert HOUR["calendarUrl"] in rig.model.seen("executor")[1].text
    assert (run.question("book")["tool"], booked(calendar)) == ("create-event", [])

    run = rig.cli("answer", run.id, "yes").expect(COMPLETED)
    assert booked(calendar) == [("Anna", STORED_START)]
    assert [call["toolName"] for call in run.json["toolCalls"]] == [
        "list-calendars",
        "create-event",
    ]


def test_d_a_calendar_that_goes_down_is_a_tool_error_and_retry_books_once(rig, calendar):
    booking = use("create-event", summary="Anna", **HOUR)

    def book_in_an_outage(call):
        calendar.stop("calendar")
        return booking

    rig.model.script = {
        "planner": plan(task("book", "Book a meeting with Anna")),
        "executor": [book_in_an_outage, done("Booked."), booking, done("Booked.")],
        "reflection": "The calendar is down.",
        "replanner": {"items": []},
    }
    run = rig.cli("run", "Book a meeting with Anna on 15 March 2030", "--yes").expect(FAILED)
    leaf = run.tasks["book"]
    assert (leaf["status"], leaf["metadata"]["toolUsed"]) == ("toolError", "create-event")
    (tried,) = leaf["metadata"]["attemptedActions"]
    assert HOUR["start"] in tried and "Booked" not in run.json["finalAnswer"]
    assert booked(calendar) == []

    calendar.start("calendar")
    rig.cli("retry", run.id).expect(COMPLETED)
    assert booked(calendar) == [("Anna", STORED_START)]


def test_g_the_time_in_annas_mail_reaches_the_calendar(rig, sandbox):
    def book_what_was_read(call):
        day, hour = re.search(r"on (\d+) March 2030 at (\d+):00 UTC", call.text).groups()
        start, end = (f"2030-03-{day}T{at}:00:00Z" for at in (hour, int(hour) + 1))
        return use("create-event", summary="Budget review", **HOUR | {"start": start, "end": end})

    hers = "{{tasks.find.emails[*].email_id}}"
    rig.model.script = {
        "planner": plan(
            step("find", "list_emails_metadata", account_name="work", from_address="anna"),
            step("read", "get_emails_content", account_name="work", email_ids=hers),
            task("book", "Book what she asks for", ["read"]),
        ),
        "executor": [book_what_was_read, done("Booked.")],
        "aggregator": "The budget review is booked.",
    }
    run = rig.cli("run", "Read Anna's mail and book what she asks for").expect(WAITING)
    assert "Отчёт" not in run.tasks["read"]["result"]  # that is the other mail
    assert (run.question("book")["kind"], booked(sandbox)) == ("approval", [])

    rig.cli("answer", run.id, "yes").expect(COMPLETED)
    assert (booked(sandbox), sandbox.mails()) == ([("Budget review", STORED_START)], [])


def test_h_one_event_and_one_mail_across_a_pause(rig, sandbox):
    script_the_meeting(rig)
    with (sandbox.home / "taskwood.toml").open("a") as settings:
        settings.write('"create-event" = "allow"\n')
    run = rig.cli("run", "Organise the Альфа meeting").expect(WAITING)
    assert run.question("invite")["kind"] == "approval"
    assert (len(sandbox.events()), sandbox.mails()) == (1, [])

    run = rig.cli("answer", run.id, "yes").expect(COMPLETED)
    assert (len(run.tasks), run.json["finalAnswer"]) == (5, "All set.")
    check_the_meeting(sandbox)


def test_h_one_event_and_one_mail_across_a_kill_in_mid_send(rig, sandbox):
    script_the_meeting(rig)
    sandbox.hold.touch()
    process = rig.start("run", "Organise the Альфа meeting", "--yes", "--run-id", "meeting")
    until(lambda: sandbox.mails() or process.poll() is not None, 180)
    rig.kill(process)
    assert process.returncode == -signal.SIGKILL, rig.finish(process).err
    sandbox.hold.unlink()

    doubt = rig.cli("execute", "meeting", "--yes").expect(WAITING).question("invite")
    assert (doubt["kind"], doubt["tool"]) == ("in_doubt", "send_email")
    rig.cli("answer", "meeting", "done").expect(COMPLETED)
    check_the_meeting(sandbox)
    assert len(rig.model.seen("planner")) == len(rig.model.seen("executor")) == 1


def test_the_command_prints_a_plan_that_works_and_cleans_up_on_ctrl_c(rig):
    command = rig.spawn(sys.executable, str(SANDBOX))

    def printed():
        assert command.poll() is None, rig.finish(command).err
        return command.logs[0].read_text("utf-8")

    until(lambda: "Ctrl-C" in printed(), 600)  # it may have to install first
    exports = dict(shlex.split(line)[0].split("=") for line in re.findall("export (.*)", printed()))
    rig.env |= exports
    rig.cli(*shlex.split(re.findall("taskwood (run --plan .*)", printed())[0]), "--yes").expect(0)
    until(lambda: "Mail to anna@example.test, petr@example.test: Invitation" in printed())
    assert "Event: Альфа meeting 20300314T100000Z" in printed()
    assert rig.model.calls == []

    command.send_signal(signal.SIGINT)
    rig.finish(command).expect(0)
    assert not Path(exports["TASKWOOD_HOME"]).parent.exists()
    with pytest.raises(ProcessLookupError):  # no server is left in its process group
        os.killpg(command.pid, 0)
