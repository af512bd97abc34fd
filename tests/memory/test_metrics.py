from support.rig import plan, step


def test_an_empty_store_has_every_key(open_agent):
    metrics = open_agent().metrics()
    assert (metrics["runs"], metrics["toolCalls"], metrics["byTool"]) == (0, 0, {})
    assert metrics["runSeconds"] == {"median": None, "p95": None, "max": None}


def test_runs_add_up(open_agent, stand_in):
    stand_in.script = {"planner": {"answer": "Hello"}}
    agent = open_agent()
    runs = [agent.run("Say hello") for _ in range(2)]
    runs += [agent.run(plan=plan(step("a", "list_dir", path=path))) for path in (".", "absent")]
    agent.run(plan=plan(step("a", "exec", command="true")))
    metrics = agent.metrics()
    assert metrics["byStatus"] == {"completed": 3, "failed": 1, "waiting": 1}
    assert metrics["byTool"] == {"list_dir": {"calls": 2, "failed": 1}}
    ((role, use),) = metrics["byRole"].items()
    assert (role, use["calls"], use["inputTokens"], use["outputTokens"]) == ("planner", 2, 200, 20)
    assert metrics["runSeconds"]["max"] == max(run.metrics["durationSeconds"] for run in runs)
