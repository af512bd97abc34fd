"""The page says what has happened. The model is scripted."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.desk import ANNA, PETR
from support.page import actions, button, expect_status, press, row
from support.rig import OFFICE, ask, done, plan, step, task

pytestmark = pytest.mark.slow

MAIL = step("mail", "send", **ANNA)
LOOK = step("a", "lookup", key="a")
DIES_IN_MID_SEND = f"""
import os, taskwood

def send(to: str, text: str) -> str:
    "Send a message."
    os._exit(9)

taskwood.Agent(tools=[send], embeddings="none").run("From a terminal", plan=[{MAIL}], yes=True)
"""


def test_a_cancel_shows_the_sends_and_the_doubt_before_all_the_reads(api, desk, visit):
    desk.stuck.add(PETR["to"])
    reads = task("reads", "Read", for_each=list("abcdefghijklmnop"), items=[LOOK])
    sends = [step("m", "send", ["reads"], **ANNA), step("n", "send", "m", **PETR)]
    page = visit(api, api.start(reads, *sends, yes=True))
    expect(actions(page, "underWay")).to_contain_text(PETR["to"])
    press(page, "Cancel run")
    expect_status(page, "Cancelled")
    for state, mail in [("done", ANNA), ("inDoubt", PETR)]:
        expect(actions(page, state)).to_contain_text(mail["to"])
        expect(actions(page, state)).to_be_in_viewport(ratio=1)


def test_the_loser_of_two_tabs_is_told_until_they_dismiss_it(api, desk, visit):
    run = api.start(MAIL)
    page = visit(api, run)

    def approve_first(route):
        api.post(f"{run}/answers", json={"text": "yes"})
        route.continue_()

    page.route("**/answers", approve_first)
    press(page, "Refuse")
    expect_status(page, "Completed")
    expect(page.locator(".alert")).to_be_visible()
    page.reload()
    for words in ("Your answer was not taken", ANNA["to"], "Approved"):
        expect(page.locator(".alert")).to_contain_text(words)
    press(page, "Dismiss")
    expect(page.locator(".alert")).to_have_count(0)
    expect(page.locator("body")).not_to_be_focused()


def test_an_edit_that_another_answer_overtakes_is_told_too(api, visit):
    run = api.start(MAIL)
    page = visit(api, "/inbox")
    press(page, "Edit")
    api.post(f"{run}/answers", json={"text": "no"})
    expect(page.locator(".alert")).to_contain_text("the answer was “Refused”")
    expect(page.locator("body")).not_to_be_focused()


def test_a_tool_server_that_did_not_start_is_named_and_tried_again(serving, desk, visit, tmp_path):
    script, servers = tmp_path / "late.py", tmp_path / "servers.json"
    entry = {"command": sys.executable, "args": [str(script), str(tmp_path / "ledger")]}
    servers.write_text(json.dumps({"mcpServers": {"office": entry}}))
    desk.model.script["planner"] = plan(step("a", "office__lookup", key="a")) | {"answer": "Ok"}
    api = serving(mcp_config=servers)
    api.post("/api/runs", json={"request": "Look it up", "runId": "late", "start": False})
    page = visit(api, "/runs/late", locale="ru-RU")
    expect_status(page, "Ошибка")
    notice = page.locator(".trouble", has_text="«office» не запустился")
    expect(notice).to_contain_text("Проверьте его запись")
    press(page, "Запустить снова")
    expect(notice).to_contain_text("По-прежнему не запускается.")
    script.symlink_to(OFFICE)
    press(page, "Повторить")
    expect_status(page, "Ждёт проверки")
    expect(page.locator(".trouble")).to_be_hidden()


def test_the_inbox_has_stopped_runs_and_plans_but_no_queued_run(serving, desk, visit):
    assert subprocess.run([sys.executable, "-c", DIES_IN_MID_SEND], timeout=120).returncode == 9
    api = serving(max_active_runs=1)
    assert api.get("/api/runs?status=in_progress").json()["runs"] == []
    assert len(api.get("/api/runs?status=pending").json()["runs"]) == 1
    api.start(LOOK, request="Only planned", start=False)
    desk.stuck.add("slow")
    api.start(step("s", "lookup", key="slow"))
    desk.wait_until_stuck()
    queued = api.start(LOOK)

    page = visit(api, queued)
    expect_status(page, "Queued")
    expect(button(page, "Run the plan")).to_have_count(0)
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("article .pill")).to_have_text(["Stopped", "Waits for review"])
    expect(actions(page, "inDoubt")).to_contain_text(ANNA["to"])
    desk.stuck.clear()
    page.get_by_role("article").get_by_role("link", name="From a terminal").click()
    press(page, "Continue")
    press(page, "It happened")
    expect_status(page, "Completed")
    expect(page.locator(".said")).to_contain_text("It happened")
    assert desk.sent == []


def test_an_answer_stays_on_the_run_and_so_does_that_nothing_changed(api, desk, visit):
    desk.model.script = {"executor": [ask("Invite Vera?"), done("Left out")], "aggregator": "Ok"}
    page = visit(api, api.start(task("t", "Ask")))
    page.get_by_label("Your answer").fill("no")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No tool was used.")).to_be_visible()
    expect(page.locator(".said .text")).to_contain_text(["Invite Vera?", "no"])
    expect(page.locator("body")).not_to_be_focused()


def test_a_program_shows_its_code_its_calls_and_its_subtasks(api, desk, visit):
    code = 'await lookup(key="k1")\nawait send(to="vera", text=await subtask("Word it"))\n"sent"'
    desk.model.script["executor"] = done("Dear Vera")
    page = visit(api, api.start(task("p", "The program", code=code), yes=True))
    expect_status(page, "Completed")
    program = row(page, "The program")
    expect(program).to_contain_text("calls: 2")
    program.locator("summary").click()
    for words in ("await subtask", "value-of-k1", "sent to vera"):
        expect(program).to_contain_text(words)
    expect(row(page, "Word it")).to_be_visible()
    expect(actions(page, "done")).to_contain_text("Dear Vera")


def test_a_big_run_folds_and_jumps_to_its_failure(api, desk, visit):
    desk.broken.add("k28")
    look = step("a", "lookup", key="{{item}}")
    run = api.start(task("all", "All", for_each=[f"k{n}" for n in range(30)], items=[look]))
    api.when_it_is(run, "failed")
    page = visit(api, run)
    expect(page.get_by_role("button", name="Show the subtasks (30)")).to_be_visible()
    expect(page.locator(".tree summary")).to_have_count(1)
    press(page, "Go to a failure (1)")
    expect(page.locator("summary:focus")).to_contain_text("k28")
    expect(page.locator("details[open] .problem")).to_be_in_viewport()
    expect(button(page, "Retry")).to_be_in_viewport()
    press(page, "Fold")
    expect(page.locator(".tree summary")).to_have_count(1)
