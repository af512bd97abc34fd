"""The command as a real process: signals, its output, and what it imports."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.desk import ANNA
from support.rig import COMPLETED, WAITING, plan, program, step, until
from support.waiting import is_running


@pytest.fixture
def not_under_nohup():
    """A child inherits an ignored signal, but not a handler."""
    before = signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.usefixtures("not_under_nohup")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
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


def test_under_nohup_a_run_outlives_its_terminal_and_its_output(rig):
    gate = step("gate", "exec", command="touch shut; until [ -e open ]; do sleep 0.05; done")
    path = rig.write("plan.json", plan(gate, step("mail", "send", ["gate"], **ANNA)))
    reader, writer = os.pipe()
    command = ["nohup", program("taskwood"), "run", "--plan", path, "--yes"]
    process = subprocess.Popen(
        command,
        cwd=rig.work,
        env=rig.env,
        stdin=subprocess.DEVNULL,
        stdout=writer,
        stderr=writer,
        start_new_session=True,
    )
    rig.started.append(process)
    os.close(reader)
    os.close(writer)
    until((rig.work / "shut").exists)
    process.send_signal(signal.SIGHUP)
    rig.write("open", "")
    assert (process.wait(120), rig.calls("send")) == (COMPLETED, [ANNA])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_is_an_error(rig):
    command = f"{shlex.quote(program('taskwood'))} --version > /dev/full"
    assert "could not be written" in rig.finish(rig.spawn("sh", "-c", command)).expect(2).err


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
