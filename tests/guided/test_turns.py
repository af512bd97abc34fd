"""What a guided model is offered, and how its replies are taken. The model is scripted."""

import pytest

from support.desk import ANNA
from support.guided import FACTS, admits, call, choices, last_words, turns
from support.rig import done, plan, step, task
from support.stand_in import Http, use


def test_a_request_is_not_planned_and_cannot_be_finished_before_a_call(desk):
    finish = call("finish", result="It is Oak.")
    desk.model.script["executor"] = [call("lookup", key="room"), finish]
    run = desk.agent.run("Which room is free?")
    first, second = turns(desk.model)
    assert (run.final_answer, desk.looked_up) == ("It is Oak.", ["room"])
    assert not admits(first, finish) and admits(second, finish) and not first.tools
    assert second.body["messages"][:2] == first.body["messages"]


@pytest.mark.parametrize(
    ("reply", "is_admitted"),
    [
        (call("lookup", key="room"), True),
        (call("tag", labels={"any": "thing"}), True),
        (call("find_staff", unit="Sales"), False),
        (call("lookup"), False),
        (call("lookup", key="room", floor=2), False),
        (done("Cancelled the review."), False),
    ],
)
def test_the_schema_admits_only_real_tools_with_their_arguments(desk, reply, is_admitted):
    def tag(labels: dict) -> str:
        """Set labels."""
        return "set"

    desk.more_tools = [tag]
    desk.model.script["executor"] = call("give_up", reason="No.")
    desk.agent.run("Which room is free?")
    assert admits(desk.model.calls[0], reply) == is_admitted


def test_small_talk_is_answered_with_no_tool(desk):
    desk.model.script["executor"] = [call("chat", reply="Hello!"), '"small talk"']
    assert desk.agent.run("Hi").final_answer == "Hello!"


def test_a_claim_to_have_acted_is_dropped_and_a_tool_has_to_be_chosen(desk):
    claim = call("chat", reply="Cancelled the review.")
    desk.model.script["executor"] = [claim, '"action"', call("give_up", reason="No calendar.")]
    run = desk.agent.run("Cancel the review")
    assert run.status == "failed" and "No calendar." in run.final_answer
    assert len(desk.model.calls) == 3 and not admits(desk.model.calls[2], claim)


def test_a_claim_that_is_repeated_against_the_schema_never_completes(desk):
    desk.model.script["executor"] = call("chat", reply="Cancelled the review.")
    run = desk.agent.run("Cancel the review")
    assert run.status == "failed" and "Cancelled" not in run.final_answer


def test_it_may_not_ask_before_it_has_looked_nor_twice_running(desk):
    asks = call("ask_user", question="Which room?")
    desk.model.script["executor"] = [
        call("lookup", key="room"),
        asks,
        call("finish", result="Oak."),
    ]
    assert desk.agent.answer(desk.agent.run("Find a room").id, "Oak").status == "completed"
    assert [admits(asked, asks) for asked in turns(desk.model)] == [False, True, False]


def test_a_call_that_worked_is_not_made_again(desk):
    send = call("send", **ANNA)
    desk.model.script["executor"] = [send, send, call("finish", result="Sent.")]
    run = desk.agent.run(f"Greet {ANNA['to']}", yes=True)
    assert (run.status, desk.sent) == ("completed", [ANNA])
    assert [admits(asked, send) for asked in desk.model.calls] == [True, True, False]


def test_a_read_may_be_made_again_after_a_change(desk):
    look = call("lookup", key="room")
    desk.model.script["executor"] = [look, call("send", **ANNA), look, call("finish", result="Ok.")]
    desk.agent.run(f"Greet {ANNA['to']}", yes=True)
    assert desk.looked_up == ["room", "room"]


def test_a_call_that_failed_is_tried_once_more_and_no_further(desk):
    desk.broken.add("room")
    look = call("lookup", key="room")
    desk.model.script["executor"] = [look, look, look, call("give_up", reason="It is down.")]
    run = desk.agent.run("Which room is free?")
    assert (run.status, len(run.to_dict()["toolCalls"])) == ("failed", 2)
    assert not admits(desk.model.calls[3], look)


def test_after_two_bad_choices_in_a_turn_it_can_only_end(desk):
    reads = [call("lookup", key="room"), call("members", project="Альфа")]
    desk.model.script["executor"] = [*reads, *reads, call("finish", result="Oak.")]
    assert desk.agent.run("Which room is free?").final_answer == "Oak."
    assert choices(turns(desk.model)[-1]) == {"finish", "give_up"}


def test_its_last_turn_can_only_end_the_task(desk):
    desk.settings["max_iterations"] = 3
    looks = [call("lookup", key=key) for key in "ab"]
    desk.model.script["executor"] = [*looks, call("finish", result="Oak.")]
    assert desk.agent.run("Which room is free?").status == "completed"
    assert ["lookup" in choices(asked) for asked in turns(desk.model)] == [True, True, False]


