"""With a model that misbehaves and a person who answers at random, the account is the ledger."""

import tempfile
from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.desk import Desk
from support.rig import ask, done, plan, step, task
from support.stand_in import Http, StandIn, Use, use
from taskwood import InDoubt

ENDED = ("completed", "failed", "cancelled")
NAMES = ["anna", "petr", "bounces", "silent"]  # the last gets its message, and sends no receipt

names = st.sampled_from(NAMES)
programs = st.lists(names, unique=True, min_size=1).map(
    lambda some: "\n".join(f"await post({name!r})" for name in some)
)
turns = st.one_of(
    names.map(lambda name: use("post", to=name)),
    names.map(lambda name: use("post", to=name)),
    st.lists(names, min_size=1, max_size=3).map(
        lambda some: Use([*(("post", {"to": name}) for name in some), ("finish", {"result": "ok"})])
    ),
    programs.map(lambda code: use("run_code", code=code)),
    st.sampled_from(
        [
            done("I sent them all!"),
            ask("Which one?"),
            {"status": "failed", "error": "I lost my way"},
            '{"status": "failed", "error": "a "stray" quote"}',
            use("no_such_tool"),
            Use([("post", '{"to": "an')], finish_reason="length"),
            Http(403, {"error": {"message": "not today"}}),
        ]
    ),
)


def chain(names):
    """A step for each name, and a task in words for each None."""
    items = []
    for name in names:
        id, after = f"s{len(items)}", [item["id"] for item in items[-1:]]
        items.append(step(id, "post", after, to=name) if name else task(id, "Try", after))
    return plan(*items)


plans = st.lists(names | st.none(), max_size=3).map(chain)
WORDS = {
    "approval": ["yes", "yes", "no"],
    "input": ["that"],
    "in_doubt": ["done", "retry", "cancel"],
}


def see_through(desk, run, data):
    """Returns the run, and how often the person allowed a message to each name."""
    allowed = Counter()
    for _ in range(12):
        move = data.draw(st.sampled_from(["answer"] * 5 + ["restart", "tell", "cancel"]))
        if move == "restart":
            desk.restart()
        elif run.status in ENDED:
            run = desk.agent.retry(run.id)
        elif move == "answer":
            question = data.draw(st.sampled_from(run.questions))
            word = data.draw(st.sampled_from(WORDS[question.kind]))
            if word in ("yes", "retry"):
                allowed[question.args["to"]] += 1
            run = desk.agent.answer(run.id, word, question_id=question.id)
        else:
            run = desk.agent.tell(run.id, "Think again") if move == "tell" else desk.agent.cancel()
        if run.status == "completed":
            break
    return run, allowed


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(turns, min_size=3, max_size=10), st.lists(plans, min_size=1, max_size=2), st.data())
def test_the_account_is_the_ledger_and_nothing_is_done_twice_unasked(script, replans, data):
    ledger, model = Counter(), StandIn()

    def post(to: str) -> str:
        if to == "bounces":
            raise ValueError("no such mailbox")
        ledger[to] += 1
        if to == "silent":
            raise InDoubt("no receipt")
        return "sent"

    model.script = {"executor": [*script, done("Done.")], "replanner": replans}
    model.script |= {"aggregator": "All is well.", "reflection": "Try again."}
    with tempfile.TemporaryDirectory() as home:
        desk = Desk(model, home=home)
        desk.more_tools = [post]
        try:
            run, allowed = see_through(desk, desk.request(task("job", "Write"), yes=True), data)
        finally:
            desk.restart()
            model.shutdown()
            model.server_close()

    states = [(action.args["to"], action.state) for action in run.actions]
    assert Counter(to for to, state in states if state in ("done", "inDoubt")) == ledger
    assert not any(to == "bounces" and state == "done" for to, state in states)
    assert all(count <= 1 + allowed[to] for to, count in ledger.items())
    if run.status in ENDED and ("bounces", "failed") in states:
        assert "no such mailbox" in run.final_answer
