"""Answers, follow-ups, attachments, schedules, history and languages. The model is scripted."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from support.desk import ANNA
from support.page import button, expect_status, press
from support.rig import plan, step
from taskwood.server.guard import UPLOAD_LIMIT

pytestmark = pytest.mark.slow

LOOK = step("a", "lookup", key="a")
ANSWER = """\
# Bills

| Who | Sum |
| --- | --: |
| **Anna** | 70 |

<b>raw</b> ![chart](https://example.test/c.png) [site](https://example.test/) [x](javascript:1)
"""


def start(page, label, request):
    page.get_by_label("Review the plan first").uncheck()
    page.get_by_label(label).fill(request)
    press(page, "Start")
    expect(page.get_by_text(request, exact=True).first).to_be_visible()


def test_an_answer_is_markdown_that_can_be_copied_and_saved(api, desk, visit):
    desk.model.script["planner"] = {"answer": ANSWER}
    api.post("/api/runs", json={"request": "Bills", "runId": "bills"})
    page = visit(api, "/runs/bills", permissions=["clipboard-read", "clipboard-write"])
    answer = page.locator(".markdown")
    expect(answer.locator("td strong")).to_have_text("Anna")
    expect(answer).to_contain_text("<b>raw</b>")
    expect(answer.locator("b, img")).to_have_count(0)
    expect(answer.get_by_role("link")).to_have_text(["Image: chart", "site"])
    press(page, "Copy")
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert page.evaluate("() => navigator.clipboard.readText()") == ANSWER
    with page.expect_download() as saving:
        press(page, "Download")
    assert saving.value.suggested_filename == "bills.md"
    assert saving.value.path().read_text() == ANSWER


def test_a_request_with_an_attachment_and_its_follow_up(api, desk, visit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desktop")
    (folder / "счёт.txt").write_text("total 70")
    (folder / "film.mp4").write_bytes(bytes(UPLOAD_LIMIT + 1))
    reading = plan(step("r", "read_file", path="счёт.txt")) | {"answer": "It says {{tasks.r}}"}
    desk.model.script["planner"] = [reading, {"answer": "It is 140."}]
    page = visit(api)
    page.locator("[type=file]").set_input_files([folder / "счёт.txt", folder / "film.mp4"])
    expect(page.get_by_text("“film.mp4” is over 25 MB")).to_be_visible()
    page.reload()
    expect(button(page, "Remove счёт.txt")).to_be_visible()
    start(page, "Request", "Read the bill")
    expect(page.locator(".markdown")).to_have_text("It says total 70")
    expect(page.get_by_text("No changes were made.")).to_be_visible()

    start(page, "Ask a follow-up", "Double it")
    expect(page.locator(".markdown")).to_have_text("It is 140.")
    assert "It says total 70" in desk.model.seen("planner")[-1].text
    page.locator(".earlier summary").click()
    page.locator(".earlier").get_by_role("link", name="Read the bill").click()
    expect(page.locator(".said", has_text="Follow-ups")).to_contain_text("It is 140.")


def test_a_schedule_is_added_and_removed(api, visit):
    page = visit(api, "/schedules", timezone_id="Asia/Tokyo")
    page.get_by_label("Request").fill("Total the bills")
    page.get_by_label("Name").fill("monday bills")
    page.get_by_label("When").select_option("Every Monday")
    press(page, "Add")
    expect(page.get_by_role("article")).to_contain_text("Every Monday, 9:00 (Asia/Tokyo)")
    (added,) = api.get("/api/schedules").json()["schedules"]
    assert (added["name"], added["cron"]) == ("monday-bills", "0 9 * * MON")
    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("No schedules yet.")).to_be_visible()
    expect(page.locator("body")).not_to_be_focused()


def test_history_keeps_its_filter_and_place_and_stays_current(api, visit):
    oldest, *_ = [api.start(LOOK, request=f"Счёт {n:02}", start=False) for n in range(55)]
    api.start(LOOK, request="Another", start=False)
    page = visit(api, "/history", timezone_id="UTC")
    rows, today = page.locator(".runs tbody tr"), datetime.now(UTC).date()
    page.get_by_label("To", exact=True).fill(str(today - timedelta(days=2)))
    expect(page.get_by_text("No run matches.")).to_be_visible()
    page.get_by_label("To", exact=True).fill(str(today))
    page.get_by_label("Search").fill("СЧЕТ")
    expect(rows.first).to_contain_text("Счёт 54")
    press(page, "Show more")
    expect(rows).to_have_count(55)
    expect(page.locator("body")).not_to_be_focused()
    rows.last.get_by_role("link").click()
    expect_status(page, "Waits for review")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("СЧЕТ")
    expect(rows.nth(54).get_by_role("link")).to_be_focused()
    expect(rows.last).to_be_in_viewport()

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_have_text("The server does not answer.")
    api.post(f"{oldest}/cancel")
    page.context.set_offline(False)
    expect(rows.last).to_contain_text("Cancelled")
    expect(page.get_by_text("The server does not answer.")).to_have_count(0)


def test_the_buttons_stay_in_reach_beside_a_long_text(api, visit):
    run = api.start(step("mail", "send", to="anna", text="A line\n" * 300))
    page = visit(api, run, viewport={"width": 390, "height": 700})
    page.get_by_text("A line").first.hover(position={"x": 5, "y": 2000})
    for name in ("Approve", "Refuse", "Cancel run"):
        expect(button(page, name)).to_be_in_viewport(ratio=1)
    assert button(page, "Approve").bounding_box()["y"] < page.locator(".places").bounding_box()["y"]


def test_the_switch_changes_questions_and_errors_too(api, visit):
    page = visit(api, api.start(step("mail", "send", to=ANNA["to"], text="So. Not done: yet")))
    press(page, "Edit")
    press(page, "Русский")
    expect(page.get_by_role("article")).to_contain_text("Разрешить этот вызов send?")
    press(page, "Изменить как JSON")
    for typed, words in [
        ("{to", "некорректный JSON. Проверьте"),
        ('{"to": []}', "Не хватает аргумента «text»"),
    ]:
        page.get_by_label("Аргументы").fill(typed)
        press(page, "Разрешить с изменениями")
        expect(page.get_by_role("article").get_by_role("alert")).to_contain_text(words)
    press(page, "Отменить изменения")
    press(page, "Отклонить")
    for words in ("Не выполнено:", '"So. Not done: yet"', "Вы отклонили"):
        expect(page.locator(".notice")).to_contain_text(words, ignore_case=True)

    page.goto(f"{api.base_url}/#/runs/none")
    expect(page.get_by_text("Запуска 'none' нет.")).to_be_visible()
    press(page, "English")
    run = api.start(step("mail", "send", **ANNA), request="Напиши на anna@example.test")
    page.goto(f"{api.base_url}/#{run.removeprefix('/api')}")
    assert "Разрешить" in api.when_it_is(run, "waiting")["questions"][0]["text"]
    expect(page.get_by_role("article")).to_contain_text("Allow this call of send?")
