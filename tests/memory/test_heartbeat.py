import threading

import pytest

from support.rig import plan, step
from taskwood import ValidationError
from taskwood.agent.heartbeat import read_checks


@pytest.fixture
def file(settings):
    return settings.workspace / "HEARTBEAT.md"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Checks\r\n\r\n<!-- none\r\nyet -->\r\n- [ ]\r\n* [X] old\r\n",
        "Checks\n======\n\n---\n1. [ ]\n-\n+ []\n",
        "Checks\n------\n\n- [ ]\n",
        "[//]: # (nothing yet)\n",
        "- [х] по-русски\n  with a note\n\t- and another\n",
        "\ufeff#\xa0Checks\n-\xa0[x]\xa0old",
    ],
)
def test_a_file_that_asks_for_nothing(file, text):
    file.write_bytes(text.encode())
    assert read_checks(file) == ""


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        ("# Mail\n- [x] old\n- [ ] new <!-- why -->", "# Mail\n\n- [ ] new"),
        ("- [x] old\n  - [ ] but this", "- [ ] but this"),
        ("- Check mail\n---", "- Check mail\n---"),
        ("[ ] Check mail\n---", "[ ] Check mail\n---"),
        ("Check mail\n-", "Check mail\n-"),
        ("#inbox needs a look", "#inbox needs a look"),
        ("- [x](https://x.com) is up?", "- [x](https://x.com) is up?"),
        ("<!-- never closed\nCheck mail", "<!-- never closed\nCheck mail"),
    ],
)
def test_a_file_that_asks_for_something(file, text, checks):
    file.write_text(text, "utf-16")
    assert read_checks(file) == checks


def test_no_file_is_idle_and_a_broken_one_is_an_error(open_agent, file):
    agent = open_agent()
    assert agent.heartbeat() == {"status": "idle", "run": None}
    file.write_bytes(b"\0\1\2")
    with pytest.raises(ValidationError, match=r"HEARTBEAT\.md"):
        agent.heartbeat()


def test_only_the_bare_word_means_that_all_is_well(open_agent, stand_in, file):
    file.write_text("- [ ] Check the mail")
    answers = ["**HEARTBEAT_OK**.", "The disk is full. HEARTBEAT_OK"]
    stand_in.script = {"planner": [{"answer": answer} for answer in answers]}
    agent = open_agent()
    agent.facts.add("Work", "Mail", "folder", "Urgent")
    assert [agent.heartbeat()["status"] for _ in answers] == ["ok", "ran"]
    assert "Urgent" in stand_in.calls[1].text and "1 runs completed" in stand_in.calls[1].text


def test_a_beat_waits_for_approval_and_holds_back_the_next(open_agent, stand_in, file):
    file.write_text("Tidy up")
    stand_in.script = {"planner": plan(step("a", "exec", command="true")), "aggregator": "Done."}
    agent = open_agent()
    own = agent.run(plan=plan(step("a", "list_dir", path=".")), yes=True)
    first, second = agent.heartbeat(), agent.heartbeat()
    assert (first["status"], first["run"]["status"], first["run"]["toolCalls"]) == (
        "ran",
        "waiting",
        [],
    )
    assert second == first | {"status": "busy"} and agent.status().id == own.id
    agent.answer(first["run"]["runId"], "yes")
    assert agent.heartbeat()["run"]["runId"] != first["run"]["runId"]


def test_a_beat_that_was_cut_short_is_finished_before_another(open_agent, stand_in, file):
    file.write_text("Look around")
    asked, go = threading.Event(), threading.Event()

    def planner(call):
        asked.set()
        go.wait(60)
        return {"answer": "HEARTBEAT_OK"}

    stand_in.script = {"planner": planner}
    first, second = open_agent(), open_agent()
    beating = threading.Thread(target=pytest.raises, args=(BaseException, first.heartbeat))
    beating.start()
    assert asked.wait(60) and second.heartbeat()["status"] == "busy"
    first.close()
    beating.join()
    go.set()
    assert second.heartbeat()["status"] == "ok" and len(second.history()) == 1


@pytest.mark.parametrize(
    ("target", "checks"), [("../diary.md", ""), (".env", ""), ("todo.md", "Words")]
)
def test_a_link_is_followed_only_to_markdown_in_the_workspace(file, caplog, target, checks):
    (file.parent / target).write_text("Words")
    file.symlink_to(target)
    assert read_checks(file) == checks
    assert (str(file) in caplog.text) == (not checks)
