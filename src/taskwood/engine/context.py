"""What a node of the task graph works with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from taskwood.config.settings import Policy, Settings
from taskwood.engine.hooks import Hooks
from taskwood.engine.model_calls import RunModels
from taskwood.memory.memory import Memory
from taskwood.models.abilities import Abilities
from taskwood.models.messages import Message, Options, Reply, ToolSpec
from taskwood.runs.entries import Question, QuestionKind, Task
from taskwood.store.journal import Journal
from taskwood.store.tables.lessons import Lessons
from taskwood.tools.base import Caller, Tool
from taskwood.tools.policy import strictest
from taskwood.tools.toolbox import Toolbox


@dataclass(frozen=True)
class TaskContext:
    """All but `task` is shared by the tasks of a run."""

    run: Journal
    task: Task
    settings: Settings
    models: RunModels
    memory: Memory
    lessons: Lessons
    toolbox: Toolbox
    hooks: Hooks
    caller: Caller
    changes_in_flight: Counter[str] = field(default_factory=Counter)  # by task

    @property
    def attempt_id(self) -> str:
        return f"{self.task.id}/{self.task.attempt.number}"

    def abilities(self, role: str) -> Abilities:
        return self.models.abilities(role)

    async def ask_model(
        self,
        role: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        options: Options | None = None,
    ) -> Reply:
        return await self.models.complete(role, self.task, messages, tools, options or Options())

    def question_about(self, subject: str) -> Question | None:
        return self.run.question_about(subject, self.task)

    async def ask_user(self, subject: str, kind: QuestionKind, text: str, **more: Any) -> Question:
        """The question about `subject`. It is asked once, however often the node runs again."""
        question = self.question_about(subject)
        if question is None:
            number = len(self.run.questions) + 1
            question = Question(f"q{number}", subject, kind, self.task.id, text, **more)
            self.run.save(question)
            self.run.progress.confirmations += kind == "approval"
            await self.run.commit()
            self.log("question", id=question.id, kind=kind)
        return question

    def tightened(self, tool: Tool) -> Policy | None:
        """What the run's own policy says of the tool, beside the settings'."""
        policies = self.run.spec.policies
        return strictest(self.toolbox.rules_from(policy).get(tool.name) for policy in policies)

    def denies(self, tool: Tool) -> bool:
        return "deny" in (self.toolbox.rule_for(tool), self.tightened(tool))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Stopping the task inside this block would leave a call in doubt."""
        self.changes_in_flight[self.task.id] += 1
        try:
            yield
        finally:
            self.changes_in_flight[self.task.id] -= 1

    def log(self, event: str, **details: Any) -> None:
        self.run.log(self.task, event, **details)
