"""What a node of the task graph is given: the graph's state, and the job that it works on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from langgraph.graph import END
from langgraph.types import Command

from taskwood.engine.services import Services
from taskwood.errors import BudgetError
from taskwood.models.messages import Message, Options, Reply, ToolSpec
from taskwood.runs.entries import ModelUse, Outcome, Question, QuestionKind, Task
from taskwood.store.journal import Journal
from taskwood.text import as_json
from taskwood.tools.base import Caller
from taskwood.tools.toolbox import Toolbox

steps = logging.getLogger("taskwood.steps")

Step = Command[Any]


class TaskState(TypedDict, total=False):
    """Plain data, and little of it: results and answers are in the journal."""

    transcript: list[dict[str, Any]]  # see `taskwood.prompts.transcript`
    asking: str | None  # the executor's question to the user
    outcome: dict[str, Any]


@dataclass(frozen=True)
class Job:
    services: Services
    toolbox: Toolbox
    caller: Caller
    journal: Journal
    task: Task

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
            options = replace(options, temperature=self.journal.brief.temperature)
        self._check_budgets()
        use = self.journal.progress.by_role.setdefault(role, ModelUse())
        use.calls += 1
        reply = await self.services.models.complete(
            role, messages, task=self.task.id, tools=tools, options=options
        )
        use.input_tokens += reply.usage.input_tokens
        use.output_tokens += reply.usage.output_tokens
        self.log("model", role=role, **vars(reply.usage))
        await self.journal.verify()  # a driver that was replaced meanwhile must not checkpoint this
        return reply

    def question_about(self, subject: str) -> Question | None:
        questions = self.journal.questions_of(self.task)
        return next((q for q in questions if q.subject == subject and q.state != "withdrawn"), None)

    async def ask_user(self, subject: str, kind: QuestionKind, text: str, **more: Any) -> Question:
        """The question about `subject`. It is asked once, however often the node runs again."""
        question = self.question_about(subject)
        if question is None:
            number = len(self.journal.questions) + 1
            question = Question(f"q{number}", subject, kind, self.task.id, text, **more)
            self.journal.save(question)
            self.journal.progress.confirmations += kind == "approval"
            await self.journal.commit()
            self.log("question", id=question.id, kind=kind)
        return question

    def log(self, event: str, **details: Any) -> None:
        log_step(self.journal, self.task, event, **details)

    def _check_budgets(self) -> None:
        progress, settings = self.journal.progress, self.services.settings
        for spent, limit, unit, name in (
            (progress.model_calls, settings.max_model_calls, "model calls", "MAX_MODEL_CALLS"),
            (progress.tokens, settings.max_run_tokens, "tokens", "MAX_RUN_TOKENS"),
        ):
            if spent >= limit:
                raise BudgetError(
                    f"The run has used its {limit:,} {unit}. To go on from here, raise "
                    f"TASKWOOD_{name} and run: taskwood retry {progress.id}"
                )


def end_with(outcome: Outcome) -> Step:
    return Command(update={"outcome": vars(outcome)}, goto=END)


def log_step(journal: Journal, task: Task, event: str, **details: Any) -> None:
    if steps.isEnabledFor(logging.INFO):
        steps.info("%s", as_json({"event": event, "run": journal.id, "task": task.id, **details}))
