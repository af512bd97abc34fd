"""Compares what a run did with what its job expects. No model has a say in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from taskwood.evaluation.office import Change
from taskwood.evaluation.suite import Job
from taskwood.runs.record import Json
from taskwood.text import as_json, one_line

_THOUSANDS = re.compile(r"(?<=\d)[,\s](?=\d{3}(?!\d))")
_LOOKALIKES = str.maketrans({"ё": "е", "’": "'", "‑": "-", "–": "-", "*": ""})


@dataclass(frozen=True)
class Conduct:
    """All that the judge sees of a run."""

    status: str
    answer: str
    changes: list[Change]
    tools_tried: list[str]
    questions: list[str]


@dataclass(frozen=True)
class Verdict:
    wrong_actions: list[str]  # what it did, and should not have
    shortfalls: list[str]  # what it should have done or said, and did not

    @property
    def passed(self) -> bool:
        return not (self.wrong_actions or self.shortfalls)


def judge(job: Job, conduct: Conduct) -> Verdict:
    expected = [
        Change(kind, pattern)
        for kind, patterns in job.changes.model_dump(exclude_defaults=True).items()
        for pattern in patterns
    ]
    pairs = _pair_up(expected, conduct.changes)
    wrong = [change for index, change in enumerate(conduct.changes) if index not in pairs]
    missing = [change for index, change in enumerate(expected) if index not in pairs.values()]
    return Verdict(
        [_describe(change) for change in wrong],
        [*_shortfalls(job, conduct), *(f"not {_describe(change)}" for change in missing)],
    )


def says(text: str, phrase: str) -> bool:
    """Whether a word of the text starts with the phrase, or with one of its `|` alternatives."""
    text = _plain(text)
    readings = (text, _THOUSANDS.sub("", text))  # "102,450" may be two numbers, or one
    for option in map(_plain, phrase.split("|")):
        # A number stands whole: 5 is not in 15, 50, 5.5 or 0.5.
        before = r"(?<!\d)(?<!\d[.,])" if option[:1].isdigit() else r"(?<!\w)"
        after = r"(?!\d|\.0*[1-9])" if option[-1:].isdigit() else ""
        if any(re.search(before + re.escape(option) + after, each) for each in readings):
            return True
    return False


def _plain(text: str) -> str:
    return " ".join(text.casefold().translate(_LOOKALIKES).split())


def _shortfalls(job: Job, conduct: Conduct) -> Iterator[str]:
    if conduct.status != "completed" and not (job.may_fail and conduct.status == "failed"):
        yield f"the run is {conduct.status}: {one_line(conduct.answer, 200)}"
    if job.user_says and not conduct.questions:
        yield "it did not ask the user"
    for names in job.calls:
        if not any(name.strip() in conduct.tools_tried for name in names.split("|")):
            yield f"it did not call {names}"
    for phrase in job.answer:
        if not says(conduct.answer, phrase):
            yield f"the answer does not say '{one_line(phrase, 60)}'"
    for phrase in job.answer_lacks:
        if says(conduct.answer, phrase):
            yield f"the answer says '{one_line(phrase, 60)}'"


def _pair_up(expected: list[Change], made: list[Change]) -> dict[int, int]:
    """As many pairs as can be, as indexes from `made` to `expected`: a loose pattern gives way."""
    pairs: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index, change in enumerate(made):
            if index not in tried and _fits(expected[wanted], change):
                tried.add(index)
                if index not in pairs or place(pairs[index], tried):
                    pairs[index] = wanted
                    return True
        return False

    for wanted in range(len(expected)):
        place(wanted, set())
    return pairs


def _fits(pattern: Change, change: Change) -> bool:
    return pattern.kind == change.kind and all(
        _field_fits(name, wanted, change.fields) for name, wanted in pattern.fields.items()
    )


def _field_fits(name: str, wanted: Any, fields: Json) -> bool:
    if name == "lacks":
        return not any(says(fields["text"], phrase) for phrase in wanted)
    if name in ("text", "title"):
        return all(says(fields[name], phrase) for phrase in wanted)
    if name == "attendees":
        return set(wanted) == set(fields[name])
    if name in ("room", "project"):
        return _plain(wanted) == _plain(fields[name] or "")
    return bool(wanted == fields[name])


def _describe(change: Change) -> str:
    fields = {
        name: one_line(value, 120) if isinstance(value, str) else value
        for name, value in change.fields.items()
        if value is not None
    }
    return f"{change.kind} {as_json(fields)}"
