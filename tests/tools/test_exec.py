import asyncio

import pytest

from support.waiting import eventually, is_running
from taskwood.tools.base import InDoubt, ToolResult
from taskwood.tools.builtin.shell import MAX_OUTPUT

pytestmark = pytest.mark.anyio


async def test_a_command_runs_in_the_workspace_with_no_input(box, work):
    assert await box.use("exec", command="cat; pwd -P") == ToolResult(str(work.resolve()))


async def test_a_failure_carries_the_code_and_both_streams(box):
    result = await box.use("exec", command="echo out; echo err >&2; exit 3")
    assert result == ToolResult("Exit code 3.\nout\n[stderr]\nerr", is_error=True)


async def test_output_is_bounded_and_storable(box):
    command = r"printf 'a\0\377'; head -c 5000000 /dev/zero | tr '\0' x; echo end"
    text = (await box.use("exec", command=command)).text
    assert text.startswith("a\ufffd\ufffdx") and text.endswith("xend")
    assert "4000007 bytes left out" in text and len(text) < MAX_OUTPUT + 100


async def test_keys_stay_out_of_the_environment(box, monkeypatch):
    for name in ("OPENAI_API_KEY", "GH_PAT", "ODD_NAME"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:private@proxy.test")
    text = (await box.use("exec", command="env")).text
    assert "PATH=" in text and "private" not in text


async def test_a_timeout_leaves_the_outcome_unknown(open_box):
    box = await open_box(tool_timeout=0.2, start=False)
    with pytest.raises(InDoubt, match="TASKWOOD_TOOL_TIMEOUT"):
        await box.use("exec", command="sleep 600")


async def test_cancelling_kills_the_whole_group(box, work):
    (work / "pid").touch()
    calling = asyncio.create_task(box.use("exec", command="sleep 600 & echo $! > pid; wait"))
    pid = int(await eventually((work / "pid").read_text))
    assert is_running(pid)
    calling.cancel()
    await asyncio.wait([calling])
    await eventually(lambda: not is_running(pid))


async def test_a_background_job_ends_with_its_command(box):
    pid = int((await box.use("exec", command="sleep 600 & echo $!")).text)
    await eventually(lambda: not is_running(pid))
