"""One question at the prompt, under a tree that goes on moving while the person thinks."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import Application
from prompt_toolkit.output import create_output
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Group, RenderableType
from rich.text import Text

from taskwood.cli.session import Session
from taskwood.cli.terminal.board import Board
from taskwood.cli.terminal.rendering import question_card
from taskwood.errors import ValidationError
from taskwood.plans.arguments import parse_arguments
from taskwood.runs.answers import MEANINGS
from taskwood.runs.record import Json
from taskwood.text import printable

CHOICES = {
    "input": "your answer",
    "approval": "yes · no · edit",
    "in_doubt": "done · retry · cancel",
}
EDIT = ("edit", "e", "изменить")


@dataclass(frozen=True)
class Reply:
    text: str
    args: dict[str, Any] | None = None


async def ask_in_place(
    session: Session, board: Board, question: Json, problem: str
) -> Reply | None:
    """None if the question is put off with Ctrl-D, or is answered elsewhere meanwhile."""
    console, card = session.err, question_card(question)
    card_height = len(console.render_lines(card))
    if card_height > console.height // 2:  # too tall to redraw: let it scroll by, whole
        console.print(card)
        card, card_height = question_card(question | {"args": None}), 2

    def screen(choices: str) -> ANSI:
        parts: list[RenderableType] = [board.drawn(console.height - card_height - 5), "", card]
        parts += [Text(f"  {printable(problem)}", "red")] if problem else []
        parts += [Text(f"  {choices}  (Ctrl-D: later)", "dim")]
        with console.capture() as captured:
            console.print(Group(*parts))
        return ANSI(f"{captured.get()}  › ")

    def leave_if_closed(app: Application[str]) -> None:
        if not board.is_open(question) and app.future and not app.future.done():
            app.exit(exception=EOFError)

    async def read(choices: str, default: str = "") -> str:
        prompt: PromptSession[str] = PromptSession(
            lambda: screen(choices),
            output=create_output(sys.stderr),
            refresh_interval=0.1,
            erase_when_done=True,
        )
        prompt.app.after_render += leave_if_closed
        with patch_stdout(raw=True):
            return (await prompt.prompt_async(default=default)).strip()

    kind = question["kind"]
    try:
        while True:
            text = await read(CHOICES[kind])
            if kind == "approval" and text.casefold() in EDIT:
                written = json.dumps(question["args"], ensure_ascii=False)
                edited = await read("change the arguments; Enter approves them", written)
                try:
                    return Reply("yes", parse_arguments(edited))
                except ValidationError as error:
                    problem = str(error)
            elif text and (kind == "input" or text.casefold() in MEANINGS[kind]):
                return Reply(text)
            elif text:
                problem = f"{text!r} is none of these."
    except EOFError:
        return None
