"""Answering many at once, changing course, and taking back."""

import pytest

from support.desk import ANNA, PETR, Desk, statuses
from support.rig import ask, done, plan, step, task, until
from support.stand_in import Http, use
from taskwood import BusyError, ConflictError, ValidationError

BORIS = {"to": "boris", "text": "hello"}
TO_BORIS = plan(step("boris", "send", **BORIS))


def to_each(people, text="Pay now.", id="mail"):
    return step(id, "send", to="{{item}}", text=text) | {"for_each": list(people)}


def recipients(desk):
    return "".join(sorted(message["to"] for message in desk.sent))


def test_all_answers_the_open_approvals_and_nothing_else(desk):
    desk.model.script["executor"] = ask("When?")
    run = desk.run(to_each("abc"), task("book", "Book"), step("later", "send", ["mail"], **ANNA))
    run = desk.agent.answer(run.id, "yes", all=True)
    assert recipients(desk) == "abc" and [q.task_id for q in run.questions] == ["book", "later"]


def test_neither_all_nor_always_lifts_a_question_that_insists(desk):
    desk.broken = {"a"}
    run = desk.run(*({"tool": "send", "args": {"to": to, "text": "hi"}} for to in "ab"))
    run = desk.agent.answer(run.id, "yes", always=True)
    with pytest.raises(ConflictError, match="by its id"):
        desk.agent.answer(run.id, "yes", all=True)
    assert (run.status, desk.sent) == ("waiting", [])


def test_all_is_refused_while_the_run_is_driven(desk):
    desk.stuck = {"slow"}
    run = desk.run(to_each("ab"), step("slow", "lookup", key="slow"), wait=False)
    until(lambda: len(desk.agent.status().questions) == 2)
    with pytest.raises(BusyError, match="not seen"):
        desk.agent.answer(run.id, "yes", all=True)


def test_always_covers_one_tool_now_and_after_a_restart(desk):
    shell = step("shell", "exec", command="true")
    run = desk.run(to_each("ab"), shell, step("later", "send", ["shell"], to="c", text="hi"))
    first = next(question for question in run.questions if question.tool == "send")
    run = desk.agent.answer(run.id, "yes", question_id=first.id, always=True)
    assert recipients(desk) == "ab" and [q.tool for q in run.questions] == ["exec"]
    desk.restart()
    assert (desk.agent.answer(run.id, "yes").status, recipients(desk)) == ("completed", "abc")


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("yes", {"question_id": ["q1", "q9"]}, "q9"),
        ("yes", {"question_id": []}, "empty"),
        ("yes", {"question_id": ["q1", "q2"], "args": ANNA}, "one call"),
        ("yes", {"question_id": "q1", "all": True}, "not both"),
        ("yes", {"all": "false"}, "True or False"),
        ("no", {"question_id": "q1", "always": True}, "goes with a yes"),
        ("yes", {"question_id": "q1", "reason": "softer"}, "goes with a refusal"),
    ],
)
def test_a_bad_batch_answers_nothing(desk, text, more, cause):
    run = desk.run(to_each("ab"))
    with pytest.raises(ValidationError, match=cause):
        desk.agent.answer(run.id, text, **more)
    assert len(desk.agent.status().questions) == 2


def test_a_refusal_with_a_reason_has_the_rest_planned_anew_and_confirmed(desk):
    desk.restart(policy={"send": "confirm"})
    desk.model.script = {
        "replanner": plan(to_each("abc", "Kindly.", "soft")),
        "aggregator": "Sent.",
    }
    run = desk.request(to_each("abc"))
    asked = {question.args["to"]: question.id for question in run.questions}
    desk.agent.answer(run.id, "yes", question_id=asked["a"])
    desk.restart(policy={"send": "allow"})
    run = desk.agent.answer(run.id, "no", question_id=asked["b"], reason="Be SOFTER")
    (replanning,) = desk.model.seen("replanner")
    assert "SOFTER" in replanning.text and 'done: send(to="a"' in replanning.text
    assert [question.args["text"] for question in run.questions] == ["Kindly."] * 3
    run = desk.agent.answer(run.id, "yes", all=True)
    assert (run.status, statuses(run)["mail-2"]) == ("completed", "cancelled skipped")
    assert ("b", "refused") in [(action.args["to"], action.state) for action in run.actions]


