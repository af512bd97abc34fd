"""Postgres, Redis and Aegra workers, started by `deploy/local.sh` as a user would start them."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.postgres import USER, postgres_program
from support.rig import free_port, http, until

SCRIPT = Path(__file__).parents[2] / "deploy/local.sh"
QUEUE_READ_SECONDS = 5  # Aegra's BLPOP_TIMEOUT_SECONDS


def python_for_aegra():
    """uv looks on the PATH, or downloads one; it does not see the versions that pyenv hides."""
    found = sorted(Path.home().glob(".pyenv/versions/3.12*/bin/python"))
    return str(found[-1]) if found else "3.12"


class Cluster:
    """Its workers have the rig's settings, model and tools. The rig gets its database."""

    def __init__(self, rig, workers=2):
        self.rig = rig
        ports = set()
        while len(ports) < workers + 2:
            ports.add(free_port())
        self._postgres_port, self._redis_port, *self.ports = ports

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="taskwood-cluster-"))
        self.folder.chmod(0o711)  # Postgres may run as another user
        self.rig.env.setdefault("AEGRA_PYTHON", python_for_aegra())
        self.rig.env |= {
            "WORKER_PORTS": " ".join(map(str, self.ports)),
            "POSTGRES_PORT": str(self._postgres_port),
            "REDIS_PORT": str(self._redis_port),
        }
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        exports = (self.folder / "env").read_text().replace("export ", "").split()
        self.rig.env |= dict(export.split("=", 1) for export in exports)
        return self

    def __exit__(self, *error):
        self._stop()
        shutil.rmtree(self.folder)

    def _start(self):
        self._script = script = self.rig.spawn(str(SCRIPT), str(self.folder))
        out, err = script.logs
        until(lambda: script.poll() is not None or "Ready." in out.read_text(), 600)
        assert script.poll() is None, err.read_text()

    def _stop(self):
        self._script.terminate()
        self._script.wait(120)

    def restart(self):
        self._stop()
        self._start()

    def pid(self, port):
        return int((self.folder / f"worker-{port}.pid").read_text())

    def port_of_parent(self, child):
        """The worker that started the process `child`."""
        parent = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(child)]))
        return next(port for port in self.ports if self.pid(port) == parent)

    @contextmanager
    def frozen(self, port):
        os.kill(self.pid(port), signal.SIGSTOP)
        try:
            time.sleep(QUEUE_READ_SECONDS + 1)  # until then Redis would still hand it a job
            yield
        finally:
            os.kill(self.pid(port), signal.SIGCONT)

    def kill(self, port):
        os.kill(self.pid(port), signal.SIGKILL)
        self.ports.remove(port)

    def restart_postgres(self):
        command = [postgres_program("pg_ctl"), "restart", "--pgdata=data", "--log=log", "--silent"]
        subprocess.run(command, cwd=self.folder / "postgres", user=USER, check=True)

    def request(self, port, method, path, body=None):
        bearer = f"Bearer {self.rig.env['TASKWOOD_API_TOKEN']}"
        status, text = http(method, f"http://127.0.0.1:{port}{path}", body, Authorization=bearer)
        return status, json.loads(text)

    def ok(self, port, method, path, body=None):
        status, reply = self.request(port, method, path, body)
        assert status == 200, reply
        return reply

    def new_thread(self, port):
        return "/threads/" + self.ok(port, "POST", "/threads", {})["thread_id"]

    def wait(self, port, thread, **run):
        """The graph's state, once it has ended or paused."""
        return self.ok(port, "POST", f"{thread}/runs/wait", {"assistant_id": "taskwood", **run})
