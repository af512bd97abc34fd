"""The page acts only on what a person has approved. The model is scripted."""

import threading

import pytest
from playwright.sync_api import expect

from support.desk import ANNA, PETR
from support.page import actions, button, expect_status, letters, point_at, press
from support.rig import plan, step, until
from support.stand_in import Http

pytestmark = pytest.mark.slow

MAIL = step("mail", "send", **ANNA)


def click_in_place(page):
    page.mouse.down()
    page.mouse.up()


def field(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def test_a_second_click_on_cancel_does_nothing(api, desk, visit):
    run = api.start(MAIL, start=False, yes=True)
    page = visit(api, run)
    point_at(page, button(page, "Cancel run"))
    # The second click comes the moment that another button is under the pointer.
    page.evaluate(
        """() => new MutationObserver(() => {
            const again = [...document.querySelectorAll(".run-bar button")].at(-1);
            if (window.clicked || again.textContent !== "Review it again") return;
            window.clicked = again.dispatchEvent(new PointerEvent("click", { detail: 1 }));
        }).observe(document.body, { subtree: true, childList: true })"""
    )
    click_in_place(page)
    expect(page.get_by_role("alert").get_by_text("nothing was done")).to_be_visible()
    assert api.get(run).json()["status"] == "cancelled"
    press(page, "Review it again")
    expect_status(page, "Waits for review")
    assert desk.sent == []


def test_a_card_that_slides_under_the_pointer_takes_no_click(api, desk, visit):
    older = api.start(step("mail", "send", to="older@example.test", text="hello"), start=False)
    first = api.start(MAIL)
    api.when_it_is(first, "waiting")
    api.when_it_is(api.start(step("mail", "send", **PETR)), "waiting")
    page = visit(api, "/inbox")
    cards = page.locator(".question")
    point_at(page, button(cards.first, "Approve"))
    api.post(f"{older}/execute")
    expect(cards).to_have_count(3)
    expect(cards.last).to_contain_text("older@")  # one that arrives moves no other

    api.post(f"{first}/cancel")
    expect(cards).to_have_count(2)
    expect(button(cards.first, "Approve")).to_be_enabled()
    click_in_place(page)
    expect(page.get_by_text("nothing was done")).to_be_visible()
    assert desk.sent == []
    click_in_place(page)  # now that they have been told
    until(lambda: desk.sent == [PETR])


def test_a_plan_waits_though_its_planning_failed_or_was_cut_short(serving, desk, visit):
    asked, may_reply = threading.Event(), threading.Event()
    desk.model.script["planner"] = Http(400, {"error": {"message": "Not today"}})
    api = serving(policy={"send": "allow"})
    page = visit(api)
    page.get_by_label("Request").fill("Greet Anna")
    press(page, "Start")
    expect_status(page, "Failed")

    desk.model.script["planner"] = lambda call: asked.set() or (may_reply.wait(60) and plan(MAIL))
    press(page, "Retry")
    assert asked.wait(60)
    api = serving()
    may_reply.set()
    page = visit(api, page.url.partition("#")[2])
    press(page, "Make the plan")
    expect_status(page, "Waits for review")
    expect(actions(page, "planned")).to_contain_text(ANNA["to"])
    assert desk.sent == []


def test_a_start_whose_reply_was_lost_makes_one_run(api, desk, visit):
    desk.model.script["planner"] = plan(MAIL)
    page = visit(api)
    page.route("**/api/runs", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Request").fill("Greet Anna")
    press(page, "Start")
    expect(page.get_by_text("The server does not answer.")).to_be_visible()
    page.reload()
    press(page, "Start")
    expect_status(page, "Waits for review")
    assert len(api.get("/api/runs").json()["runs"]) == 1


def test_an_edit_is_kept_and_sent_as_it_is_shown(serving, desk, visit):
    paid = []

    def pay(to: str, amount: float, extra: dict) -> str:
        """Pay."""
        paid.append(repr((to, amount, extra)))
        return "paid"

    desk.more_tools.append(pay)
    api = serving()
    page = visit(api, api.start(step("p", "pay", to="an\u200bna", amount=2, extra={"rate": 1.0})))
    expect(page.get_by_role("article").locator("mark")).to_have_text("\\u200b")
    expect(page.get_by_role("article")).to_contain_text('"rate": 1.0')
    press(page, "Edit")
    field(page, "to").fill("petr")
    page.keyboard.press("Enter")
    field(page, "amount").fill("1,500")
    page.reload()
    expect(field(page, "to")).to_have_value("petr")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)
    press(page, "Approve with changes")
    expect(page.get_by_text("“amount” must be a number")).to_be_visible()
    field(page, "amount").fill("1,5")
    field(page, "to").fill("petr\n")  # as it is pasted
    press(page, "Approve with changes")
    assert until(lambda: paid) == ["('petr', 1.5, {'rate': 1.0})"]


def test_a_batch_is_answered_by_ticks_one_by_one_and_all_at_once(api, desk, visit):
    run = api.start(letters(*(f"{name}@example.test" for name in "abcde")))
    api.when_it_is(run, "waiting")
    page = visit(api, run)
    card = page.get_by_role("article")
    expect(card.get_by_text("hello")).to_have_count(1)
    page.get_by_role("checkbox", name="b@example.test").check()
    press(page, "Refuse 1 ticked")
    press(card.get_by_role("listitem").filter(has_text="c@example.test"), "Open")
    press(page, "Edit")
    field(page, "text").fill("hi")
    press(page, "Approve with changes")
    expect(card).to_have_count(1)
    press(page, "Approve all 3")
    expect_status(page, "Cancelled")
    sent = sorted((mail["to"][0], mail["text"]) for mail in desk.sent)
    assert sent == [("a", "hello"), ("c", "hi"), ("d", "hello"), ("e", "hello")]

    expect(actions(page, "refused")).to_contain_text("b@example.test")
    expect(actions(page, "done")).to_contain_text("Done: 4")
    expect(page.locator(".said")).to_contain_text("Approved with these arguments")
    refused = page.locator("details", has=page.get_by_role("img", name="Cancelled")).last
    refused.locator("summary").click()
    expect(refused).to_contain_text("b@example.test")
    expect(refused).not_to_contain_text("{{")


def test_a_diff_an_origin_always_and_undo(api, desk, visit, tmp_path):
    (tmp_path / "to.txt").write_text("eve@example.test")
    (notes := tmp_path / "notes.txt").write_text("kept\nold\n")
    run = api.start(
        step("w", "write_file", path="notes.txt", content="kept\nnew\n"),
        step("r", "read_file", "w", path="to.txt"),
        step("m", "send", "r", to="{{tasks.r}}", text="one"),
        step("n", "send", "m", **ANNA),
    )
    page = visit(api, run)
    expect(page.locator("[data-line=removed]").last).to_have_text("-old")
    expect(page.locator("[data-line=added]").last).to_have_text("+new")
    press(page, "Approve")
    expect(page.locator("dd", has_text="eve@")).to_contain_text("from the result of read_file")
    page.get_by_label("Allow send for the rest of this run").check()
    press(page, "Approve")
    expect_status(page, "Completed")
    assert len(desk.sent) == 2

    press(page, "Undo file changes")
    press(page.get_by_role("dialog"), "Undo file changes")
    expect(page.locator(".notice", has_text="Left as it is")).to_contain_text("eve@example.test")
    assert notes.read_text() == "kept\nold\n"


def test_a_plan_is_corrected_a_call_refused_with_a_reason_and_the_run_steered(api, desk, visit):
    plans = [step("b", "send", **PETR), step("c", "send", to="vera", text="hi")]
    desk.model.script["replanner"] = [*map(plan, plans), plan(step("d", "lookup", key="d"))]
    page = visit(api, api.start(MAIL, start=False))
    page.get_by_label("Correct the plan").fill("Petr, not Anna")
    page.keyboard.press("Enter")
    expect(actions(page, "planned")).to_contain_text(PETR["to"])
    expect(actions(page, "planned")).not_to_contain_text(ANNA["to"])
    press(page, "Run the plan")

    press(page, "Ask for another way")
    page.keyboard.type("Write to Vera\n")
    expect(page.get_by_role("article")).to_contain_text("made after your refusal")
    page.get_by_label("Steer the run").fill("Only look it up")
    page.keyboard.press("Enter")
    expect_status(page, "Completed")
    expect(page.locator(".said .text")).to_have_text(
        ["Petr, not Anna", "Write to Vera", "Only look it up"]
    )
    assert (desk.sent, desk.looked_up) == ([], ["d"])
