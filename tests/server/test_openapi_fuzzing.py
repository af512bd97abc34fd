import pytest

from support.desk import ANNA
from support.rig import program, step

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"
# Answers need a run that asks. Events need one that has ended, or the stream rightly stays open.
CONFIG = """
[[operations]]
include-operation-id = "answer_question"
parameters = { run_id = "asking" }

[[operations]]
include-operation-id = ["tell_run", "undo_run", "read_conversation"]
parameters = { run_id = "asking" }

[[operations]]
include-operation-id = "watch_run"
parameters = { run_id = "ended" }
phases.stateful.enabled = false
"""


@pytest.mark.slow
def test_schemathesis_finds_no_500(serving, desk, rig):
    # Whatever plan it invents, only the desk's own tools may run.
    api = serving(policy={"*": "deny", "lookup": "allow", "send": "confirm"})
    desk.model.script = {"planner": {"answer": "Hello."}, "executor": "Done.", "aggregator": "Ok."}
    api.when_it_is(api.start(step("mail", "send", **ANNA), runId="asking"), "waiting")
    api.when_it_is(api.start(step("a", "lookup", key="a"), runId="ended"), "completed")
    rig.write("schemathesis.toml", CONFIG)
    command = [program("schemathesis"), "run", f"{api.base_url}/openapi.json", "--checks", CHECKS]
    options = ["--max-examples", "50", "--generation-deterministic", "--no-color"]
    outcome = rig.finish(rig.spawn(*command, *options), 900)
    print(outcome.out)
    assert outcome.code == 0, outcome.err
    assert len(api.get("/api/runs").json()["runs"]) > 2, "no generated run was accepted"
