"""The commands that move a run."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from taskwood.cli.session import COMPLETED, FAILED, WAITING, RunId, Session
from taskwood.errors import NotFoundError, ValidationError

if TYPE_CHECKING:
    from taskwood.agent.facade import Asked
    from taskwood.agent.views import Run

Request = Annotated[str | None, Argument(metavar="[REQUEST]", help="The job, in ordinary words.")]
PlanFile = Annotated[Path | None, Option("--plan", help="A plan in YAML or JSON.")]
Skill = Annotated[str | None, Option("--skill", help="A saved skill.")]
Inputs = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="An input of the plan.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Confirm in advance. It never lifts a deny.")]
NewId = Annotated[str | None, Option("--run-id", help="Makes the command safe to repeat.")]
Conversation = Annotated[str | None, Option("--conversation", help="Keep it in this one.")]


def run(
    session: Session,
    request: Request = None,
    plan: PlanFile = None,
    skill: Skill = None,
    inputs: Inputs = None,
    yes: Yes = False,
    run_id: NewId = None,
    conversation: Conversation = None,
) -> int:
    """Plan a request, or take a plan or a skill, and carry it out."""
    asked = asked_from(plan, skill, inputs, run_id, conversation)
    asked["yes"] = yes
    return _exit_code(_see_through(session, session.agent.run(request, wait=False, **asked)))


def plan(
    session: Session,
    request: Request = None,
    plan: PlanFile = None,
    skill: Skill = None,
    inputs: Inputs = None,
    run_id: NewId = None,
    conversation: Conversation = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write it to a file too.")] = None,
) -> int:
    """Store a plan, and run nothing."""
    from taskwood.plans.files import write_plan_file
    from taskwood.runs.results import plan_of

    asked = asked_from(plan, skill, inputs, run_id, conversation)
    planned = _see_through(session, session.agent.plan(request, wait=False, **asked), asks=False)
    if output and planned.tasks:
        write_plan_file(plan_of(session.agent._services.runs.read(planned.id)), output)
        session.note(f"Written to {output}. Edit it, then: taskwood run --plan {output}")
    elif output:
        session.note(f"There are no tasks, so {output} was not written.")
    return FAILED if planned.status == "failed" else COMPLETED


def execute(
    session: Session,
    run_id: RunId = None,
    step: Annotated[bool, Option("--step", help="Do one leaf of the tree.")] = False,
    yes: Yes = False,
) -> int:
    """Go on with a stored run."""
    agent = session.agent_for(run_id)
    before = agent.status(run_id)
    after = _see_through(
        session, agent.execute(before.id, step=step, yes=yes, wait=False), step=step
    )
    return _steps_exit_code(before, after) if step else _exit_code(after)


def answer(
    session: Session,
    run_id: Annotated[str, Argument(metavar="RUN")],
    text: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="Words; yes or no; done, retry or cancel.")
    ] = None,
    question: Annotated[str | None, Option("--id", help="Needed if several are open.")] = None,
    args: Annotated[
        str | None, Option("--args", metavar="JSON", help="Approve the call with these instead.")
    ] = None,
) -> int:
    """Answer a question, and go on."""
    from taskwood.plans.arguments import parse_arguments

    if not text:  # RUN defaults to the current plan, so a lone word is the answer
        if _looks_like_a_run(session, run_id):
            raise ValidationError(f"The answer is missing: taskwood answer {run_id} TEXT")
        run_id, text = session.agent.status().id, [run_id]
    answered = session.agent_for(run_id).answer(
        run_id,
        " ".join(text),
        question_id=question,
        args=None if args is None else parse_arguments(args),
        wait=False,
    )
    return _exit_code(_see_through(session, answered))


def retry(session: Session, run_id: RunId = None) -> int:
    """Run again what failed, and what was not run because of it."""
    return _exit_code(_see_through(session, session.agent_for(run_id).retry(run_id, wait=False)))


def cancel(session: Session, run_id: RunId = None) -> None:
    """End a run, whichever process has it."""
    from taskwood.cli.terminal.live import report

    report(session, session.agent.cancel(run_id))


def _see_through(
    session: Session, started: "Run", *, asks: bool = True, step: bool = False
) -> "Run":
    from taskwood.cli.terminal.live import attend, report

    rested = attend(session, started, asks=asks, step=step)
    report(session, rested)
    return rested


def _looks_like_a_run(session: Session, word: str) -> bool:
    try:
        return bool(session.agent.status(word))
    except NotFoundError:
        return bool(re.fullmatch(r"(?=.*[a-f])[0-9a-f]{10,14}", word))  # one of ours, mistyped


def asked_from(
    plan: Path | None,
    skill: str | None,
    inputs: list[str] | None,
    run_id: str | None,
    conversation: str | None,
) -> "Asked":
    values: dict[str, Any] = {}
    for pair in inputs or []:
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise ValidationError(f"--set takes NAME=VALUE, not {pair!r}.")
        values[name.strip()] = value
    return {
        "plan": plan,
        "skill": skill,
        "inputs": values,
        "run_id": run_id,
        "conversation": conversation,
    }


def _exit_code(run: "Run") -> int:
    return {"completed": COMPLETED, "failed": FAILED, "cancelled": FAILED}.get(run.status, WAITING)


def _steps_exit_code(before: "Run", after: "Run") -> int:
    if after.status != "pending":
        return _exit_code(after)
    old = {task.id: task.status for task in before.tasks}
    new = {task.status for task in after.tasks if task.status != old.get(task.id)}
    if "needUserInput" in new:
        return WAITING
    return COMPLETED if new <= {"completed", "pending"} else FAILED
