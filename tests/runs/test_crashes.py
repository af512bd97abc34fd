import json
import random
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "crashes.py"


@pytest.mark.slow
def test_forty_kills_repeat_nothing_and_lose_nothing():
    ran = subprocess.run(
        [sys.executable, BENCHMARK, "--kills", "40"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    tallies = json.loads(ran.stdout).values()
    assert [sum(tally["kills"].values()) for tally in tallies] == [14, 13, 13]
    assert {(each["repeated"], each["lost"], each["unfinished"]) for each in tallies} == {(0, 0, 0)}


@pytest.mark.parametrize(
    ("more", "without", "faults"),
    [
        ([], None, (0, 0, 0)),
        ([("send", {"to": "anna@example.test", "text": "Hello again"})], None, (1, 0, 0)),
        ([("lookup", {"key": "value-of-a"}), ("lookup", {"key": "a"})], None, (0, 1, 0)),
        ([("send", {"to": "boss@example.test", "text": "?"})], "boss@example.test", (0, 1, 0)),
        ([], "petr@example.test", (0, 0, 1)),
    ],
)
def test_the_benchmark_finds_each_fault_in_a_ledger(rig, more, without, faults):
    crashes = SimpleNamespace(**runpy.run_path(str(BENCHMARK)))
    sends = [
        ("send", {"to": to, "text": crashes.EXPECTED.get(to, "Hello")})
        for to in crashes.RECIPIENTS
        if to != without
    ]
    events = [{"event": "start", "tool": tool, "args": args} for tool, args in sends + more]
    rig.ledger.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    tally = crashes.Tally()
    person = crashes.Person(rig, crashes.JOBS[0], random.Random(), tally)
    person.judge(SimpleNamespace(status="completed", tool_calls=[]))
    assert (tally.repeated, tally.lost, tally.unfinished) == faults
