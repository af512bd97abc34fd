"""Sees a run through: `attend` stays with it until it rests, and `report` says how it stands."""

import asyncio
import json
import sys
from typing import TYPE_CHECKING

from taskwood.agent.outline import note_on
from taskwood.agent.views import Run
from taskwood.cli.session import Session
from taskwood.cli.terminal import closing
from taskwood.cli.terminal.attendant import Attendant
from taskwood.cli.terminal.rendering import task_row, tree
from taskwood.formats.json_data import decode
from taskwood.text import printable

if TYPE_CHECKING:
    from taskwood.cli.terminal.steering import Steering

CLOSING_ROWS = 200


def attend(
    session: Session,
    run: Run,
    *,
    asks: bool = True,
    step: bool = False,
    steering: "Steering | None" = None,
) -> Run:
    """Follow a run that was started with `wait=False`, until it rests."""
    session.run_id = run.id
    if session.err.is_terminal:
        asks = asks and session.can_ask
        attendant = Attendant(session, run, asks=asks, step=step, steering=steering)
        rested = asyncio.run(attendant.attend())
    else:
        rested = _attend_plainly(session, run)
    session.run_id = None
    return rested


def report(
    session: Session, run: Run, *, is_the_result: bool = False, with_tree: bool = True
) -> None:
    """The answer goes to standard output, to be piped; the rest too if it is what was asked for."""
    if session.as_json:
        session.show(dict(run), str)
        return
    console = session.out if is_the_result else session.err
    if with_tree and (is_the_result or console.is_terminal or run.status == "pending"):
        console.print(tree(dict(run), height=None if is_the_result else CLOSING_ROWS))
    if answer := _answer(run):
        if with_tree and console.is_terminal:
            console.print()
        print(_for_the_eye(answer) if sys.stdout.isatty() else answer, flush=True)
    if account := closing.account(run, in_full=is_the_result):
        console.print("", *account, sep="\n", soft_wrap=True)
    for part in closing.questions(run, in_full=is_the_result):
        is_hint = isinstance(part, str)
        console.print(part, style="dim" if is_hint else None, soft_wrap=is_hint)
    if hint := closing.what_next(run):
        console.print(f"\n{hint}", style="dim", soft_wrap=True)


def _answer(run: Run) -> str | None:
    """With `--schema`, the checked data is the answer."""
    output = run.get("output")
    return run.final_answer if output is None else json.dumps(output, ensure_ascii=False, indent=2)


def _for_the_eye(answer: str) -> str:
    """A tool's list of names reads better with one on each line."""
    names = decode(answer) if answer.startswith('["') else None
    is_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return printable("\n".join(names) if names and is_names else answer)


def _attend_plainly(session: Session, run: Run) -> Run:
    """With no terminal: a line for each task as it ends."""
    for event in session.agent.watch(run.id):
        if (task := event.get("task")) and task["completedAt"] and not session.as_json:
            print(task_row(task, note_on(task)).plain, file=sys.stderr, flush=True)
    return Run(event["run"])
