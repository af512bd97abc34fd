"""What is known about a run. These classes are the stored format: a new field needs a default."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from taskwood.plans.plan import Item

RunStatus = Literal["pending", "in_progress", "waiting", "completed", "failed", "cancelled"]
TaskStatus = Literal[
    "pending",
    "in_progress",
    "needUserInput",
    "completed",
    "cancelled",
    "failed",
    "toolError",
    "researchFailed",
]
CallState = Literal[
    "started",  # the intent is stored, the result is not: in flight, or in doubt
    "succeeded",
    "failed",
    "assumed",  # was in doubt, and the user said that it happened
    "abandoned",  # was in doubt, and the user said to make it again or to give up
    "replayed",  # not made: an equal call had succeeded
    "unknown",  # not made: there is no such tool
    "rejected",  # not made: bad arguments, or it had failed twice
    "denied",  # not made: the policy or a guard forbids it
    "refused",  # not made: the user said no
]
EndedBy = Literal[
    "itself",  # the only kind of failure that a model may look for a way around
    "rule",  # the policy, a lost result, or the failure of another task
    "refusal",  # not even `retry` runs it again
    "outage",  # of the model, or a fault of ours: `execute` goes on where it was
    "budget",  # the same, and no other task starts
    "cancel",  # `retry` goes on where it was
]
QuestionKind = Literal["input", "approval", "in_doubt"]
Source = Literal["request", "plan", "skill", "heartbeat", "schedule"]

FAILURES = frozenset({"failed", "toolError", "researchFailed"})
ENDINGS = FAILURES | {"completed", "cancelled"}
PASSING_TROUBLE = ("outage", "budget")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass
class RunSpec:
    """What was asked. Kept apart from `Progress` because it is large and seldom changes."""

    request: str
    workspace: str
    source: Source = "request"
    fingerprint: str = ""  # tells a repeated command from another one with the same run id
    inputs: dict[str, Any] = field(default_factory=dict)
    conversation: str | None = None
    background: str = ""  # the conversation so far, as text for prompts
    temperature: float | None = None
    schedule: str | None = None  # the name of the one that started it


@dataclass
class ModelUse:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class ToolUse:
    calls: int = 0
    failed: int = 0


@dataclass
class Progress:
    id: str
    title: str = ""
    status: RunStatus = "pending"
    created_at: str = field(default_factory=now)
    yes: bool = False
    error: str | None = None
    replans: int = 0
    seconds: float = 0.0  # while a process drove it; waiting does not count
    reflections: int = 0
    confirmations: int = 0
    by_role: dict[str, ModelUse] = field(default_factory=dict)
    by_tool: dict[str, ToolUse] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.status in ENDINGS

    @property
    def model_calls(self) -> int:
        return sum(use.calls for use in self.by_role.values())

    @property
    def tokens(self) -> int:
        return sum(use.input_tokens + use.output_tokens for use in self.by_role.values())


@dataclass
class Outcome:
    """How one attempt at a task ended."""

    status: TaskStatus
    result: str | None = None
    call: str | None = None  # the call whose result is the task's, so that it is stored once
    error: str | None = None
    skipped: bool = False
    ended_by: EndedBy = "itself"
    research_query: str | None = None
    workflow_steps: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)  # of a parent: what its tasks left undone


class Waiting:
    """The task has asked the user."""


class Expanded:
    """The task has gained subtasks."""


StepEnd = Outcome | Waiting | Expanded


@dataclass(frozen=True)
class Attempt:
    number: int = 0
    recovery: Literal["repair", "replan"] | None = None
    failure: Outcome | None = None  # what it is recovering from
    replanned: bool = False  # this attempt or an earlier one
    retried_at: int = 0  # the number of the attempt that the user last asked for


@dataclass
class Task:
    item: Item
    title: str  # the item's, with references filled in once they can be
    by_model: bool = False
    answer: str | None = None  # the template that stands in for the aggregator
    status: TaskStatus = "pending"
    outcome: Outcome | None = None  # once it has ended
    attempt: Attempt = Attempt()
    cautious: bool = False  # it follows a failure in a to-do list
    created_at: str = field(default_factory=now)
    started_at: str | None = None
    completed_at: str | None = None

    @property
    def id(self) -> str:
        return self.item.id

    @property
    def ended(self) -> bool:
        return self.status in ENDINGS

    @property
    def recovery(self) -> str | None:
        return self.attempt.recovery

    @property
    def skipped(self) -> bool:
        return self.outcome is not None and self.outcome.skipped

    @property
    def ended_by(self) -> EndedBy | None:
        return self.outcome.ended_by if self.outcome else None

    @property
    def error(self) -> str | None:
        return self.outcome.error if self.outcome else None


@dataclass
class Call:
    id: str  # its place in the run, so that a resumed task finds it again
    task_id: str
    attempt: int
    iteration: int
    tool: str
    args: dict[str, Any]
    changing: bool = False
    state: CallState = "started"
    result: str = ""
    images: list[str] = field(default_factory=list)
    is_research: bool = False
    edited: bool = False
    result_lost: bool = False
    started_at: str = field(default_factory=now)
    ended_at: str | None = None

    def equals(self, other: "Call") -> bool:
        return (self.tool, self.args) == (other.tool, other.args)

    @property
    def was_made(self) -> bool:
        return self.state in ("started", "succeeded", "failed", "assumed", "abandoned")

    @property
    def worked(self) -> bool:
        return self.state in ("succeeded", "assumed", "replayed")

    @property
    def failed(self) -> bool:
        return self.state in ("failed", "unknown", "rejected")


@dataclass
class Question:
    id: str
    subject: str  # the call or the turn that it is about
    kind: QuestionKind
    task_id: str
    text: str
    tool: str | None = None
    args: dict[str, Any] | None = None
    insists: bool = False  # --yes does not answer it
    state: Literal["open", "answered", "withdrawn"] = "open"
    answer: str | None = None
    edited_args: dict[str, Any] | None = None
