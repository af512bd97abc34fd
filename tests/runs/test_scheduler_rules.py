"""Random trees, failures, answers and restarts, through the real agent, graphs and store."""

import json
import logging
import tempfile
from collections import Counter
from itertools import accumulate

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.desk import Desk, tasks
from support.rig import until

AT_REST = {"waiting", "completed", "failed", "cancelled"}
ENDINGS = {"completed", "cancelled", "failed", "toolError"}


@st.composite
def trees(draw):
    """Flat items that name their parent. Each depends only on tasks whose subtrees are closed."""
    items, open_parents, closed = [], [], []

    def close_one():
        parent = open_parents.pop()
        if not any(item.get("parent") == parent["id"] for item in items):
            parent |= {"tool": "lookup", "args": {"key": parent["id"]}}
        closed.append(parent["id"])

    for number in range(draw(st.integers(1, 12))):
        while open_parents and draw(st.integers(0, 3)) == 0:
            close_one()
        name = f"n{number}"
        awaited = draw(st.lists(st.sampled_from(closed), max_size=2, unique=True)) if closed else []
        item = {
            "id": name,
            "title": name,
            "depends_on": awaited,
            "priority": draw(st.integers(1, 5)),
        }
        items.append(item | ({"parent": open_parents[-1]["id"]} if open_parents else {}))
        match draw(st.sampled_from(["lookup", "lookup", "send", "send", "parent"])):
            case "parent":
                open_parents.append(items[-1])
                continue
            case "lookup":
                items[-1] |= {"tool": "lookup", "args": {"key": name}}
            case "send":
                items[-1] |= {"tool": "send", "args": {"to": name, "text": "hi"}}
        closed.append(name)
    while open_parents:
        close_one()
    return items


class Endings(logging.Handler):
    def __init__(self):
        super().__init__()
        self.count = Counter()

    def emit(self, record):
        step = json.loads(record.getMessage())
        self.count[step["task"]] += step["event"] == "ended"


def see_through(desk, items, data):
    """Answer at random, and restart whenever a call is stuck. Returns the repeats allowed."""
    ids = [item["id"] for item in items]
    some = st.sets(st.sampled_from(ids), max_size=2)
    desk.broken, stuck = data.draw(some, "broken"), data.draw(some, "stuck")
    words = {id: data.draw(st.sampled_from(["yes", "yes", "no"])) for id in ids}
    doubts = {id: data.draw(st.sampled_from(["done", "retry", "cancel"])) for id in stuck}
    desk.stuck = set(stuck)
    repeats = Counter()
    run = desk.run(*items, yes=data.draw(st.booleans(), "yes"), wait=False)
    while True:
        until(lambda: desk.is_stuck.is_set() or desk.agent.status().status in AT_REST)
        if desk.is_stuck.is_set():
            stuck -= {name for _, name in desk.events}
            desk.restart()
            desk.stuck = set(stuck)
            desk.agent.execute(wait=False)
        elif (run := desk.agent.status()).questions:
            question = run.questions[-1]
            is_doubt = question.kind == "in_doubt"
            word = doubts.get(question.task_id, "done") if is_doubt else words[question.task_id]
            repeats[question.task_id] += word == "retry"
            desk.agent.answer(run.id, word, question_id=question.id, wait=False)
        else:
            return run, repeats


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(trees(), st.integers(1, 4), st.data())
def test_the_rules_hold(items, cap, data):
    log, endings = logging.getLogger("taskwood.steps"), Endings()
    log.addHandler(endings)
    log.setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as home:
        desk = Desk(home=home, concurrency=cap)
        try:
            run, repeats = see_through(desk, items, data)
        finally:
            desk.restart()
            log.removeHandler(endings)
            log.setLevel(logging.NOTSET)
    found = tasks(run)

    def lineage(id):
        return [] if id == "root" else [id, *lineage(found[id].parent)]

    # Dependencies first: those of a task's parents too, with all that is under them.
    for at, (event, name) in enumerate(desk.events):
        awaited = {id for each in lineage(name) for id in found[each].depends_on}
        if event == "start":
            assert all(found[id].status == "completed" for id in awaited)
            assert not any(awaited & set(lineage(later)) for _, later in desk.events[at:])

    # The cap.
    assert max(accumulate(1 if e == "start" else -1 for e, _ in desk.events), default=0) <= cap

    # Every task ends, once; and no action is repeated unless the user said so.
    assert {task.status for task in run.tasks} <= ENDINGS
    assert endings.count == Counter([*found, "root"])
    for name, count in Counter(message["to"] for message in desk.sent).items():
        assert count <= 1 + repeats[name]

    # A parent's status follows from its children's.
    for id, status in [("root", run.status), *((task.id, task.status) for task in run.tasks)]:
        if below := {task.status for task in run.tasks if task.parent == id}:
            failed = "failed" if below & {"failed", "toolError"} else "cancelled"
            assert status == ("completed" if below == {"completed"} else failed)
