"""What a rule is shown, and what it may say."""

from dataclasses import dataclass

from taskwood.config.settings import Policy
from taskwood.runs.entries import Call, Task
from taskwood.runs.state import RunState


@dataclass(frozen=True)
class Proposal:
    """A call that is about to be made, with all that a rule may want to know."""

    run: RunState
    task: Task
    call: Call
    history: list[Call]  # the task's calls so far, after those of the tasks that it stands in for
    policy: Policy
    is_trusted: bool  # whoever chose it may act unasked

    def is_from_before(self, call: Call) -> bool:
        return (call.task_id, call.attempt) != (self.task.id, self.task.attempt.number)


@dataclass(frozen=True)
class Reuse:
    """Do not make the call: give the result of this one."""

    call: Call


@dataclass(frozen=True)
class Reject:
    """Do not make the call: it fails, for this reason."""

    reason: str


@dataclass(frozen=True)
class Confirm:
    """Ask the user. With a warning, --yes does not answer."""

    warning: str = ""


Verdict = Reuse | Reject | Confirm | None  # None leaves it to the next rule
