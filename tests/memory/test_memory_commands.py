import json
import os
import select
import subprocess

import pytest

from support.rig import BAD_INPUT, ask, done, plan, program, task, until


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "cure"), [("chat", "--conversation NAME"), ("heartbeat", "--once")]
)
def test_a_command_that_cannot_start_says_what_to_do(rig, command, cure):
    assert cure in rig.cli(command).expect(BAD_INPUT).err


@pytest.mark.slow
def test_a_missing_heartbeat_file_is_named(rig):
    told = rig.finish(rig.start("heartbeat", "--once")).expect(0).err
    assert "There is no" in told and "HEARTBEAT.md" in told


@pytest.mark.slow
def test_the_timer_outlasts_a_broken_file(rig):
    rig.write("HEARTBEAT.md", b"\0\1\2")
    out, err = rig.start("heartbeat", "--every", "1s", "--json").logs
    until(lambda: "HEARTBEAT.md is binary" in err.read_text())
    rig.write("HEARTBEAT.md", "# Nothing")
    until(lambda: out.read_text().count("\n") >= 2)
    assert json.loads(out.read_text().splitlines()[0]) == {"status": "idle", "run": None}


@pytest.mark.slow
def test_a_chat_in_a_terminal(rig):
    pty = pytest.importorskip("pty")
    rig.servers({})
    rig.model.script = {
        "chat": "STREAMED",
        "planner": plan(task("a", "Book it")),
        "executor": [ask("WHEN?"), done("BOOKED")],
    }
    keyboard, terminal = pty.openpty()
    env = rig.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = [program("taskwood"), "chat", "--json"]
    chat = subprocess.Popen(
        command,
        cwd=rig.work,
        env=env,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
        start_new_session=True,
    )
    rig.started.append(chat)
    screen = bytearray()

    def type_after(sign, line):
        def is_asked():
            if select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 65536))
            return "›".encode() in screen.partition(sign.encode())[2]

        until(is_asked)
        screen.clear()
        os.write(keyboard, f"{line}\r".encode())

    type_after("/help", "/talk forget this")
    type_after("STREAMED", "/clear")
    type_after("forgotten", "/plan Book a meeting")
    type_after("/execute", "/execute")
    type_after("your answer", "At noon")
    type_after("completed", "/quit")
    said = [each["content"] for each in json.loads(chat.communicate(timeout=60)[0])["messages"]]
    os.close(keyboard)
    os.close(terminal)
    assert said == ["Book a meeting", "WHEN?", "At noon", "BOOKED"]
