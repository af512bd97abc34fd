"""Kills real processes at random moments, and checks a ledger that the product cannot touch.

    python benchmarks/crashes.py [--kills 300] [--seed 1]

Each job has parallel branches, a for_each, an executor that asks a question, and five messages to
send. A simulated person runs the `taskwood` commands. Most of them get SIGKILL, the recovering ones
too. The person settles a call in doubt by looking in the ledger, as one would in a Sent folder.

The commands are forked from a process that has done their imports. Otherwise nearly every kill
would land in an import, where nothing can go wrong.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.rig import Rig, ask, done, plan, step, task
from support.stand_in import Call, use
from taskwood import Agent, NotFoundError, Run

PRELOADED = [
    "taskwood.cli",
    "taskwood.cli.terminal.live",
    "taskwood.graph",
    "taskwood.memory.memory",
    "taskwood.tools.servers.sdk",
    "langchain_openai",
    "langgraph.checkpoint.sqlite",
    "openai.resources.chat",
    "jsonschema",
]
RECIPIENTS = [f"{name}@example.test" for name in ("anna", "petr", "boss", "hall", "last")]
KILLS_A_JOB = 8
PAUSE = 0.05  # in each tool, so that kills land in mid-call


def send(id: str, to: str, text: str, after: tuple[str, ...] = ()) -> dict[str, Any]:
    return step(id, "send", after, to=to, text=text, seconds=PAUSE)


JOB = plan(
    step("people", "members", project="Альфа"),
    send("invite", "{{item.email}}", "Hello") | {"for_each": "{{tasks.people}}"},
    step("a", "lookup", key="a", seconds=PAUSE),
    step("b", "lookup", key="{{tasks.a}}", seconds=PAUSE),
    send("report", "boss@example.test", "{{tasks.b}}"),
    task("book", "Book the hall"),
    send("close", "last@example.test", "{{tasks.book}}", ("invite", "report")),
)
EXPECTED = {"boss@example.test": "value-of-value-of-a", "last@example.test": "booked for Friday"}


def executor(call: Call) -> Any:
    """Goes by what it is shown, since a kill makes the product ask the same thing again."""
    if "sent to hall" in call.text or "this call happened" in call.text:
        return done("booked for Friday")
    if "Friday" in call.body["messages"][-1]["content"].partition("The user answers")[2]:
        return use("send", to="hall@example.test", text="Friday", seconds=PAUSE)
    return ask("When?") if "value-of-hall" in call.text else use("lookup", key="hall")


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)  # by the command that was killed
    jobs: int = 0
    doubts: Counter[str] = field(default_factory=Counter)  # by the answer
    repeated: int = 0
    lost: int = 0
    unfinished: int = 0


def as_process(rig_env: dict[str, str], folder: str, arguments: list[str]) -> None:
    from taskwood.cli import main

    os.environ.clear()
    os.environ.update(rig_env)
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.argv = ["taskwood", *arguments, "--json"]
    main()


class Person:
    def __init__(self, rig: Rig, luck: random.Random, tally: Tally) -> None:
        self.rig, self.luck, self.tally = rig, luck, tally
        self.yes = ["--yes"] if luck.random() < 0.7 else []
        self.seen: dict[str, str | None] = {}  # results that a status has once shown

    def next_command(self, run: Run | None) -> list[str]:
        if run is None:
            return ["run", "Do the job", "--run-id", "job", *self.yes]
        if not run.questions or (run.status == "pending" and self.luck.random() < 0.5):
            return ["execute", "job"]
        question = self.luck.choice(run.questions)
        word = {"input": "Friday", "approval": "yes"}.get(question.kind)
        if word is None:
            word = "done" if self.arrived()[(question.args or {})["to"]] else "retry"
        return ["answer", "job", "--id", question.id, word]

    def arrived(self) -> Counter[str]:
        return Counter(message["to"] for message in self.rig.calls("send"))

    def look(self) -> Run | None:
        # A killed process's tool server may still be reading its last request.
        pattern = ["pgrep", "-f", str(self.rig.ledger)]
        while subprocess.run(pattern, capture_output=True).returncode == 0:
            time.sleep(0.01)
        url = self.rig.env.get("TASKWOOD_DATABASE_URL")
        with Agent(home=self.rig.home, workspace=self.rig.work, database_url=url) as agent:
            try:
                run = agent.status("job")
            except NotFoundError:
                return None
        now = {task.id: task.result for task in run.tasks if task.status == "completed"}
        self.tally.lost += sum(now.get(id) != result for id, result in self.seen.items())
        self.seen = now
        return run

    def judge(self, run: Run | None) -> None:
        tally, arrived, keys = self.tally, self.arrived(), self.rig.keys()
        tally.jobs += 1
        tally.repeated += sum(count - 1 for count in arrived.values())
        tally.unfinished += not (run and run.status == "completed" and {*arrived} == {*RECIPIENTS})
        # A read that is made again after its result was used had that result lost.
        if "value-of-a" in keys:
            tally.lost += keys[keys.index("value-of-a") :].count("a")
        texts = {message["to"]: message["text"] for message in self.rig.calls("send")}
        tally.lost += sum(texts.get(to, text) != text for to, text in EXPECTED.items())
        for call in run.tool_calls if run else []:
            if call.state in ("assumed", "abandoned"):
                tally.doubts["done" if call.state == "assumed" else "retry"] += 1


def do_job(kills: int, span: float, luck: random.Random, tally: Tally) -> float:
    """Kills up to `kills` commands, each within `span` seconds. Returns the longest one's time."""
    processes = multiprocessing.get_context("forkserver")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        rig.model.script = {"planner": JOB, "executor": executor, "aggregator": "All done."}
        rig.model.handle_error = lambda *_: None  # a killed client leaves half a request
        person, run, longest = Person(rig, luck, tally), None, 0.0
        for _ in range(kills + 30):
            command = person.next_command(run)
            process = processes.Process(target=as_process, args=(rig.env, str(rig.work), command))
            process.start()
            started = time.monotonic()
            process.join(luck.uniform(0, span) if kills else 120)
            longest = max(longest, time.monotonic() - started)
            process.kill()
            process.join()
            if process.exitcode == -9 and kills:
                tally.kills[command[0]] += 1
                kills -= 1
            run = person.look()
            if run and run.status in ("completed", "failed", "cancelled"):
                break
        person.judge(run)
        rig.close()
    return longest


def measure(kills: int, seed: int) -> Tally:
    multiprocessing.set_forkserver_preload(PRELOADED)
    luck, tally = random.Random(seed), Tally()
    span = do_job(0, 0, luck, Tally())
    while (left := kills - tally.kills.total()) > 0:
        do_job(min(left, KILLS_A_JOB), span, luck, tally)
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    result = measure(options.kills, options.seed)
    print(json.dumps(vars(result), indent=1))
    sys.exit(bool(result.repeated or result.lost or result.unfinished))
