"""Typed results, context, callbacks, traces, prompts and checks, as an application uses them."""

import asyncio
import json
from dataclasses import dataclass
from datetime import date

import pytest
from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from pydantic import BaseModel

import taskwood
from support.desk import ANNA
from support.rig import done, plan, step, task
from support.stand_in import use
from taskwood import ConfigurationError, InDoubt, ToolContext, ValidationError, read_only

LOOK, SEND = step("look", "lookup", key="k"), step("mail", "send", **ANNA)
LEAF = task("job", "Do the job")


class Booking(BaseModel):
    room: str
    day: date


@dataclass
class Seat:
    row: int


BOOKED = {"room": "Birch", "day": "2027-03-05"}


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (Booking, BOOKED, Booking(**BOOKED)),
        (list[Seat], [{"row": 1}], [Seat(1)]),
        (Booking.model_json_schema(), BOOKED, BOOKED),
        (int, 7, 7),
    ],
)
def test_the_aggregator_writes_a_typed_result(desk, kind, written, value):
    desk.model.script["aggregator"] = json.dumps(written)
    run = desk.request(LOOK, output=kind)
    assert (run.output, run["output"]) == (value, written)


def test_a_step_whose_result_fits_needs_no_model(desk):
    @read_only
    def booking() -> Booking:
        return Booking(**BOOKED)

    desk.more_tools.append(booking)
    assert desk.run(step("b", "booking"), output=Booking).output.day == date(2027, 3, 5)
    assert desk.model.calls == []


def test_a_typed_result_outlives_a_pause_and_a_bad_try(desk):
    desk.model.script["aggregator"] = [{"room": "Birch"}, BOOKED]
    run = desk.request(SEND, output=Booking)
    assert run.output is None
    assert desk.agent.answer(run.id, "yes").output == Booking(**BOOKED)
    desk.restart()
    assert desk.agent.status(run.id).output == BOOKED


def test_a_result_that_does_not_fit_fails_the_run_and_keeps_the_account(desk):
    desk.model.script["aggregator"] = {"room": "Birch", "day": "soon"}
    run = desk.request(SEND, output=Booking, yes=True)
    assert (run.status, run.output, run.actions[0].state) == ("failed", None, "done")


@pytest.mark.parametrize(
    "given",
    [{"output": "Booking"}, {"output": {"type": "thing"}}, {"context": {"db": object()}}],
)
def test_bad_arguments_are_refused_before_anything_runs(desk, given):
    with pytest.raises(ValidationError, match=r"output|is not JSON data"):
        desk.run(LOOK, **given)
    assert desk.looked_up == []


def test_context_reaches_only_tools_and_a_retry_keeps_its_id(desk):
    seen = []

    def pay(to: str, call: ToolContext) -> str:
        seen.append((call.context["user"], call.call_id))
        if len(seen) == 1:
            raise InDoubt("No receipt.")
        return "paid"

    desk.more_tools.append(pay)
    first, second = step("a", "pay", to="anna"), step("b", "pay", ["a"], to="bo")
    run = desk.request(first, second, answer="Paid.", context={"user": "U-7"}, yes=True)
    desk.restart()
    run = desk.agent.answer(run.id, "retry")
    assert run.success and seen[0] == seen[1] != seen[2] and {user for user, _ in seen} == {"U-7"}
    assert "U-7" not in json.dumps([run.to_dict(), desk.agent.trace(run.id)])


class Watcher(BaseCallbackHandler):
    def __init__(self):
        self.events = []

    def on_chat_model_start(self, *args, **kwargs):
        self.events.append("model")

    def on_llm_end(self, response, **kwargs):
        self.events.append("replied")

    def on_tool_start(self, serialized, *args, **kwargs):
        self.events.append(serialized["name"])

    def on_tool_end(self, output, **kwargs):
        self.events.append("returned")


def test_callbacks_see_each_call_once(desk):
    @tool
    @read_only
    def ping() -> str:
        """Ping."""
        return "pong"

    desk.more_tools.append(ping)
    desk.settings["callbacks"] = [watcher := Watcher()]
    desk.model.script["executor"] = [use("ping"), done("Pinged.")]
    desk.run(LEAF)
    assert watcher.events == ["model", "replied", "ping", "returned", "model", "replied"]


def test_callbacks_see_a_model_that_was_handed_in_and_may_be_async(desk):
    started = []

    class Async(AsyncCallbackHandler):
        async def on_chat_model_start(self, *args, **kwargs):
            started.append(1)

    model = GenericFakeChatModel(messages=iter(['{"answer": "Hi"}']))
    desk.settings |= {"callbacks": [Async()], "model": model}
    assert (desk.agent.run("Hello").final_answer, started) == ("Hi", [1])


def test_callbacks_also_see_a_run_through_the_agents_graph(desk):
    desk.settings["callbacks"] = [watcher := Watcher()]
    desk.agent.graph.invoke({"plan": plan(LOOK)}, {"callbacks": [outer := Watcher()]})
    assert watcher.events == outer.events == ["lookup", "returned"]


