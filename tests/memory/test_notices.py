import json
import threading

import pytest

from support.rig import plan, step, until
from taskwood import read_only

HOURLY = {"cron": "@hourly", "tz": "UTC"}


def asks(id, *after):
    return step(id, "exec", after, command=f"echo PRIVATE {id}")


@pytest.fixture
def due(open_agent, inbox, clock):
    """Gives an agent, and the run of a schedule with these steps."""

    def run(*steps, title="PRIVATE", notify=inbox.url):
        agent = open_agent(notify=notify, public_url="https://tasks.example.test/office/")
        agent.schedules.add("job", plan=plan(*steps) | {"title": title}, **HOURLY)
        clock.set("2026-03-02T09:00Z")
        return agent, *agent.schedules.run_due()

    return run


def kinds(inbox):
    return [notice["type"] for notice in inbox.notices]


def test_each_wait_and_the_end_are_told_once_with_a_link_and_no_content(due, inbox):
    agent, run = due(asks("a"), asks("b"), asks("c", "a", "b"))
    agent.schedules.run_due()
    run = agent.answer(run.id, "yes", question_id=run.questions[0].id)
    assert kinds(inbox) == ["warning"]
    agent.answer(run.id, "yes")
    agent.answer(run.id, "yes")
    agent.schedules.run_due()
    assert kinds(inbox) == ["warning", "warning", "success"]
    assert f"https://tasks.example.test/office/#/runs/{run.id}" in inbox.notices[0]["message"]
    assert "PRIVATE" not in json.dumps(inbox.notices)


def test_a_failure_is_told_in_the_language_of_the_job(due, inbox):
    due(step("a", "read_file", path="PRIVATE.txt"), title="Прочитать счета")
    assert [notice["title"] for notice in inbox.notices] == ["Taskwood: Запуск не удался"]
    assert "PRIVATE" not in json.dumps(inbox.notices)


def test_a_notice_that_cannot_be_sent_is_only_a_warning(due, inbox, caplog):
    inbox.status = 500
    _, run = due(step("a", "list_dir"), notify=f"nowhere://SECRET-KEY, {inbox.url}")
    ours = " ".join(each.message for each in caplog.records if each.name == "taskwood")
    assert run.status == "completed" and len(inbox.notices) == 1
    assert "cannot use" in ours and "not delivered" in ours and "SECRET" not in ours


def test_a_service_tells_of_the_runs_that_nobody_follows(open_agent, inbox):
    go = threading.Event()

    @read_only
    def pause() -> bool:
        """Wait."""
        return go.wait(60)

    agent = open_agent(notify=inbox.url, tools=[pause])
    assert agent.run(plan=plan(asks("a"))).status == "waiting"  # its caller has seen that
    agent.adopt("service")
    for _ in agent.stream(plan=plan(step("p", "pause"), asks("a", "p"))):
        go.set()
    assert agent.run(plan=plan(step("a", "list_dir"))).status == "completed" and not inbox.notices
    alone = agent.run(plan=plan(asks("a")), wait=False)
    (notice,) = until(lambda: inbox.notices)
    assert alone.id in notice["message"]
