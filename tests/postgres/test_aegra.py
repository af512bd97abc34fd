"""The graph under two real Aegra workers. The tests share them, and the last one kills one."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from support.cluster import SCRIPT, Cluster
from support.rig import COMPLETED, Rig, ask, done, http, plan, step, task, until
from support.stand_in import use

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("aegra"))) as rig, Cluster(rig) as cluster:
        yield cluster


def letter(to, **more):
    return step("send", "send", to=to, text="Hello", **more)


def letters_to(cluster, to):
    return [e for e in cluster.rig.events() if e["event"] == "start" and e["args"].get("to") == to]


def settled(cluster, port, thread):
    """The thread's state, once none of its runs is queued or running."""

    def is_at_rest():
        statuses = {run["status"] for run in cluster.ok(port, "GET", f"{thread}/runs")}
        assert "error" not in statuses
        return not statuses & {"pending", "running"}

    until(is_at_rest, 120)
    return cluster.ok(port, "GET", f"{thread}/state")["values"]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Bearer é", "Basic {token}"])
def test_a_request_without_the_token_is_refused(cluster, header):
    token = cluster.rig.env["TASKWOOD_API_TOKEN"]
    headers = {"Authorization": header.format(token=token)} if header else {}
    run = {"assistant_id": "taskwood", "input": {"plan": plan(letter("eve@x.test")), "yes": True}}
    for port in cluster.ports:
        for path, body in (("/threads", {}), ("/runs/wait", run), ("/threads/search", {})):
            assert http("POST", f"http://127.0.0.1:{port}{path}", body, **headers)[0] == 401
    assert not letters_to(cluster, "eve@x.test")


def test_a_worker_does_not_start_without_a_token(rig):
    rig.env |= {"TASKWOOD_DATABASE_URL": "postgresql://unused/db", "REDIS_URL": "redis://unused"}
    outcome = rig.finish(rig.spawn(sys.executable, str(SCRIPT.with_name("worker.py")))).expect(1)
    assert "TASKWOOD_API_TOKEN" in outcome.err


def test_workers_that_start_together_set_the_database_up_in_turn(cluster):
    """Aegra adds its assistants if it finds none. A slow insert makes both workers find none."""
    with psycopg.connect(cluster.rig.env["TASKWOOD_DATABASE_URL"]) as database:
        database.execute("""
            DELETE FROM assistant;
            CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
            CREATE TRIGGER linger BEFORE INSERT ON assistant EXECUTE FUNCTION linger();
        """)
    cluster.restart()
    for port in cluster.ports:
        assistants = cluster.ok(port, "POST", "/assistants/search", {})
        assert sorted(each["graph_id"] for each in assistants) == ["task", "taskwood"]


def test_a_run_paused_on_one_worker_is_answered_on_the_other(cluster):
    model, (first, second) = cluster.rig.model, cluster.ports
    model.script["executor:book"] = [use("lookup", key="rooms"), ask("When?"), done("Booked")]
    thread = cluster.new_thread(first)
    paused = cluster.wait(first, thread, input={"plan": plan(task("book", "Book a room"))})["run"]
    assert paused["status"] == "waiting"

    # Any worker may take a job from the queue, so the one that had the run is frozen meanwhile.
    (lookup,) = [e for e in cluster.rig.events() if e["event"] == "end" and "key" in e["args"]]
    holder = cluster.port_of_parent(lookup["pid"])
    other = first if holder == second else second
    with cluster.frozen(holder):
        answer = {"resume": {paused["questions"][0]["id"]: "Friday"}}
        ended = cluster.wait(other, thread, command=answer)["run"]

    assert (ended["runId"], ended["status"]) == (paused["runId"], "completed")
    last_prompt = model.seen("executor", "book")[-1].text
    assert "Friday" in last_prompt and "value-of-rooms" in last_prompt
    assert cluster.rig.keys().count("rooms") == 1


