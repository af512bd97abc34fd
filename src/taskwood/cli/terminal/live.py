"""Sees a run through in a terminal: the live tree, questions in place, and the closing report."""

import asyncio
import sys

from rich.live import Live

from taskwood.agent.outline import note_on
from taskwood.agent.views import Run
from taskwood.cli.session import Session
from taskwood.cli.terminal.board import Board
from taskwood.cli.terminal.rendering import question_card, task_row, tree
from taskwood.errors import ConflictError, ValidationError
from taskwood.formats.json_data import decode
from taskwood.runs.record import Json
from taskwood.text import printable

ANSWERS = {"input": "TEXT", "approval": "yes|no", "in_doubt": "done|retry|cancel"}
FRAME_SECONDS = 0.08
CLOSING_ROWS = 200


def attend(session: Session, run: Run, *, asks: bool = True, step: bool = False) -> Run:
    """Follow a run that was started with `wait=False`, until it rests."""
    session.run_id = run.id
    if session.err.is_terminal:
        rested = asyncio.run(_attend_live(session, run, asks and session.can_ask, step))
    else:
        rested = _attend_plainly(session, run)
    session.run_id = None
    return rested


def report(session: Session, run: Run, *, is_the_result: bool = False) -> None:
    """The answer goes to standard output, to be piped; the rest too if it is what was asked for."""
    if session.as_json:
        session.show(dict(run), str)
        return
    console = session.out if is_the_result else session.err
    if is_the_result or console.is_terminal or run.status == "pending":
        console.print(tree(dict(run), height=None if is_the_result else CLOSING_ROWS))
    for question in run.questions:
        console.print("", question_card(dict(question)), sep="\n")
        hint = f"taskwood answer {run.id} --id {question.id} {ANSWERS[question.kind]}"
        console.print(f"  {hint}", style="dim", soft_wrap=True)
    if run.final_answer:
        if console.is_terminal:
            console.print()
        answer = run.final_answer
        print(_for_the_eye(answer) if sys.stdout.isatty() else answer, flush=True)
    if hint := _what_next(run):
        console.print(f"\n{hint}", style="dim", soft_wrap=True)


def _for_the_eye(answer: str) -> str:
    """A tool's list of names reads better with one on each line."""
    names = decode(answer) if answer.startswith('["') else None
    is_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return printable("\n".join(names) if names and is_names else answer)


def _what_next(run: Run) -> str:
    if run.status == "pending":
        return f"To go on: taskwood execute {run.id}"
    if run.status == "failed":
        return f"To try again what failed: taskwood retry {run.id}"
    if run.suggest_skill:
        return f"To do this again with no planning: taskwood skills create NAME --from {run.id}"
    return ""


def _attend_plainly(session: Session, run: Run) -> Run:
    """With no terminal: a line for each task as it ends."""
    for event in session.agent.watch(run.id):
        if (task := event.get("task")) and task["completedAt"] and not session.as_json:
            print(task_row(task, note_on(task)).plain, file=sys.stderr, flush=True)
    return Run(event["run"])


async def _attend_live(session: Session, run: Run, asks: bool, step: bool) -> Run:
    board = Board(run)
    put_off: set[str] = set()

    async def follow() -> None:
        async for event in session.agent.awatch(run.id):
            board.apply(event)

    def next_question() -> Json | None:
        waiting = (q for q in board.record["questions"] if q["id"] not in put_off)
        return next(waiting, None) if asks else None

    following = asyncio.create_task(follow())
    while True:
        if question := next_question():
            if await _ask(session, board, question, step):
                following.cancel()  # it may have seen the run come to rest
                board.apply({"type": "run", "run": dict(await session.agent.astatus(run.id))})
                following = asyncio.create_task(follow())
            else:
                put_off.add(question["id"])
        elif following.done():
            following.result()
            return Run(board.record)
        else:
            with Live(console=session.err, transient=True, auto_refresh=False) as live:
                while not (following.done() or next_question()):
                    live.update(board.drawn(session.err.height - 2), refresh=True)
                    await asyncio.wait([following], timeout=FRAME_SECONDS)


async def _ask(session: Session, board: Board, question: Json, step: bool) -> bool:
    """False if the person puts the question off."""
    from taskwood.cli.terminal.questions import ask_in_place

    problem = ""
    while reply := await ask_in_place(session, board, question, problem):
        try:
            await session.agent.aanswer(
                board.record["runId"],
                reply.text,
                question_id=question["id"],
                args=reply.args,
                step=step,
                wait=False,
            )
        except ConflictError as error:
            session.note(str(error))
        except ValidationError as error:
            problem = str(error)
            continue
        else:
            session.err.print(question_card(question | {"args": reply.args or question["args"]}))
            session.note(f"  › {reply.text}", "")
        return True
    return not board.is_open(question)
