"""The schedules' and the marks' SQL on a real server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.postgres import Postgres
from support.rig import new_database, plan, step

pytestmark = pytest.mark.slow


@pytest.fixture
def url():
    with Postgres() as server:
        server.start()
        yield new_database(server.url)


def test_rivals_on_postgres_make_one_run_and_one_notice(url, open_agent, clock, inbox):
    rivals = [open_agent(database_url=url, notify=inbox.url) for _ in range(3)]
    first, job = rivals[0], plan(step("ask", "exec", command="true"))
    first.schedules.add("счета", plan=job, conversation="100%", cron="@hourly", tz="UTC")
    for hour in ("09", "10"):
        clock.set(f"2026-03-02T{hour}:00Z")
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda agent: agent.schedules.run_due(), rivals))
    (run,) = first.history()
    assert run.status == "waiting" and len(inbox.notices) == 1
    assert [message.role for message in first.conversation("100%").history] == ["user"]
    assert rivals[1].schedules.remove("счета").last_run == run.id and first.schedules.all() == []
    for agent in rivals:
        agent.close()
