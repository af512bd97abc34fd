"""A run's record, kept up to date from its events for the live tree."""

import time

from rich.console import RenderableType

from taskwood.agent.views import Run
from taskwood.cli.terminal.rendering import tree
from taskwood.runs.record import Json

SETTLING_SECONDS = 0.3


class Board:
    """The record as the events have left it."""

    def __init__(self, run: Run) -> None:
        self.run_id = run.id
        self.open_ids: set[str] = set()
        self._asked_at = 0.0
        self.apply({"type": "run", "run": dict(run)})

    def apply(self, event: Json) -> None:
        if event["type"] == "task":
            self._tasks[event["task"]["id"]] = event["task"]
        elif event["type"] == "call":
            self._calls[event["call"]["id"]] = event["call"]
        elif event["type"] == "progress":
            self._take(self.record | event["progress"])
        elif "run" in event:
            self._take(event["run"])
            self._tasks: Json = {task["id"]: task for task in self.record["tasks"]}
            self._calls: Json = {call["id"]: call for call in self.record["toolCalls"]}

    def drawn(self, height: int) -> RenderableType:
        lists = {"tasks": list(self._tasks.values()), "toolCalls": list(self._calls.values())}
        return tree(self.record | lists, height=height, is_live=True)

    @property
    def is_settled(self) -> bool:
        """A loop's questions open one after another, and are best asked together."""
        return time.monotonic() - self._asked_at > SETTLING_SECONDS

    def _take(self, record: Json) -> None:
        self.record: Json = record
        open_ids = {question["id"] for question in record["questions"]}
        if open_ids - self.open_ids:
            self._asked_at = time.monotonic()
        self.open_ids = open_ids
