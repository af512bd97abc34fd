"""What a rule is shown, and what it may say."""

from dataclasses import dataclass

from taskwood.config.settings import Policy
from taskwood.runs.entries import Call, Task
from taskwood.runs.state import RunState
from taskwood.tools.base import Tool


@dataclass(frozen=True)
class Proposal:
    """A call that is about to be made, with all that a rule may want to know."""

    run: RunState
    task: Task
    call: Call
    tool: Tool
    policy: Policy
    has_rule: bool  # the user has set that policy
    by_model: bool  # a model wrote or chose the call
    is_trusted: bool  # and that model may act unasked
    is_guided: bool
    is_stale: bool  # it was approved, and what the approval showed has changed since

    @property
    def is_approved_in_advance(self) -> bool:
        return self.run.progress.yes or (self.call.tool, self.call.server) in self.run.always

    @property
    def lineage(self) -> list[str]:
        """The task's id, and those of the tasks that it was planned to stand in for."""
        return [task.id for task in self.run.standing_for(self.task)]

    def is_from_before(self, call: Call) -> bool:
        return (call.task_id, call.attempt) != (self.call.task_id, self.call.attempt)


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
    """Ask the user."""

    warning: str = ""
    insists: bool = False  # neither --yes, --all nor --always answers
    is_about_a_repeat: bool = False


Verdict = Reuse | Reject | Confirm | None  # None leaves it to the next rule
