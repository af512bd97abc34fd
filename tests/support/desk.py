"""An agent in this process, with Python tools that write down every call."""

import asyncio
import json
import threading

from taskwood import Agent, read_only

ANNA = {"to": "anna@example.test", "text": "hello"}
PETR = {"to": "petr@example.test", "text": "hello"}
PROJECTS = {"Альфа": [{"name": "Анна", "email": "anna@example.test"}], "Восток": []}


class Desk:
    def __init__(self, model=None, **settings):
        self.model = model
        self.settings = settings | {"embeddings": "none"}
        if model is not None:
            self.settings |= {"model": "stand-in", "openai_base_url": f"{model.url}/v1"}
        self.events = []  # ("start" or "end", the key or the recipient)
        self.sent, self.looked_up = [], []
        self.broken = set()  # keys and recipients for which a call fails
        self.stuck = set()  # those for which it takes effect and does not reply
        self.is_stuck = threading.Event()
        self.more_tools = []
        self._agent = None

    @property
    def agent(self):
        if self._agent is None:
            self._agent = Agent(tools=[*self._tools(), *self.more_tools], **self.settings)
        return self._agent

    def restart(self, **settings):
        """Stop in the middle of whatever is going on. The next use makes a new agent."""
        if self._agent is not None:
            self._agent.close()
        self._agent = None
        self.settings |= settings
        self.stuck.clear()
        self.is_stuck.clear()

    def run(self, *items, **options):
        return self.agent.run(plan={"items": list(items)}, **options)

    def request(self, *items, answer=None, **options):
        """Run a request for which the planner returns these items."""
        self.model.script["planner:root"] = {"items": list(items), "answer": answer}
        return self.agent.run("Please do the job", **options)

    def wait_until_stuck(self):
        assert self.is_stuck.wait(60)

    def _tools(self):
        @read_only
        async def lookup(key: str, size: int = 0) -> str:
            """Look a key up."""
            self.looked_up.append(key)
            await self._work(key)
            return f"value-of-{key}".ljust(size, ".")

        @read_only
        async def members(project: str) -> str:
            """List the members of a project."""
            return json.dumps(PROJECTS[project], ensure_ascii=False)

        async def send(to: str, text: str) -> str:
            """Send a message."""
            if to not in self.broken:
                self.sent.append({"to": to, "text": text})
            await self._work(to)
            return f"sent to {to}"

        return [lookup, members, send]

    async def _work(self, name):
        self.events.append(("start", name))
        try:
            await asyncio.sleep(0.002)
            while name in self.stuck:
                self.is_stuck.set()
                await asyncio.sleep(0.01)
            if name in self.broken:
                raise OSError(f"{name} is out of order")
        finally:
            self.events.append(("end", name))


def tasks(run):
    return {task.id: task for task in run.tasks}


def statuses(run):
    return {task.id: task.status + (" skipped" if task.skipped else "") for task in run.tasks}
