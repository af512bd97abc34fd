"""A whole run in memory, with the indexes that keep each look-up cheap."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from taskwood.plans.plan import ROOT
from taskwood.runs.entries import Call, Progress, Question, RunSpec, Task
from taskwood.runs.phrases import Phrases, phrases_for
from taskwood.text import as_json, clip

Entry = Task | Call | Question

steps = logging.getLogger("taskwood.steps")


class RunState:
    def __init__(self, progress: Progress, spec: RunSpec) -> None:
        self.progress = progress
        self.spec = spec
        self.tasks: dict[str, Task] = {}
        self.calls: dict[str, Call] = {}
        self.questions: dict[str, Question] = {}
        self.revision = 0  # of the stored run, when this was read
        self.model_made = 0  # tasks that a model wrote, not counting the children of a for_each
        self.positions: dict[str, int] = {}  # of the tasks, in written order
        self._children: dict[str | None, list[str]] = defaultdict(list)
        self._readers: dict[str, list[str]] = defaultdict(list)
        self._calls: dict[str, list[str]] = defaultdict(list)
        self._questions: dict[str, list[str]] = defaultdict(list)

    def put(self, entry: Entry) -> None:
        """Add an entry, or replace the one with its id."""
        if isinstance(entry, Task):
            if entry.id not in self.tasks:
                self.positions[entry.id] = len(self.tasks)
                self._children[entry.item.parent].append(entry.id)
                self.model_made += entry.by_model and not entry.item.element
                for source in entry.item.refers_to:
                    self._readers[source].append(entry.id)
            self.tasks[entry.id] = entry
        elif isinstance(entry, Call):
            if entry.id not in self.calls:
                self._calls[entry.task_id].append(entry.id)
            self.calls[entry.id] = entry
        else:
            if entry.id not in self.questions:
                self._questions[entry.task_id].append(entry.id)
            self.questions[entry.id] = entry

    def save(self, entry: Entry) -> None:
        """Note a new or changed entry. The journal of a run's driver also stores it."""
        self.put(entry)

    def log(self, task: Task, event: str, **details: Any) -> None:
        if steps.isEnabledFor(logging.INFO):
            steps.info("%s", as_json({"event": event, "run": self.id, "task": task.id, **details}))

    @property
    def id(self) -> str:
        return self.progress.id

    @property
    def root(self) -> Task:
        return self.tasks[ROOT]

    @property
    def phrases(self) -> Phrases:
        return phrases_for(self.spec.request)

    def children(self, task: Task) -> list[Task]:
        return [self.tasks[id] for id in self._children.get(task.id, ())]

    def is_parent(self, task: Task) -> bool:
        return task.id in self._children

    def was_opened(self, task: Task) -> bool:
        """Whether it is a parent whose children had their turn, so that its status is theirs."""
        return self.is_parent(task) and task.started_at is not None

    def descendants(self, task: Task) -> Iterator[Task]:
        for child in self.children(task):
            yield child
            yield from self.descendants(child)

    def lineage(self, task: Task) -> Iterator[Task]:
        """The task, its parent, and so on up to the root."""
        yield task
        while task.item.parent is not None:
            task = self.tasks[task.item.parent]
            yield task

    def readers(self, task: Task) -> list[Task]:
        """The tasks that refer to this one's result."""
        return [self.tasks[id] for id in self._readers.get(task.id, ())]

    def calls_of(self, task: Task) -> list[Call]:
        return [self.calls[id] for id in self._calls.get(task.id, ())]

    def calls_so_far(self, task: Task) -> list[Call]:
        """The task's own calls, after those of each task that it was planned to stand in for."""
        return [call for each in reversed([*self.lineage(task)]) for call in self.calls_of(each)]

    def questions_of(self, task: Task) -> list[Question]:
        return [self.questions[id] for id in self._questions.get(task.id, ())]

    def open_questions(self, task: Task | None = None) -> list[Question]:
        questions = self.questions_of(task) if task else self.questions.values()
        return [question for question in questions if question.state == "open"]

    def growth_of(self, task: Task) -> tuple[int, int]:
        """A step that does not end its task must change this."""
        return len(self._children.get(task.id, ())), len(self._questions.get(task.id, ()))

    def result_call(self, task: Task) -> Call | None:
        return self.calls[task.outcome.call] if task.outcome and task.outcome.call else None

    def describe_failed(self, call: Call) -> str:
        return self.phrases.failed_call.format(tool=call.tool, error=clip(call.result, 300))

    def result(self, task: Task) -> str | None:
        """The task's result as a reader gets it: with its failed changes, whatever the status."""
        if task.outcome is None:
            return None
        own, call = task.outcome.result, self.result_call(task)
        if own is None and call is not None:
            own = call.result
        failed = [call for call in self.calls_of(task) if call.changing and call.failed]
        notes = list(dict.fromkeys(map(self.describe_failed, failed)))
        return "\n".join([own, *notes] if own else notes) if notes else own
