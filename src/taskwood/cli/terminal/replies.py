"""What a line that is typed at a question means."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from taskwood.cli.terminal.cards import Batch, is_routine
from taskwood.errors import ValidationError
from taskwood.runs.answers import MEANINGS

WORDS = MEANINGS["approval"] | {
    **dict.fromkeys(("always", "всегда"), "always"),
    **dict.fromkeys(("edit", "e", "изменить"), "edit"),
    **dict.fromkeys(("show", "s", "показать"), "show"),
}
_PICK = r"q?(\d{1,9})(?:\s*-\s*q?(\d{1,9}))?"
_PICKS = re.compile(rf"(?:{_PICK}[\s,]*+)++", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    action: Literal["answer", "edit", "show", "tell"]
    text: str = ""
    questions: Batch = field(default_factory=list)
    args: dict[str, Any] | None = None
    always: bool = False
    reason: str | None = None


def choices(batch: Batch) -> str:
    first = batch[0]
    if first["kind"] != "approval":
        return "your answer" if first["kind"] == "input" else "done · retry · cancel"
    if len(batch) == 1:
        return "yes · no · no: REASON · edit" + " · always" * is_routine(first)
    one, other = (question["id"].removeprefix("q") for question in batch[:2])
    return f"yes (to all) · yes {one} {other} · no · no {one}: REASON · show {one} · always"


def read_reply(line: str, batch: Batch) -> Reply:
    """Raises if the line means nothing here. A yes with words after it approves nothing."""
    word, _, rest = line.partition(" ")
    kind = batch[0]["kind"]
    if word == "/tell" and rest.strip():
        return Reply("tell", rest.strip())
    if kind == "approval":
        return _verdict(line, batch)
    if word != "/tell" and (kind == "input" or line.casefold() in MEANINGS[kind]):
        return Reply("answer", line, batch)
    raise _none_of_these(line)


def _verdict(line: str, batch: Batch) -> Reply:
    word = re.split(r"[\s,:]", line, maxsplit=1)[0]
    rest = line.removeprefix(word).lstrip(" ,")
    if word.isdecimal() and (rest or batch[1:]):  # here 1 may mean a row, and not yes
        raise _none_of_these(line)
    picks, _, reason = rest.partition(":")
    if re.match(_PICK, picks, re.IGNORECASE):
        picked = _picked(picks, batch)
    else:
        picked, reason = batch, rest.removeprefix(":")
    meaning, reason = WORDS.get(word.casefold()), reason.strip()
    if meaning == "no":
        return Reply("answer", "no", picked, reason=reason or None)
    if reason:
        raise _none_of_these(line)
    if meaning == "yes":
        return Reply("answer", "yes", picked)
    if meaning == "always" and not rest and is_routine(batch[0]):
        return Reply("answer", "yes", batch, always=True)
    if meaning in ("edit", "show"):
        if picked[1:]:
            raise ValidationError(f"Name one call, as in: {meaning} {picked[0]['id']}")
        return Reply("edit" if meaning == "edit" else "show", questions=picked)
    raise _none_of_these(line)


def _picked(picks: str, batch: Batch) -> Batch:
    """By the numbers in their ids, which stay the same while the table shrinks."""
    if not _PICKS.fullmatch(picks):
        raise ValidationError("Pick calls as in 2 5 7-9, and put a colon before a reason.")
    by_number = {int(question["id"].removeprefix("q")): question for question in batch}
    wanted = [(int(low), int(high or low)) for low, high in re.findall(_PICK, picks.lower())]
    for number in {end for ends in wanted for end in ends} - by_number.keys():
        raise ValidationError(f"q{number} is not shown here.")
    return [
        question
        for number, question in by_number.items()
        if any(min(ends) <= number <= max(ends) for ends in wanted)
    ]


def _none_of_these(line: str) -> ValidationError:
    return ValidationError(f"{line!r} is none of these. To change the plan: /tell TEXT")
