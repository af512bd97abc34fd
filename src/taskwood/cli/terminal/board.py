"""A run's record, kept up to date from its events for the live tree."""

from rich.console import RenderableType

from taskwood.agent.views import Run
from taskwood.cli.terminal.rendering import tree
from taskwood.runs.record import Json


class Board:
    """The record as the events have left it."""

    def __init__(self, run: Run) -> None:
        self.record: Json = dict(run)
        self._tasks = {task["id"]: task for task in run["tasks"]}

    def apply(self, event: Json) -> None:
        if event["type"] == "task":
            self._tasks[event["task"]["id"]] = event["task"]
        elif event["type"] == "progress":
            self.record |= event["progress"]
        elif "run" in event:
            self.record = event["run"]
            self._tasks = {task["id"]: task for task in self.record["tasks"]}

    def drawn(self, height: int) -> RenderableType:
        return tree(
            self.record | {"tasks": list(self._tasks.values())}, height=height, is_live=True
        )

    def is_open(self, question: Json) -> bool:
        return question in self.record["questions"]