def test_the_command_line_answers_a_run_that_a_worker_paused(cluster):
    port = cluster.ports[0]
    thread = cluster.new_thread(port)
    run = cluster.wait(port, thread, input={"plan": plan(letter("cli@x.test"))})["run"]
    cluster.rig.cli("answer", run["runId"], "yes").expect(COMPLETED)

    late = cluster.wait(port, thread, command={"resume": {"q1": "yes"}})
    assert late["run"]["status"] == "completed"
    assert len(letters_to(cluster, "cli@x.test")) == 1


def test_twenty_pairs_of_simultaneous_answers_act_once_each(cluster):
    together = threading.Barrier(2)
    resume = {"assistant_id": "taskwood", "command": {"resume": {"q1": "yes"}}}

    def answer(port, thread):
        together.wait()
        return cluster.request(port, "POST", f"{thread}/runs", resume)[0]

    races = 0
    for number in range(20):
        to, port = f"pair{number}@x.test", cluster.ports[number % 2]
        thread = cluster.new_thread(port)
        paused = cluster.wait(port, thread, input={"plan": plan(letter(to, seconds=0.2))})
        assert paused["run"]["status"] == "waiting"
        with ThreadPoolExecutor(2) as pool:
            statuses = sorted(pool.map(answer, cluster.ports, [thread] * 2))
        assert statuses in ([200, 200], [200, 400])
        races += statuses == [200, 200]
        assert settled(cluster, port, thread)["run"]["status"] == "completed"
        assert len(letters_to(cluster, to)) == 1
    assert races, "Aegra refused every second answer, so nothing was tested"


def test_a_run_outlives_a_restart_of_postgres(cluster):
    port, thread = cluster.ports[0], cluster.new_thread(cluster.ports[0])
    steps = letter("restart@x.test", seconds=3), step("next", "lookup", ["send"], key="next")
    start = {"assistant_id": "taskwood", "input": {"plan": plan(*steps), "yes": True}}
    cluster.ok(port, "POST", f"{thread}/runs", start)
    until(lambda: letters_to(cluster, "restart@x.test"))
    cluster.restart_postgres()
    assert settled(cluster, port, thread)["run"]["status"] == "completed"
    assert (len(letters_to(cluster, "restart@x.test")), cluster.rig.keys().count("next")) == (1, 1)


def test_the_other_worker_finishes_the_runs_of_one_that_is_killed(cluster):
    """One is killed in the job that started it, the other in the job that approved its call."""
    port, rig = cluster.ports[0], cluster.rig
    steps = [
        step("before", "lookup", key="before"),
        letter("kill@x.test", after=["before"], seconds=600),
        step("after", "lookup", ["send"], key="after"),
    ]
    thread = cluster.new_thread(port)
    start = {"assistant_id": "taskwood", "input": {"plan": plan(*steps), "yes": True}}
    cluster.ok(port, "POST", f"{thread}/runs", start)
    (sending,) = until(lambda: letters_to(cluster, "kill@x.test"))

    # The queue picks the worker, so approve letters until one is in flight on the same.
    for number in range(30):
        to, approved = f"approved{number}@x.test", cluster.new_thread(port)
        cluster.wait(port, approved, input={"plan": plan(letter(to, seconds=600))})
        resume = {"assistant_id": "taskwood", "command": {"resume": "yes"}}
        job = cluster.ok(port, "POST", f"{approved}/runs", resume)["run_id"]
        if until(lambda: letters_to(cluster, to))[0]["pid"] == sending["pid"]:  # noqa: B023
            break
        cluster.ok(port, "POST", f"{approved}/runs/{job}/cancel")
    cluster.kill(cluster.port_of_parent(sending["pid"]))

    (survivor,) = cluster.ports
    for each, address in ((thread, "kill@x.test"), (approved, to)):
        (question,) = settled(cluster, survivor, each)["run"]["questions"]
        assert (question["kind"], question["args"]["to"]) == ("in_doubt", address)
        ended = cluster.wait(survivor, each, command={"resume": {question["id"]: "done"}})
        assert ended["run"]["status"] == "completed"
        assert len(letters_to(cluster, address)) == 1
    assert (rig.keys().count("before"), rig.keys().count("after")) == (1, 1)
