"""What Taskwood itself costs: for each step, on disk, and at start-up.

    uv run --with langchain python benchmarks/overhead.py

Each step is a durable call of a Python function that does nothing, and reads the result of the one
before it. `langchain` is the yardstick for start-up.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from taskwood import Agent

YARDSTICK = (
    "from langchain.agents import create_agent;"
    "import langchain_openai, langchain_mcp_adapters.client"
)
MANY_RUNS = 3_000


def change(text: str) -> str:
    """Counts as a change, so its intent is stored before the call and its result after."""
    return text


def chain(length: int) -> list[dict[str, object]]:
    texts = ["start", *(f"{{{{tasks.t{number}}}}}" for number in range(1, length))]
    return [{"tool": "change", "args": {"text": text}} for text in texts]


def run_chain(length: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        with Agent(home=home, workspace=home, tools=[change]) as agent:
            agent.run(plan=chain(2), yes=True)
            wall, cpu = time.perf_counter(), time.process_time()
            assert agent.run(plan=chain(length), yes=True).final_answer == "start"
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        stored = sum(path.stat().st_size for path in Path(home).rglob("*") if path.is_file())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {"wall": wall, "cpu": cpu, "stored": stored, "megabytes": megabytes}


def in_own_process(length: int) -> dict[str, float]:
    return dict(json.loads(subprocess.check_output([sys.executable, __file__, str(length)])))


def seconds(*command: str, home: str = "") -> float:
    environment = os.environ | {"TASKWOOD_HOME": home, "TASKWOOD_WORKSPACE": home}
    times = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], env=environment, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def status_seconds(runs: int) -> float:
    with tempfile.TemporaryDirectory() as home:
        with Agent(home=home, workspace=home, tools=[change]) as agent:
            for _ in range(runs):
                agent.plan(plan=chain(5))
        return seconds("-m", "taskwood", "status", home=home)


def main() -> None:
    # A short run is noisy, so it is taken twice on each side of the long one.
    *before, large, after, last = map(in_own_process, [1_000, 1_000, 10_000, 1_000, 1_000])
    small = statistics.mean(run["wall"] for run in [*before, after, last])
    yardstick, help_time = seconds("-c", YARDSTICK), seconds("-m", "taskwood", "--help")
    few, many = status_seconds(1), status_seconds(MANY_RUNS)
    rows = {
        "CPU for a direct step": f"{large['cpu'] / 10:.1f} ms",
        "Time of 10,000 steps over that of 1,000": f"{large['wall'] / small:.1f}",
        "Peak memory at 10,000 steps": f"{large['megabytes']:.0f} MB",
        "Store for a task": f"{large['stored'] / 10_000 / 1_000:.1f} KB",
        f"`status` among {MANY_RUNS:,} runs over `status` of a lone run": f"{many / few:.2f}",
        "`--help` over the yardstick import": f"{help_time / yardstick:.2f}",
        "`status` over the yardstick import": f"{few / yardstick:.2f}",
    }
    print("| Measure | Result |\n| --- | --- |")
    for measure, result in rows.items():
        print(f"| {measure} | {result} |")
    print(f"\nThe yardstick took {yardstick:.2f} s. Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(run_chain(int(sys.argv[1]))))
    else:
        main()
