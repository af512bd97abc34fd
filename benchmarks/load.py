"""Many runs at once through `taskwood serve`, on loopback, each with one approval.

    python benchmarks/load.py [--runs 200] [--active 64]

A scripted model plans each request as a read and a send. The tools are an MCP server in a process
of its own, whose ledger is the witness. It fails unless every run completes, no message leaves
before its approval, each leaves once, and the server's peak memory stays under 500 MB.
"""

import argparse
import asyncio
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.rig import Rig, plan, step, until

MEMORY_LIMIT_MB = 500


def planned(call):
    to = re.search(r"reader-\d+@example.test", call.text)[0]
    steps = step("read", "lookup", key=to), step("mail", "send", to=to, text="{{tasks.read}}")
    return plan(*steps) | {"answer": "{{tasks.mail}}"}


async def post(client, path, **body):
    return (await client.post(path, json=body)).raise_for_status().json()


async def watch(client, run_id):
    """The record at the end of the run's event stream."""
    async with client.stream("GET", f"/runs/{run_id}/events") as stream:
        events = [line[5:] async for line in stream.aiter_lines() if line.startswith("data:")]
    return json.loads(events[-1])["run"]


async def start(client, to):
    return await watch(client, (await post(client, "/runs", request=f"Mail {to}"))["runId"])


async def approve(client, run):
    (question,) = run["questions"]
    await post(client, f"/runs/{run['runId']}/answers", id=question["id"], text="yes")
    return await watch(client, run["runId"])


async def load(rig, url, readers):
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(
        base_url=f"{url}/api", limits=limits, timeout=600, trust_env=False
    ) as client:
        waiting = await asyncio.gather(*(start(client, to) for to in readers))
        sent_early = len(rig.calls("send"))
        ended = await asyncio.gather(*(approve(client, run) for run in waiting))
    return sent_early, ended


def measure(rig, runs, active):
    rig.model.script["planner"] = planned
    rig.env["TASKWOOD_MAX_ACTIVE_RUNS"] = str(active)
    server = rig.start("serve", "--port", "0", "--json")
    url = json.loads(until(server.logs[0].read_text, 120))["url"]
    readers = [f"reader-{number}@example.test" for number in range(runs)]
    began = time.monotonic()
    sent_early, ended = asyncio.run(load(rig, url, readers))
    seconds = time.monotonic() - began
    server.terminate()
    usage = os.wait4(server.pid, 0)[2]
    sent = Counter(call["to"] for call in rig.calls("send"))
    return {
        "runs": runs,
        "active": active,
        "completed": sum(run["status"] == "completed" for run in ended),
        "sentBeforeApproval": sent_early,
        "sentOnce": sum(sent[to] == 1 for to in readers),
        "sent": sent.total(),
        "toolServersUsed": len({event["pid"] for event in rig.events()}),
        "peakMB": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        "seconds": round(seconds, 1),
        "serverCpuSeconds": round(usage.ru_utime + usage.ru_stime, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--active", type=int, default=64, help="TASKWOOD_MAX_ACTIVE_RUNS")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        try:
            found = measure(rig, asked.runs, asked.active)
        finally:
            rig.close()
    print(json.dumps(found, indent=2))
    is_right = found["completed"] == found["sentOnce"] == found["sent"] == asked.runs
    if not is_right or found["sentBeforeApproval"] or found["peakMB"] >= MEMORY_LIMIT_MB:
        sys.exit("The load test failed.")


if __name__ == "__main__":
    main()
