"""What each role is really sent, so that a change of a prompt shows in a review.

To renew the snapshots: RENEW_SNAPSHOTS=1 pytest tests/runs/test_prompts.py
"""

import json
import os
import re
from pathlib import Path

import pytest

from support.desk import ANNA, PETR
from support.rig import ask, done, plan, step, task
from support.stand_in import use

SNAPSHOTS = Path(__file__).with_name("prompts")
MOMENT = re.compile(r"\w+day \d{4}-\d\d-\d\d \d\d:\d\d\S* \(.*?\)")


def as_text(call):
    parts = []
    for message in call.body["messages"]:
        calls = [each["function"] for each in message.get("tool_calls") or []]
        lines = [message["content"] or "", *(f"{c['name']} {c['arguments']}" for c in calls)]
        parts.append(f"=== {message['role']}\n" + "\n".join(filter(None, lines)))
    if call.tools:
        parts.append("=== tools\n" + "\n".join(json.dumps(tool) for tool in call.tools))
    return MOMENT.sub("NOW", "\n\n".join(parts)) + "\n"


def a_program_that_reads(desk):
    desk.model.script = {"planner": '```python\nawait members("Альфа")\n```', "executor": "Анна."}
    desk.agent.run("Who is in Альфа?")
    return {"planner": desk.model.calls[0], "executor-after-a-program": desk.model.calls[1]}


def a_tree_with_a_failure(desk):
    desk.broken = {PETR["to"]}
    desk.model.script = {
        "executor:note": [ask("Which day?"), done("Come on Friday.")],
        "executor:petr": [use("send", **PETR), {"status": "failed", "error": "It bounces."}],
        "reflection": "The mailbox is down: say so.",
        "replanner": {"items": []},
        "aggregator": "Anna has it; Petr has not.",
    }
    run = desk.request(
        step("team", "members", project="Альфа"),
        task("note", "Write an invitation", ["team"], tools=[]),
        step("mail", "send", to="{{item.email}}", text="{{tasks.note}}")
        | {"for_each": "{{tasks.team}}"},
        step("petr", "send", ["mail"], **PETR),
        yes=True,
    )
    desk.agent.answer(run.id, "Friday")
    return {
        "executor-writing": desk.model.seen("executor", "note")[-1],
        "executor-repairing": desk.model.seen("executor", "petr")[-1],
        **{role: desk.model.seen(role)[0] for role in ("reflection", "replanner", "aggregator")},
    }


def a_change_of_course(desk):
    desk.model.script = {"planner": plan(step("mail", "send", **ANNA)), "replanner": {"items": []}}
    desk.agent.tell(desk.agent.plan("Write to Anna").id, "No, leave it")
    return {"replanner-at-a-review": desk.model.seen("replanner")[0]}


@pytest.mark.parametrize(
    "scenario", [a_program_that_reads, a_tree_with_a_failure, a_change_of_course]
)
def test_a_prompt_is_as_its_snapshot(desk, scenario):
    for name, call in scenario(desk).items():
        snapshot = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("RENEW_SNAPSHOTS"):
            snapshot.write_text(as_text(call), "utf-8")
        assert as_text(call) == snapshot.read_text("utf-8")
