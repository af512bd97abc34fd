"""What a node of the task graph works with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from taskwood.config.settings import Settings
from taskwood.errors import BudgetError
from taskwood.memory.memory import Memory
from taskwood.models.gateway import Models
from taskwood.models.messages import Message, Options, Reply, ToolSpec
from taskwood.runs.entries import ModelUse, Question, QuestionKind, Task
from taskwood.store.journal import Journal
from taskwood.store.lessons import Lessons
from taskwood.tools.base import Caller
from taskwood.tools.toolbox import Toolbox


@dataclass(frozen=True)
class TaskContext:
    run: Journal
    task: Task
    settings: Settings
    models: Models
    memory: Memory
    lessons: Lessons
    toolbox: Toolbox
    caller: Caller

    async def ask_model(
        self,
        role: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        options: Options | None = None,
    ) -> Reply:
        """Every model call of a run goes through here, to be counted against its budgets."""
        options = options or Options()
        if options.temperature is None:
            options = replace(options, temperature=self.run.spec.temperature)
        self._check_budgets()
        use = self.run.progress.by_role.setdefault(role, ModelUse())
        use.calls += 1
        reply = await self.models.complete(
            role, messages, task=self.task.id, tools=tools, options=options
        )
        use.input_tokens += reply.usage.input_tokens
        use.output_tokens += reply.usage.output_tokens
        self.log("model", role=role, **vars(reply.usage))
        await self.run.verify()  # a driver that was replaced meanwhile must not checkpoint this
        return reply

    def question_about(self, subject: str) -> Question | None:
        questions = self.run.questions_of(self.task)
        return next((q for q in questions if q.subject == subject and q.state != "withdrawn"), None)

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

    def log(self, event: str, **details: Any) -> None:
        self.run.log(self.task, event, **details)

    def _check_budgets(self) -> None:
        progress, settings = self.run.progress, self.settings
        for spent, limit, unit, name in (
            (progress.model_calls, settings.max_model_calls, "model calls", "MAX_MODEL_CALLS"),
            (progress.tokens, settings.max_run_tokens, "tokens", "MAX_RUN_TOKENS"),
        ):
            if spent >= limit:
                raise BudgetError(
                    f"The run has used its {limit:,} {unit}. To go on from here, raise "
                    f"TASKWOOD_{name} and run: taskwood retry {progress.id}"
                )
