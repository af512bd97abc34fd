"""The line that `taskwood chat` reads."""

import sys
from collections.abc import Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output


def new_prompt(earlier: list[str], commands: Iterable[str]) -> PromptSession[str]:
    """The arrow keys go back through the conversation itself, so no other file holds its words."""
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    return PromptSession(
        [("bold fg:ansicyan", "› ")],
        history=InMemoryHistory(earlier),
        completer=_CommandsAndFiles(commands),
        complete_while_typing=False,
        key_bindings=keys,
        output=create_output(sys.stderr),
    )


class _CommandsAndFiles(Completer):
    def __init__(self, names: Iterable[str]) -> None:
        self._names = names

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        word = document.get_word_before_cursor(WORD=True)
        if word.startswith("@"):
            return PathCompleter(expanduser=True).get_completions(Document(word[1:]), event)
        return (Completion(name, -len(typed)) for name in self._names if name.startswith(typed))
