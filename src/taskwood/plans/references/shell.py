"""References in a POSIX shell command.

A value never enters the command's own text. It is assigned to a variable on a line above, and the
reference becomes an expansion of that variable, quoted to suit its place. A shell does not parse
what it expands, so even a place that is misjudged here cannot turn a value into code.
"""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from taskwood.errors import ValidationError
from taskwood.plans.references.syntax import Reference, substitute
from taskwood.text import clip

_MARK = "\0"  # stands for a reference while the command is read; no command can hold one
_WORD_ENDS = " \t\n;&|()<>"
_HERE_DOCUMENT = re.compile(
    r"""<<(?P<tabs>-?)[ \t]*+(?P<word>(?:'[^']*+'|"[^"]*+"|\\.|[^\s;&|()<>'"\\])++)"""
)
_OPAQUE = re.compile(r"`(?:[^`\\]|\\.)*+`?|\$\{(?:[^{}]|\{[^{}]*+\})*+\}?|\$\[[^\]]*+", re.DOTALL)
_ESCAPING_QUOTES = re.compile(r"\$'(?:[^'\\]|\\.)*+'?", re.DOTALL)
_SINGLE_QUOTES = re.compile(r"'[^']*+'?")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_SHELL = re.compile(r"(?:.*/)?(?:ba|da|k|z)?sh")
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{", "command", "time"}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)")


class _Variable(NamedTuple):
    name: str
    value: str
    reference: str


@dataclass
class _HereDocument:
    opening: re.Match[str]
    place: int  # of the opening, in the output


def fill_command(command: str, text_of: Callable[[Reference], str]) -> str:
    """The command with each reference's value arriving as literal text."""
    variables: dict[str, _Variable] = {}
    uses: list[_Variable] = []

    def mark(reference: Reference) -> str:
        key = reference.head + reference.path
        if key not in variables:
            name = "_" + "_".join(re.findall(r"[A-Za-z0-9]+", key))[:40]
            while name in command or any(name == other.name for other in variables.values()):
                name += "_"
            variables[key] = _Variable(name, text_of(reference), reference.text)
        uses.append(variables[key])
        return _MARK

    marked = substitute(command, mark)
    if not uses:
        return command
    if _MARK in command or any(_MARK in each.value for each in uses):
        raise ValidationError("A command cannot hold a NUL character. Pass the value in a file.")
    rewriter = _Rewriter(marked, iter(uses), [])
    try:
        rewriter.commands()
    except RecursionError:
        raise ValidationError("The command is nested too deeply. Split it into steps.") from None
    assignments = [f"{each.name}={shlex.quote(each.value)}\n" for each in variables.values()]
    return "".join(assignments + rewriter.output)


