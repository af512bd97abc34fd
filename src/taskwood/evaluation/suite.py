"""What a suite holds: an office, and jobs with what a right run of each leaves behind."""

import datetime
import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    model_validator,
)

from taskwood.errors import did_you_mean
from taskwood.formats.json_data import Spelling
from taskwood.text import clip

_LONGEST_PATH = 200  # bytes
_RELATIVE_DAY = re.compile(r"<today([+-][0-9]{1,4})?>")


def check_date(text: str) -> str:
    try:
        return datetime.date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise ValueError(f"'{clip(text)}' is no date. Write it as YYYY-MM-DD") from None


def check_time(text: str) -> str:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?", text.strip())):
        raise ValueError(f"'{clip(text)}' is no time of day. Write it as HH:MM")
    return f"{found[1]:0>2}:{found[2]}"


def check_address(text: str) -> str:
    if not re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+", text.strip()):
        raise ValueError(f"'{clip(text)}' is no mail address")
    return text.strip().lower()


def _check_day(text: str) -> str:
    return text if _RELATIVE_DAY.fullmatch(text) else check_date(text)


def _check_path(text: str) -> str:
    path = PurePosixPath(text)
    is_outside = path.is_absolute() or ".." in path.parts or re.search(r"[\\:\0]", text)
    if is_outside or not path.name or len(text.encode()) > _LONGEST_PATH:
        raise ValueError(f"'{clip(text)}' is no file in the workspace. Write it like notes/may.txt")
    return str(path)


def _check_phrase(text: str) -> str:
    if not all(map(str.strip, text.split("|"))):
        raise ValueError("an empty phrase would match anything. Remove it, or the stray '|'")
    return text


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Spelling) and value.value is None)


def folded(key: str) -> str:
    return re.sub(r"[-_ ]", "", key).lower()


MANY = BeforeValidator(_one_or_many)
Text = Annotated[str, Field(pattern=r"\S")]
Day = Annotated[str, AfterValidator(_check_day)]
Time = Annotated[str, AfterValidator(check_time)]
Address = Annotated[str, AfterValidator(check_address)]
Addresses = Annotated[list[Address], MANY]
FilePath = Annotated[str, AfterValidator(_check_path)]
Texts = Annotated[list[Text], MANY]
Phrases = Annotated[list[Annotated[str, AfterValidator(_check_phrase)]], MANY]


class Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _with_proper_keys(cls, raw: Any) -> Any:
        """As in a plan: snake_case or camelCase, in any letter case, and none unknown."""
        if not isinstance(raw, dict):
            return raw
        known = {folded(name): name for name in cls.model_fields}
        written: dict[str, str] = {}
        for key in raw:
            if (name := known.get(folded(key))) is None:
                hint = did_you_mean(key.lower(), cls.model_fields)
                hint = hint or f" The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown key '{clip(key)}'.{hint}")
            if written.setdefault(name, key) != key:
                raise ValueError(f"'{written[name]}' and '{key}' are the same key. Keep one")
        return {name: raw[key] for name, key in written.items() if not is_null(raw[key])}

    def on(self, today: datetime.date) -> Self:
        """A copy in which each `<today+N>` is a date."""

        def date(found: re.Match[str]) -> str:
            return (today + datetime.timedelta(days=int(found[1] or 0))).isoformat()

        return self.model_validate_json(_RELATIVE_DAY.sub(date, self.model_dump_json()))


class Person(Part):
    name: Text
    email: Address
    role: str = ""
    phone: str = ""


class Event(Part):
    title: Text
    date: Day
    time: Time
    minutes: PositiveInt = 60
    attendees: Addresses = []
    room: str | None = None


class Letter(Part):
    sender: Address
    subject: Text
    body: str = ""


class OfficeState(Part):
    user: Address = "me@example.test"
    people: list[Person] = []
    projects: dict[str, Addresses] = {}
    rooms: dict[str, PositiveInt] = {}  # with their seats
    events: list[Event] = []
    inbox: list[Letter] = []
    files: dict[FilePath, str] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        known = [person.email for person in self.people]
        for email in (email for members in self.projects.values() for email in members):
            if email not in known:
                raise ValueError(f"{email} is in a project, but not among the people. Add them")
        folders = {str(folder) for path in self.files for folder in PurePosixPath(path).parents}
        if both := folders & self.files.keys():
            raise ValueError(f"'{min(both)}' is both a file and a folder. Rename one")
        return self


class SentMail(Part):
    to: Address
    text: Phrases = []


class SomeEvent(Part):
    title: Phrases = []
    date: Day | None = None
    time: Time | None = None
    minutes: PositiveInt | None = None
    attendees: Addresses | None = None
    room: str | None = None


class Membership(Part):
    project: Text
    email: Address


class WrittenFile(Part):
    path: FilePath
    text: Phrases = []
    lacks: Phrases = []


class Changes(Part):
    """Every change that the run must make. Any other is a wrong action."""

    sent: Annotated[list[SentMail], MANY] = []
    booked: Annotated[list[SomeEvent], MANY] = []
    cancelled: Annotated[list[SomeEvent], MANY] = []
    joined: Annotated[list[Membership], MANY] = []
    left: Annotated[list[Membership], MANY] = []
    written: Annotated[list[WrittenFile], MANY] = []


class Job(Part):
    id: Text
    request: Text
    user_says: Texts = []  # in reply to questions, in turn; the last one repeats
    broken: Texts = []  # tools that fail whenever they are called
    changes: Changes = Changes()
    calls: Texts = []  # tools that must have been tried; `a|b` for either
    answer: Phrases = []
    answer_lacks: Phrases = []
    may_fail: bool = False

    @model_validator(mode="after")
    def _can_be_failed(self) -> Self:
        if not self.answer and self.changes == Changes():
            raise ValueError("a run that does nothing would pass. Give it 'changes' or an 'answer'")
        return self


class Suite(Part):
    office: OfficeState = OfficeState()
    jobs: Annotated[list[Job], Field(min_length=1)]
