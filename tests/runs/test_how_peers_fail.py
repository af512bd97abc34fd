"""Faults that other agent frameworks have shown, each from a request to its end.

Crashes, refusals, edits and timeouts are in `test_asking_and_acting`, and loops in
`test_evidence_and_recovery`.
"""

import json

from support.desk import statuses
from support.rig import ask, done, step, task
from support.stand_in import Use, use
from taskwood import read_only

LEAF = task("leaf", "Do it")


def test_of_two_open_questions_an_answer_reaches_only_the_one_that_asked(desk):
    desk.model.script = {"executor": [ask("Which one?"), done("fine")], "aggregator": "Done."}
    run = desk.request(task("a", "First"), task("b", "Second"))
    ids = {question.task_id: question.id for question in run.questions}
    run = desk.agent.answer(run.id, "FOR-B", question_id=ids["b"])
    assert statuses(run) == {"a": "needUserInput", "b": "completed"}
    desk.agent.answer(run.id, "FOR-A")
    last_a, last_b = (desk.model.seen("executor", id)[-1].text for id in "ab")
    assert "FOR-A" in last_a and "FOR-B" not in last_a and "FOR-B" in last_b


def test_an_mcp_error_inside_a_subtask_shows_in_the_runs_status(desk, rig):
    desk.restart(mcp_config=rig.env["TASKWOOD_MCP_CONFIG"])
    desk.model.script = {"executor": done("All is well."), "aggregator": "All is well."}
    inner = task("inner", "Inner", items=[step("deep", "office__members", project="Nowhere")])
    run = desk.request(task("outer", "Outer", items=[inner]))
    assert statuses(run) == {"outer": "failed", "inner": "failed", "deep": "toolError"}
    assert run.status == "failed" and "no such project" in run.final_answer


def test_calls_that_share_an_id_each_keep_exactly_one_result(desk):
    twins = Use([("lookup", {"key": "x"}), ("lookup", {"key": "y"})], call_id="call_0")
    desk.model.script["executor"] = [twins, Use([("lookup", {"key": "z"})], "call_0"), done("ok")]
    desk.run(LEAF)
    messages = desk.model.calls[-1].body["messages"]
    asked = {
        call["id"]: json.loads(call["function"]["arguments"])["key"]
        for message in messages
        for call in message.get("tool_calls") or []
    }
    results = [(asked[m["tool_call_id"]], m["content"]) for m in messages if m["role"] == "tool"]
    assert [key for key, text in results if f"value-of-{key}" in text] == ["x", "y", "z"]


def test_a_nested_object_that_arrives_as_text_is_decoded(desk):
    @read_only
    def count(options: dict[str, int]) -> int:
        return sum(options.values())

    desk.more_tools = [count]
    desk.model.script["executor"] = [use("count", options='{"a": 1, "b": 2}'), done("ok")]
    assert desk.run(LEAF).tool_calls[0].result == "3"


def test_a_call_in_message_text_is_made_only_if_it_names_an_offered_tool(desk):
    as_text = [
        json.dumps({"name": name, "arguments": {"key": "k"}}) for name in ("lookup", "ghost")
    ]
    desk.model.script["executor"] = as_text
    assert (desk.run(LEAF).final_answer, desk.looked_up) == (as_text[1], ["k"])


def test_cyrillic_and_a_windows_code_page_reach_the_model_as_letters(desk, tmp_path):
    note = "Встреча с Анной переносится на пятницу, в десять часов утра."
    (tmp_path / "note.txt").write_bytes(note.encode("cp1251"))
    calls = Use([("members", {"project": "Альфа"}), ("read_file", {"path": "note.txt"})])
    desk.model.script["executor"] = [calls, done("ok")]
    desk.run(LEAF)
    prompt = desk.model.calls[-1].text
    assert '"Анна"' in prompt and note in prompt and "\\u0" not in prompt