@pytest.mark.parametrize(("key", "meant"), [(" комната", "комната"), ("  indented", "  indented")])
def test_a_stray_space_before_a_russian_word_is_dropped(desk, key, meant):
    desk.model.script["executor"] = [call("lookup", key=key), call("finish", result="Oak.")]
    desk.agent.run("Which room is free?")
    assert desk.looked_up == [meant]


def test_a_report_of_a_change_that_was_not_made_is_sent_back(desk):
    claim = call("finish", result="I greeted Anna.")
    replies = [call("lookup", key="anna"), claim, '"done"', call("send", **ANNA), claim]
    desk.model.script["executor"] = replies
    run = desk.agent.run(f"Greet {ANNA['to']}", yes=True)
    assert (run.status, desk.sent) == ("completed", [ANNA])
    assert "nothing has been changed yet" in last_words(desk.model.calls[3])
    assert len(desk.model.calls) == len(replies)  # once it has acted, its report is not sorted


def test_a_false_report_that_it_keeps_to_fails_the_run(desk):
    claim = [call("finish", result="I greeted Anna."), '"done"']
    desk.model.script["executor"] = [call("lookup", key="anna"), *claim * 3]
    run = desk.agent.run("Greet Anna", yes=True)
    assert run.status == "failed" and "had not made" in run.final_answer
    assert "I greeted" not in run.final_answer


def test_its_earlier_thoughts_are_not_shown_to_it(desk):
    look = call("lookup", key="room") | {"thought": "It must be Tuesday."}
    desk.model.script["executor"] = [look, call("give_up", reason="No.")]
    desk.agent.run("Which room is free?")
    shown = desk.model.calls[1].text
    assert '"key": "room"' in shown and "must be Tuesday" not in shown


def test_a_change_has_to_state_a_number_that_has_a_default(desk):
    def book(title: str, minutes: int = 60, room: str = "") -> str:
        """Book a talk."""
        return "booked"

    desk.more_tools = [book]
    desk.model.script["executor"] = call("give_up", reason="No.")
    desk.agent.run("Book a talk")
    [asked] = desk.model.calls
    assert admits(asked, call("book", title="Talk", minutes=45))
    assert not admits(asked, call("book", title="Talk")) and "default: 60" in asked.text


def test_a_plan_for_review_is_a_list_of_tasks_and_stays_unstarted(desk):
    written = {"items": [{"title": "Find the room"}, {"title": "Say which it is"}]}
    desk.model.script["planner"] = written
    run = desk.agent.plan("Which room is free?")
    [asked] = desk.model.calls
    assert admits(asked, written) and not admits(asked, {"answer": "Oak."})
    assert not admits(asked, {"items": []})

    finish = call("finish", result="It is Oak.")
    desk.model.script["executor"] = [call("lookup", key="room"), finish, FACTS, finish]
    desk.model.script["aggregator"] = "Oak."
    assert desk.agent.execute(run.id).status == "completed"
    assert admits(turns(desk.model)[2], finish)  # it was handed a result


@pytest.mark.parametrize(("given", "sent"), [(None, 0), (0.7, 0.7)])
def test_it_plans_and_chooses_at_temperature_0_unless_the_run_sets_one(desk, given, sent):
    desk.model.script["planner"] = {"items": [{"title": "Find the room"}]}
    desk.model.script["executor"] = call("give_up", reason="No.")
    desk.agent.plan("Find the room", temperature=given)
    desk.agent.run("Find the room", temperature=given)
    assert [asked.body["temperature"] for asked in desk.model.calls] == [sent, sent]


def test_check_plan_is_still_shown_a_plan(desk):
    desk.settings["check_plan"] = lambda plan: "Not today."
    desk.model.script["planner"] = plan(step("a", "lookup", key="k"))
    assert desk.agent.run("Which room is free?").status == "failed" and not desk.looked_up


def test_an_endpoint_that_refuses_the_schema_gets_native_tools(desk):
    refusal = Http(400, {"error": {"message": "response_format is not supported"}})
    desk.model.script["executor"] = [refusal, use("lookup", key="room"), done("It is Oak.")]
    assert desk.run(task("a", "Find a room")).final_answer == "It is Oak."
    offered = {tool["name"] for tool in desk.model.calls[1].tools}
    assert "lookup" in offered and "finish" not in offered


def test_a_users_tool_keeps_its_name(desk):
    def chat(text: str) -> str:
        """Post to the team's chat."""
        desk.sent.append(text)
        return "posted"

    desk.more_tools = [chat]
    desk.model.script["executor"] = [call("chat", text="hi"), call("finish", result="Posted.")]
    assert desk.agent.run("Say hi to the team", yes=True).status == "completed"
    assert desk.sent == ["hi"]


def test_a_requests_inputs_reach_the_model(desk):
    desk.model.script["executor"] = call("give_up", reason="No.")
    desk.agent.run("Find a room on the floor", inputs={"floor": "mezzanine"})
    assert "mezzanine" in desk.model.calls[0].text
