"""What Studio does to a thread: settings, steps, edits and going back."""

import pytest

from support.rig import plan, step
from support.threads import THREAD, Thread, asked, overwrite
from taskwood import graph

pytestmark = pytest.mark.anyio

DENY = {"policy": {"write_file": "deny"}}


async def test_an_assistants_settings_reach_the_model(thread, stand_in):
    stand_in.script = {"planner": {"answer": "Hi"}}
    context = {"model": "other", "instructions": "BE-BRIEF", "prompts": {"planner": "OWN-TEXT"}}
    await thread.start(request="Hello", context=context | {"policy": None})
    (call,) = stand_in.seen("planner")
    assert call.body["model"] == "other" and "BE-BRIEF" in call.text and "OWN-TEXT" in call.text


async def test_a_policy_holds_though_it_comes_with_the_answer(thread, files):
    await thread.start(plan=overwrite("a"))
    state = await thread.resume("yes", context=DENY)
    assert (state["run"]["status"], files()[0]) == ("failed", "old")


async def test_a_policy_only_tightens(thread, files):
    state = await thread.start(plan=overwrite("a"), context={"policy": {"write_file": "allow"}})
    assert state["run"]["status"] == "waiting"
    with pytest.raises(ValueError, match="allow, confirm or deny"):
        await thread.start(plan=overwrite("a"), context={"policy": {"write_file": "denny"}})


async def test_step_pauses_before_each_task(thread, files):
    def coming(state):
        return state["__interrupt__"][0].value["next"]["id"]

    assert coming(await thread.start(plan=overwrite("a", "b"), yes=True, step=True)) == "a"
    assert (coming(await thread.resume("no")), files()) == ("a", ["old", "old"])
    assert (coming(await thread.resume("yes")), files()) == ("b", ["new", "old"])
    state = await thread.resume({"decisions": [{"type": "approve"}]})
    assert (state["run"]["status"], files()) == ("completed", ["new", "new"])
    assert "__interrupt__" not in await thread.start(plan=overwrite("a"), yes=True)


async def test_a_step_approves_nothing_and_stepping_can_end(thread, files):
    await thread.start(plan=overwrite("a", "b"), step=True)
    assert (list(asked(await thread.resume("yes"))[0]), files()) == (["a"], ["old", "old"])
    state = await thread.resume({"q1": {"text": "yes", "always": True}, "step": False})
    assert (state["run"]["status"], files()) == ("completed", ["new", "new"])


@pytest.mark.parametrize("name", ["run", "questions", "run_id"])
async def test_an_edit_is_refused_by_name_and_the_thread_lives(thread, files, name):
    state = await thread.start(plan=overwrite("a"))
    edits = {"run": state["run"] | {"tasks": []}, "questions": [], "run_id": "another"}
    with pytest.raises(ValueError, match=f"`{name}` cannot be edited"):
        await thread.graph.aupdate_state(THREAD, {name: edits[name]})
    unchanged = {"messages": [("human", "A note")], name: state[name]}
    await thread.graph.aupdate_state(THREAD, unchanged)
    assert (await thread.resume("yes"))["run"]["status"] == "completed"


@pytest.mark.parametrize("node", ["__start__", "intake", "planner", "scheduler", "finish"])
async def test_going_back_repeats_no_change_unasked(thread, tmp_path, node):
    await thread.start(plan=plan(step("w", "write_file", path="note.txt", content="x")), yes=True)
    (tmp_path / "note.txt").unlink()  # a new file needs no approval as a rule
    state = await thread.graph.ainvoke(None, await thread.before(node))
    assert not (tmp_path / "note.txt").exists()
    if node in ("__start__", "intake"):
        assert "these changes stand" in state["messages"][0].text
        await thread.resume("yes")
        assert (tmp_path / "note.txt").exists()


async def test_an_edited_request_is_a_run_of_its_own(thread, stand_in):
    stand_in.script = {"planner": [{"answer": "One"}, {"answer": "Two"}]}
    await thread.start(request="First")
    state = await thread.start(request="Second", at=await thread.before("__start__"))
    assert (state["run"]["request"], state["run"]["finalAnswer"]) == ("Second", "Two")


async def test_a_thread_id_that_is_used_again_is_a_new_thread(thread, files):
    first = await thread.start(plan=overwrite("a"), yes=True)
    second = await Thread(graph.graph).start(plan=overwrite("a"), yes=True)
    assert second["run"]["status"] == "completed" and second["run_id"] != first["run_id"]


async def test_a_fork_that_contradicts_the_journal_says_so(thread, files):
    await thread.start(plan=overwrite("a"))
    await thread.resume("yes")
    state = await thread.resume("no", at=await thread.before("human"))
    assert any("already answered 'yes'" in message.text for message in state["messages"])
    assert (state["run"]["status"], files()[0]) == ("completed", "new")
