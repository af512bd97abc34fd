"""What a guided model is offered, and how its replies are taken. The model is scripted."""

import jsonschema
import pytest

from support.desk import ANNA
from support.rig import done, plan, step, task
from support.stand_in import Http, use

pytestmark = pytest.mark.usefixtures("guided")


@pytest.fixture
def guided(desk):
    desk.settings["guided"] = True


def call(name, **arguments):
    return {"thought": "Next.", "call": {"name": name, "arguments": arguments}}


def admits(asked, reply):
    schema = asked.body["response_format"]["json_schema"]["schema"]
    return jsonschema.Draft202012Validator(schema).is_valid(reply)


def test_a_request_is_not_planned_and_cannot_be_finished_before_a_call(desk):
    finish = call("finish", result="It is Oak.")
    desk.model.script["executor"] = [call("lookup", key="room"), finish]
    run = desk.agent.run("Which room is free?")
    first, second = desk.model.calls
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


def test_after_an_invented_address_no_change_is_offered_until_it_has_looked(desk):
    send = call("send", **ANNA)
    look = call("members", project="Альфа")
    desk.model.script["executor"] = [send, look, send, call("finish", result="Sent.")]
    run = desk.agent.run("Greet Anna", yes=True)
    assert (run.status, desk.sent) == ("completed", [ANNA])
    assert [admits(asked, send) for asked in desk.model.calls[:3]] == [True, False, True]


def test_the_users_answer_serves_in_place_of_a_look(desk):
    send = call("send", **ANNA)
    asks = call("ask_user", question="Which address?")
    desk.model.script["executor"] = [send, asks, send, call("finish", result="Sent.")]
    run = desk.agent.answer(desk.agent.run("Greet Anna", yes=True).id, ANNA["to"])
    assert (run.status, desk.sent) == ("completed", [ANNA]) and admits(desk.model.calls[2], send)


def test_a_call_that_was_made_twice_running_is_not_offered_a_third_time(desk):
    desk.broken.add("room")
    look = call("lookup", key="room")
    desk.model.script["executor"] = [look, look, call("give_up", reason="It is down.")]
    assert desk.agent.run("Which room is free?").status == "failed"
    assert [admits(asked, look) for asked in desk.model.calls] == [True, True, False]


def test_a_plan_for_review_is_a_list_of_tasks_and_stays_unstarted(desk):
    written = {"items": [{"title": "Find the room"}, {"title": "Say which it is"}]}
    desk.model.script["planner"] = written
    run = desk.agent.plan("Which room is free?")
    [asked] = desk.model.calls
    assert admits(asked, written) and not admits(asked, {"answer": "Oak."})
    assert not admits(asked, {"items": []})

    finish = call("finish", result="It is Oak.")
    desk.model.script["executor"] = [call("lookup", key="room"), finish, finish]
    desk.model.script["aggregator"] = "Oak."
    assert desk.agent.execute(run.id).status == "completed"
    assert admits(desk.model.seen("executor")[2], finish)  # it was handed a result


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