def test_callbacks_see_model_calls_outside_a_run(desk):
    desk.settings["callbacks"] = [watcher := Watcher()]
    desk.model.script |= {"chat": "Hi", "memory": {"facts": []}}
    talk = desk.agent.conversation("c")
    talk.chat("Hello")
    list(talk.chat_stream("I live in Oslo"))
    asyncio.run(talk.achat("Goodbye"))
    talk.crystallize()
    assert watcher.events == ["model", "replied"] * 4


def test_the_callbacks_around_a_call_see_it_beside_the_agents_own(desk):
    desk.settings["callbacks"] = [watcher := Watcher()]
    desk.model.script["chat"] = "Hi"

    def application(text):
        desk.agent.conversation("c").chat(text)
        desk.run(LOOK)

    RunnableLambda(application).invoke("Hello", {"callbacks": [outer := Watcher(), watcher]})
    assert watcher.events == outer.events == ["model", "replied", "lookup", "returned"]


def test_a_trace_holds_what_the_endpoint_got(desk):
    desk.model.script["executor"] = [use("lookup", key="k"), done("FOUND")]
    calls = desk.agent.trace(desk.request(LEAF).id)["calls"]
    assert [(each["role"], each["taskId"]) for each in calls] == [
        (each.role, each.task) for each in desk.model.calls
    ]
    assert "value-of-k" in json.dumps(calls[-1]["messages"])
    assert "FOUND" in json.dumps(calls[-1]["reply"])


def test_a_prompt_is_replaced_and_the_tools_are_still_added(desk):
    desk.settings["prompts"] = {"planner": "OWN {text} $here"}
    desk.request(LOOK, answer="Found.")
    sent = desk.model.seen("planner")[0].text
    assert "OWN {text} $here" in sent and "lookup(" in sent
    assert taskwood.PROMPTS["planner"][:60] not in sent


def test_an_unknown_role_is_refused():
    with pytest.raises(ConfigurationError, match="planner"):
        taskwood.Agent(prompts={"planer": "Plan."})


def test_a_models_plan_is_edited_and_run(desk):
    team = step("team", "members", project="Альфа")
    each = step("mail", "send", to="{{item.email}}", text="hi") | {"for_each": "{{tasks.team}}"}
    desk.model.script["planner"] = plan(team, each) | {"answer": "Sent."}
    edited = desk.agent.plan("Greet the team").plan
    edited["items"][1]["args"]["text"] = "hello"
    run = desk.agent.run(plan=edited, yes=True)
    assert (run.final_answer, desk.sent) == ("Sent.", [ANNA])
    assert run.plan == edited  # the loop's rounds are no part of it


@pytest.mark.parametrize("is_async", [False, True])
def test_a_check_sends_a_plan_back(desk, is_async):
    def check(given):
        return "NO-MAIL" if any(item.get("tool") == "send" for item in given["items"]) else None

    async def acheck(given):
        return check(given)

    desk.settings["check_plan"] = acheck if is_async else check
    desk.model.script["planner"] = [plan(SEND), plan(LOOK) | {"answer": "Found."}]
    assert desk.agent.run("Do it", yes=True).success and desk.sent == []
    assert "NO-MAIL" in desk.model.seen("planner")[1].text


def test_a_result_that_never_passes_is_the_tasks_error(desk):
    desk.settings["check_result"] = lambda task: f"{task.id} said only {task.result}"
    desk.model.script["executor"] = done("7")
    run = desk.run(LEAF)
    assert "job said only 7" in run.tasks[0].error and len(desk.model.seen("executor")) == 3


def test_a_check_that_raises_lets_nothing_through(desk):
    desk.settings["check_plan"] = lambda given: given["typo"]
    run = desk.request(SEND, yes=True)
    assert (run.status, desk.sent) == ("failed", []) and "KeyError" in run.error


def test_cost_is_estimated_for_a_known_model_only(desk):
    assert desk.request(LOOK, answer="Found.").metrics["costUsd"] is None
    desk.restart(model="gpt-4o-mini")
    metrics = desk.request(LOOK, answer="Found.").metrics
    assert 0 < metrics["costUsd"] < 0.001 and metrics["byRole"]["planner"]["model"] == "gpt-4o-mini"


def test_a_caller_that_joins_a_run_lends_its_loop(desk):
    loops = []

    async def where():
        loops.append(asyncio.get_running_loop())

    async def main():
        desk.stuck.add("k")
        steps = plan(LOOK, step("w", "where", ["look"]))
        run = await desk.agent.arun(plan=steps, yes=True, wait=False)
        async for _ in desk.agent.awatch(run.id):
            desk.stuck.clear()
        return asyncio.get_running_loop()

    desk.more_tools.append(where)
    assert [asyncio.run(main())] == loops
