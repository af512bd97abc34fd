"""Runs per second through one Aegra worker, and through two.

    python benchmarks/workers.py [--latency 1.0] [--seconds 60] [--clients 80] [--jobs 30]

Each run is a request: a stand-in model plans it after `latency` seconds, two direct steps call an
MCP server (a read, then a change), and the model sums up after `latency` again. Clients keep the
queue full. Everything shares this machine, so the CPU time of a run says more than the rate does.
CPU, stored bytes and WAL are for one run. Others is what unrelated programs took meanwhile.
It needs what deploy/local.sh needs, and Linux.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cluster import Cluster
from support.rig import Rig, plan, step

WARM_UP_SECONDS = 20
PLAN = plan(
    step("find", "lookup", key="budget"),
    step("tell", "send", to="anna@example.test", text="{{tasks.find}}"),
)
COUNTERS = """SELECT (SELECT count(*) FROM taskwood_store.runs WHERE status = 'completed'),
    pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"""


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or not."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended, and its time is now its parent's
        return 0
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds(int(child)) for child in children)


def sample(cluster: Cluster) -> dict[str, float]:
    with psycopg.connect(cluster.rig.env["TASKWOOD_DATABASE_URL"]) as connection:
        runs, size, log = connection.execute(COUNTERS).fetchone()
    postmaster = (cluster.folder / "postgres/data/postmaster.pid").read_text().split()[0]
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    ours = cpu_seconds(os.getpid()) + cpu_seconds(int(postmaster))
    return {
        "others": (user + nice + system) / os.sysconf("SC_CLK_TCK") - ours,
        "seconds": time.monotonic(),
        "runs": runs,
        "worker": sum(cpu_seconds(cluster.pid(port)) for port in cluster.ports),
        "postgres": cpu_seconds(int(postmaster)),
        "size": size,
        "log": float(log),
    }


def measure(folder: Path, workers: int, options: argparse.Namespace) -> dict[str, float]:
    """How much each counter grew while the workers were busy."""

    def slowly(reply: object) -> object:
        time.sleep(options.latency)
        return reply

    with closing(Rig(folder / str(workers))) as rig:
        rig.model.script["planner"] = lambda call: slowly(PLAN)
        rig.model.script["aggregator"] = lambda call: slowly("Anna has the budget.")
        rig.env |= {
            "WORKER_COUNT": "1",
            "N_JOBS_PER_WORKER": str(options.jobs),
            "AEGRA_VENV": str(folder / "venv"),
        }
        with Cluster(rig, workers) as cluster, ThreadPoolExecutor(options.clients) as pool:
            deadline = time.monotonic() + WARM_UP_SECONDS + options.seconds

            def ask_again_and_again(port: int) -> None:
                request = {"request": "Tell Anna the budget", "yes": True}
                while time.monotonic() < deadline:
                    state = cluster.wait(port, cluster.new_thread(port), input=request)
                    assert state["run"]["status"] == "completed", state

            ports = [cluster.ports[number % workers] for number in range(options.clients)]
            clients = pool.map(ask_again_and_again, ports)
            time.sleep(WARM_UP_SECONDS)
            before = sample(cluster)
            time.sleep(options.seconds)
            after = sample(cluster)
            list(clients)
            assert len(rig.calls("send")) == sample(cluster)["runs"]
    return {name: after[name] - before[name] for name in before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--latency", type=float, default=1.0, help="seconds for each model call")
    parser.add_argument("--seconds", type=float, default=60, help="to measure for")
    parser.add_argument("--clients", type=int, default=80)
    parser.add_argument("--jobs", type=int, default=30, help="runs that a worker takes at once")
    options = parser.parse_args()

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start, {vars(options)}")
    print("| Workers | Runs/s | Ratio | Worker CPU | Postgres CPU | Stored | WAL | Others |")
    print("| --- " * 8 + "|")
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        for workers in (1, 2):
            grown = measure(Path(folder), workers, options)
            rates.append(grown["runs"] / grown["seconds"])
            each = {name: amount / grown["runs"] / 1000 for name, amount in grown.items()}
            print(
                f"| {workers} | {rates[-1]:.1f} | {rates[-1] / rates[0]:.2f}"
                f" | {each['worker'] * 1e6:.0f} ms | {each['postgres'] * 1e6:.0f} ms"
                f" | {each['size']:.0f} kB | {each['log']:.0f} kB"
                f" | {max(grown['others'], 0) / grown['seconds']:.1f} cores |",
                flush=True,
            )


if __name__ == "__main__":
    main()
