"""The command as a real process: signals, a terminal, and what it imports."""

import signal
import sys

import pexpect
import pytest

from support.desk import ANNA
from support.rig import COMPLETED, WAITING, plan, program, step, until
from support.waiting import is_running


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_cleanly_and_says_how_to_go_on(rig, how):
    shell = step("shell", "exec", command="echo $$ > pid; exec sleep 600")
    tasks = plan(step("slow", "lookup", key="slow", seconds=600), shell)
    process = rig.start("run", "--plan", rig.write("plan.json", tasks), "--yes", "--run-id", "job")
    pid = rig.work / "pid"
    until(lambda: rig.keys() and pid.exists() and pid.read_text().endswith("\n"))
    process.send_signal(how)
    assert "taskwood execute job" in rig.finish(process).expect(130).err
    until(lambda: not any(map(is_running, [rig.events()[0]["pid"], int(pid.read_text())])))
    assert rig.cli("status").json["status"] == "pending"


def test_a_question_is_answered_in_place_while_other_work_runs(rig):
    gate = step("gate", "exec", command="until [ -e open ]; do sleep 0.05; done")
    rig.home.mkdir()
    (rig.home / "taskwood.toml").write_text('[policy]\nexec = "allow"\n')
    tasks = plan(step("mail", "send", **ANNA), gate) | {"answer": "ALL-DONE"}
    terminal = pexpect.spawn(
        program("taskwood"),
        ["run", "--plan", rig.write("plan.json", tasks)],
        cwd=rig.work,
        env=rig.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
        timeout=120,
    )
    try:
        terminal.expect("anna@example.test")
        terminal.expect("Ctrl-D")
        terminal.send("да\r")
        while not rig.calls("send"):  # while the gate is still shut
            terminal.expect("Step gate")
        rig.write("open", "")
        terminal.expect("ALL-DONE")
        terminal.expect(pexpect.EOF)
    finally:
        terminal.close(force=True)
    assert (terminal.exitstatus, rig.calls("send")) == (COMPLETED, [ANNA])


def test_commands_that_meet_on_a_new_home_folder_all_work(rig):
    path = rig.write("plan.json", plan(step("mail", "send", **ANNA)))
    rivals = [rig.start("run", "--plan", path, "--json") for _ in range(2)]
    readers = [rig.start("history", "--json") for _ in range(2)]
    assert [rig.finish(each).code for each in rivals + readers] == [WAITING, WAITING, 0, 0]
    assert len(rig.cli("history").json["runs"]) == 2


@pytest.mark.parametrize("command", ["--help", "history"])
def test_looking_loads_no_heavy_library(rig, command):
    ran = rig.finish(rig.spawn(sys.executable, "-X", "importtime", "-m", "taskwood", command))
    loaded = {line.rpartition("|")[2].strip() for line in ran.expect(0).err.splitlines()}
    assert "taskwood.cli" in loaded
    assert not loaded & {"langgraph", "langchain_core", "openai", "mcp", "fastapi", "numpy"}
