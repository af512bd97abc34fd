"""What stands beside the answer when a run rests: its account, its questions, and what next."""

import shlex
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from taskwood.agent.outline import and_more
from taskwood.agent.views import Run
from taskwood.cli.terminal import cards
from taskwood.runs.account import account_note, describe_action
from taskwood.runs.record import Json
from taskwood.text import revealed

MAX_ACTIONS, MAX_BATCHES, MAX_ROWS = 30, 5, 30
ANSWERS = {"input": "TEXT", "approval": "yes|no", "in_doubt": "done|retry|cancel"}
STATES = {  # in the order in which they need attention
    "inDoubt": ("? in doubt", "yellow"),
    "failed": ("✗ failed", "red"),
    "refused": ("⊘ refused", "yellow"),
    "notMade": ("– not made", "dim"),
    "done": ("✓ done", "green"),
}


def account(run: Run, *, in_full: bool) -> list[Text]:
    """Every change. While the run may go on, the tree has those that are still to be made."""
    has_ended = run.status in ("completed", "failed", "cancelled")
    actions = [action for action in run["actions"] if has_ended or action["state"] != "notMade"]
    actions.sort(key=lambda action: list(STATES).index(action["state"]))
    shown = actions if in_full else actions[:MAX_ACTIONS]
    lines = list(map(_action_line, shown))
    if more := len(actions) - len(shown):
        lines.append(Text(f"{and_more(more)}: {_command('status', run)}", "dim"))
    if has_ended and (note := account_note(dict(run))):
        lines.append(Text(note, "bold"))
    return lines


def questions(run: Run, *, in_full: bool) -> Iterator[RenderableType]:
    """The plain strings among these are hints, which are to be copied and so must not wrap."""
    found = cards.batches(run["questions"])
    shown = found if in_full else found[:MAX_BATCHES]
    for batch in shown:
        yield from ("", cards.drawn(batch, None if in_full else MAX_ROWS))
        ids = " ".join(f"--id {question['id']}" for question in batch[:2])
        yield f"  {_command('answer', run)} {ids} {ANSWERS[batch[0]['kind']]}"
    if more := sum(map(len, found[len(shown) :])):
        yield from ("", Text(and_more(more), "dim"))
    if sum(map(cards.is_routine, run["questions"])) > 1:
        answer = _command("answer", run)
        first = next(filter(cards.is_routine, run["questions"]))["id"]
        yield ""
        yield f"  Every open approval: {answer} --all yes"
        yield f"  This tool from now on: {answer} --id {first} --always yes"
        yield f"  Refuse, and say why: {answer} --id {first} no --reason TEXT"
    if not in_full and (more or any(len(batch) > MAX_ROWS for batch in shown)):
        yield f"  See them all: {_command('status', run)}"


def what_next(run: Run) -> str:
    if run.status == "pending":
        return f"To go on: {_command('execute', run)}"
    if run.status == "failed":
        return f"To try again what failed: {_command('retry', run)}"
    if run.suggest_skill:
        create = f"taskwood skills create NAME --from {shlex.quote(run.id)}"
        return f"To do this again with no planning: {create}"
    return ""


def _action_line(action: Json) -> Text:
    label, style = STATES[action["state"]]
    return Text.assemble((f"{label:<11}", style), revealed(describe_action(action)))


def _command(name: str, run: Run) -> str:
    return f"taskwood {name} {shlex.quote(run.id)}"
