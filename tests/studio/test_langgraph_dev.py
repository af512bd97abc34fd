"""Both graphs under the real `langgraph dev`, which also refuses blocking calls on its loop."""

from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from support.rig import COMPLETED, WAITING, done, free_port, listening, plan, program, step, until

CONFIG = Path(__file__).parents[2] / "langgraph.json"


def letter(name, **more):
    return step(name, "send", to=f"{name}@example.test", text="hello", **more)


def check_the_drawing(client):
    for assistant in client.assistants.search():
        form = client.assistants.get_schemas(assistant["assistant_id"])["input_schema"]
        assert {"taskwood": "request", "task": "task"}[assistant["graph_id"]] in form["properties"]
        nodes = client.assistants.get_graph(assistant["assistant_id"], xray=True)["nodes"]
        assert {"planner", "human", "scheduler:executor"} <= {node["id"] for node in nodes}


def check_questions_and_a_second_request(rig, client):
    thread = client.threads.create()["thread_id"]
    with pytest.raises(Exception, match="Did you mean 'send'"):
        client.runs.wait(thread, "taskwood", input={"plan": plan(step("a", "sendd")), "yes": True})

    rig.model.script = {"planner": plan(letter("anna"), letter("petr")), "aggregator": "Both told."}
    messages = [{"role": "user", "content": "Greet the team"}]
    state = client.runs.wait(thread, "taskwood", input={"messages": messages})
    anna, petr = sorted(state["__interrupt__"][0]["value"]["questions"], key=lambda q: q["taskId"])
    state = client.runs.wait(thread, "taskwood", command={"resume": {anna["id"]: "maybe"}})
    assert "yes or no" in state["__interrupt__"][0]["value"]["error"]

    edited = petr["args"] | {"text": "Привет"}
    answers = {anna["id"]: "yes", petr["id"]: {"text": "yes", "args": edited}}
    state = client.runs.wait(thread, "taskwood", command={"resume": answers})
    assert state["messages"][-1]["content"] == "Both told."
    assert sorted(rig.calls("send"), key=lambda args: args["to"]) == [anna["args"], edited]

    rig.model.script["planner"] = plan(step("who", "lookup", key="greeted"))
    client.runs.wait(thread, "taskwood", input={"request": "Whom did you greet?"})
    assert "Both told." in rig.model.seen("planner")[-1].text


def check_built_in_tools_and_events(rig, client):
    rig.model.script = {"skill": {"description": "Answer", "goal": "Answer", "steps": ["Answer"]}}
    steps = [
        step("write", "write_file", path="notes/a.txt", content="one"),
        step("edit", "edit_file", ["write"], path="notes/a.txt", old_text="one", new_text="two"),
        step("read", "read_file", ["edit"], path="notes/a.txt"),
        step("list", "list_dir", ["write"], path="notes"),
        step("exec", "exec", command="echo three"),
        step("fact", "memory_search", query="manager"),
        step("skill", "create_skill", name="greeting"),
    ]
    given = {"plan": plan(*steps), "yes": True}
    parts = client.runs.stream(None, "taskwood", input=given, stream_mode="custom")
    events = [part.data for part in parts if part.event == "custom"]
    assert events[-1]["run"]["status"] == "completed", events[-1]["run"]["error"]
    results = {e["task"]["id"]: e["task"]["result"] for e in events if e["type"] == "task"}
    assert (results["read"], results["list"], results["exec"]) == ("two", '["a.txt"]', "three")
    assert "Olga" in results["fact"]


def check_the_task_graph(rig, client):
    rig.model.script = {"executor": done("Booked."), "aggregator": "Summed up."}
    given = {"task": {"description": "Book"}, "previousResults": {"Room": "Birch is free"}}
    assert client.runs.wait(None, "task", input=given)["result"]["result"] == "Booked."
    assert "Birch is free" in rig.model.seen("executor")[-1].text
    given = {"task": {"description": "Report", "subtaskResults": ["one", "two"]}}
    assert client.runs.wait(None, "task", input=given)["result"]["result"] == "Summed up."


def check_that_a_run_outlives_the_server(rig, client, server):
    given = {"plan": plan(letter("slow", seconds=600)), "yes": True}
    client.runs.create(client.threads.create()["thread_id"], "taskwood", input=given)
    until(lambda: len(rig.calls("send")) == 3)
    rig.kill(server)
    run = rig.cli("execute").expect(WAITING)
    assert run.question("slow")["kind"] == "in_doubt"
    rig.cli("answer", run.id, "done").expect(COMPLETED)
    assert len(rig.calls("send")) == 3


@pytest.mark.slow
def test_a_session_with_the_development_server(rig):
    rig.cli("memory", "add", "work", "people", "manager", "Olga").expect(0)
    rig.write("langgraph.json", CONFIG.read_text())
    port = free_port()
    flags = ["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    server = rig.spawn(program("langgraph"), "dev", *flags)
    until(lambda: listening(port) or server.poll() is not None, 180)
    with get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client:
        check_the_drawing(client)
        check_questions_and_a_second_request(rig, client)
        check_built_in_tools_and_events(rig, client)
        check_the_task_graph(rig, client)
        check_that_a_run_outlives_the_server(rig, client, server)
    # Memory forgives its own failures, so a blocking call there shows only in the log.
    assert not any("Blocking call" in log.read_text("utf-8") for log in server.logs)