@dataclass
class _Rewriter:
    """Copies a command to `output`, following its quotes, and writes an expansion for each mark."""

    text: str
    uses: Iterator[_Variable]
    output: list[str]
    position: int = 0

    def commands(self, *, is_substitution: bool = False) -> None:
        words: list[str] = []
        here_documents: list[_HereDocument] = []
        open_brackets = open_cases = 0
        while char := self._peek():
            if char == "#":
                self._copy_match(_REST_OF_LINE, lambda: self._expansion(""))
            elif self._at("<<<"):
                self._copy(3)
            elif self._at("(("):
                self._arithmetic()
            elif opening := _HERE_DOCUMENT.match(self.text, self.position):
                here_documents.append(_HereDocument(opening, len(self.output)))
                self._copy_match(_HERE_DOCUMENT, lambda: self._refuse("a here-document's name"))
            elif char not in _WORD_ENDS:
                word = self._word(is_code=_next_word_is_code(words))
                if not words:
                    open_cases += (word == "case") - (word == "esac")
                if words or word not in _KEYWORDS:
                    words.append(word)
            else:
                self._copy()
                if char == ")" and is_substitution and not open_brackets and not open_cases:
                    return
                open_brackets = max(open_brackets + (char == "(") - (char == ")"), 0)
                if char not in " \t<>":
                    words = []
                while char == "\n" and here_documents:
                    self._here_document(here_documents.pop(0))

    def _word(self, *, is_code: bool) -> str:
        start = self.position
        while (char := self._peek()) and char not in _WORD_ENDS:
            if char == "'":
                self._copy_match(_SINGLE_QUOTES, lambda: "'" + self._expansion('"') + "'")
            elif self._at("$'"):
                self._copy_match(_ESCAPING_QUOTES, lambda: self._refuse("$'...'"))
            elif char == '"':
                self._copy()
                while self._peek() not in ('"', ""):
                    self._piece(quote="")
                self._copy()
            else:
                self._piece(quote='"')
        word = self.text[start : self.position]
        if is_code and _MARK in word:
            raise ValidationError(
                "A reference in what eval or sh -c runs would be read as code. Pass it as an "
                "argument: sh -c 'echo \"$1\"' sh {{...}}."
            )
        return word

    def _piece(self, quote: str) -> None:
        """One character, escape or expansion, in a place where the shell expands variables."""
        if self._at(_MARK):
            self.output.append(self._expansion(quote))
            self.position += 1
        elif self._at("$" + _MARK) or self._at("\\" + _MARK):
            self.output.append("\\")  # or it would join the expansion that follows
            self._copy()
        elif self._at("\\") or self._at("$$"):
            self._copy(2)
        elif self._at("$(("):
            self._copy()
            self._arithmetic()
        elif self._at("$("):
            self._copy(2)
            self.commands(is_substitution=True)
        elif not self._copy_match(_OPAQUE, lambda: self._refuse("backticks or ${...}")):
            self._copy()

    def _arithmetic(self) -> None:
        depth = 0
        while char := self._peek():
            if char == _MARK:
                variable = next(self.uses)
                if not _INTEGER.fullmatch(variable.value.strip()):  # bash would evaluate it
                    raise ValidationError(
                        f"{clip(variable.reference)} is used in arithmetic, but is not an integer."
                    )
                char = f"${{{variable.name}}}"
            self.output.append(char)
            self.position += 1
            depth += (char == "(") - (char == ")")
            if depth == 0:
                return

    def _here_document(self, document: _HereDocument) -> None:
        word, tabs = document.opening["word"], document.opening["tabs"]
        name = re.sub(r"""['"\\]""", "", word)
        last_line = re.compile(("^\t*" if tabs else "^") + re.escape(name) + "$", re.MULTILINE)
        found = last_line.search(self.text, self.position)
        start, end = found.span() if found else (len(self.text), len(self.text))
        body = self.text[self.position : start]
        if _MARK in body and name != word:
            # Nothing expands under a quoted name, so the quoting moves from the name to the body.
            if not re.fullmatch(r"\w[\w.-]*", name):
                self._refuse("a here-document whose name is not a plain word")
            self.output[document.place] = f"<<{tabs}{name}"
            body = re.sub(r"[\\$`]", r"\\\g<0>", body)
        if _MARK in body:
            inner = _Rewriter(body, self.uses, self.output)
            while inner._peek():
                inner._piece(quote="")
        else:
            self.output.append(body)
        self.position = start
        self._copy(end - start + 1)

    def _expansion(self, quote: str) -> str:
        return f"{quote}${{{next(self.uses).name}}}{quote}"

    def _refuse(self, place: str) -> NoReturn:
        raise ValidationError(
            f"{clip(next(self.uses).reference)} cannot arrive as literal text inside {place}. "
            "Put it in plain quotes, or use $(...)."
        )

    def _peek(self) -> str:
        return self.text[self.position : self.position + 1]

    def _at(self, text: str) -> bool:
        return self.text.startswith(text, self.position)

    def _copy(self, length: int = 1) -> None:
        self.output.append(self.text[self.position : self.position + length])
        self.position += length

    def _copy_match(self, pattern: re.Pattern[str], for_mark: Callable[[], str]) -> bool:
        match = pattern.match(self.text, self.position)
        if match:
            self.output.append(re.sub(_MARK, lambda _: for_mark(), match[0]))
            self.position = match.end()
        return match is not None


def _next_word_is_code(words: list[str]) -> bool:
    if words[:1] == ["eval"]:
        return True
    follows_dash_c = bool(words and re.fullmatch(r"-[a-z]*c[a-z]*", words[-1]))
    return follows_dash_c and any(_SHELL.fullmatch(word) for word in words[-4:])