def test_a_note_from_another_process_lets_a_change_end_and_stops_the_next(desk):
    desk.stuck = {ANNA["to"]}
    desk.model.script = {"replanner": TO_BORIS, "aggregator": "Done."}
    items = [step("anna", "send", **ANNA), step("petr", "send", ["anna"], **PETR)]
    run = desk.request(*items, yes=True, wait=False)
    desk.wait_until_stuck()
    with Desk(desk.model).agent as other:
        assert other.tell(run.id, "Boris, not Petr").notes[0].text == "Boris, not Petr"
    desk.stuck.clear()
    *_, end = desk.agent.watch(run.id)
    assert (end["run"]["status"], desk.sent) == ("completed", [ANNA, BORIS])
    assert statuses(desk.agent.status())["anna"] == "completed"


def test_a_note_stops_a_program_between_two_changes(desk):
    desk.stuck = {"a"}
    desk.model.script = {"replanner": {"items": []}, "aggregator": "Stopped."}
    code = 'for name in "abc":\n    await send(name, "hi")'
    run = desk.run({"title": "Write", "code": code}, yes=True, wait=False)
    desk.wait_until_stuck()
    desk.agent.tell(run.id, "Stop", wait=False)
    desk.stuck.clear()
    *_, end = desk.agent.watch(run.id)
    assert (end["run"]["status"], recipients(desk)) == ("completed", "a")
    assert [action["state"] for action in end["run"]["actions"]] == ["done"]


def test_a_note_outlives_an_outage_and_a_restart(desk):
    desk.model.script = {"replanner": [Http(403, {"error": {}}), TO_BORIS], "aggregator": "Done."}
    run = desk.agent.tell(desk.request(step("mail", "send", **ANNA)).id, "Boris")
    assert (run.status, run.questions) == ("failed", [])
    desk.restart()
    assert (desk.agent.execute(run.id, yes=True).status, desk.sent) == ("completed", [BORIS])


def test_a_plan_under_review_is_corrected_and_stays_unstarted(desk):
    desk.model.script = {"planner": plan(step("mail", "send", **ANNA)), "replanner": TO_BORIS}
    run = desk.agent.tell(desk.agent.plan("Write", yes=True).id, "To Boris")
    assert (run.status, run.awaits_review, desk.sent) == ("pending", True, [])
    assert [item["args"] for item in run.plan["items"]] == [BORIS]
    assert (desk.agent.execute(run.id).awaits_review, desk.sent) == (False, [BORIS])


def test_retry_does_not_bring_back_what_was_replaced(desk):
    desk.broken = {"boris"}
    desk.model.script = {"replanner": [TO_BORIS], "executor": done("Sent."), "aggregator": "No."}
    desk.model.script["replanner:boris"] = {"items": []}
    run = desk.agent.tell(desk.request(step("mail", "send", **ANNA)).id, "Boris")
    assert desk.agent.execute(run.id, yes=True).status == "failed"
    desk.broken.clear()
    assert (desk.agent.retry(run.id).status, desk.sent) == ("completed", [BORIS])


def test_tell_needs_a_model_and_a_run_that_has_not_ended(desk):
    with pytest.raises(ConflictError, match="has ended"):
        desk.agent.tell(desk.run(step("a", "lookup", key="k")).id, "More")
    waiting = desk.run(step("mail", "send", **ANNA))
    with (
        Desk(model=None, openai_api_key=None).agent as bare,
        pytest.raises(ValidationError, match="model"),
    ):
        bare.tell(waiting.id, "Boris")


def test_undo_takes_back_files_and_names_what_it_cannot(desk, tmp_path):
    run = desk.run(
        step("w", "write_file", path="new.txt", content="x"), step("m", "send", **ANNA), yes=True
    )
    result = desk.agent.undo(run.id)
    assert result["undone"] == ["new.txt"] and not (tmp_path / "new.txt").exists()
    assert [kept["what"] for kept in result["kept"]] == [
        'send(to="anna@example.test", text="hello")'
    ]


@pytest.mark.parametrize(
    ("to", "origin"),
    [
        ("Anna@example.test", "user"),
        ("nna@example.test", "model"),
        ("anna@example.tes", "model"),
        ("value-of-k", "lookup"),
        ("k", "model"),  # the tool only echoed it
    ],
)
def test_an_approval_says_where_an_argument_came_from(desk, to, origin):
    turns = [use("lookup", key="k"), use("send", to=to, text="word " * 100)]
    desk.model.script = {"planner": plan(task("a", "Do it")), "executor": turns}
    assert desk.agent.run("Write to anna@example.test.").questions[0].origins == {"to": origin}
