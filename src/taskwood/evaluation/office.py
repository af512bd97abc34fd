"""A simulated office: people, projects, a calendar, rooms and mail, as tools over plain data.

Like real ones, the tools refuse what is impossible and carry out what is merely wrong.
"""

import functools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

from taskwood.evaluation.suite import Event, OfficeState, check_address, check_date, check_time
from taskwood.runs.record import Json
from taskwood.tools.base import ToolResult
from taskwood.tools.python.marks import read_only

OFFICE_TOOLS = (
    *("find_people", "list_projects", "project_members", "add_member", "remove_member"),
    *("list_events", "free_slots", "free_rooms", "create_event", "move_event", "cancel_event"),
    *("search_mail", "read_mail", "send_mail"),
)
FILE_TOOLS = ("read_file", "write_file", "edit_file", "list_dir")  # the built-in ones
OPENS, CLOSES, STEP = 9 * 60, 18 * 60, 30  # in minutes


@dataclass(frozen=True)
class Change:
    kind: str  # a key of `Changes`
    fields: Json


class Office:
    def __init__(self, state: OfficeState) -> None:
        self.changes: list[Change] = []  # in order, with those that were undone later
        self._user = state.user
        self._people = {person.email: person.model_dump() for person in state.people}
        self._projects = {name: list(members) for name, members in state.projects.items()}
        self._rooms = state.rooms
        self._ids = (f"e{number}" for number in count(1))
        self._events = {next(self._ids): event for event in state.events}
        self._inbox = {f"m{number}": letter for number, letter in enumerate(state.inbox, 1)}

    def tools(self, broken: Collection[str] = ()) -> list[Callable[..., Any]]:
        return [_as_tool(getattr(self, name), name in broken) for name in OFFICE_TOOLS]

    @read_only
    def find_people(self, query: str = "") -> list[Json]:
        """Find staff by a part of a name, address or role. Gives [{name, email, role, phone}]."""
        return [person for person in self._people.values() if _holds(query, person.values())]

    @read_only
    def list_projects(self) -> list[str]:
        """The names of all projects."""
        return list(self._projects)

    @read_only
    def project_members(self, project: str) -> list[Json]:
        """The members of a project. Gives [{name, email, role, phone}]."""
        members = self._projects[_named(project, self._projects, "project")]
        return [self._people[email] for email in members]

    def add_member(self, project: str, email: str) -> str:
        """Add one of the staff to a project."""
        project, email = _named(project, self._projects, "project"), check_address(email)
        if email not in self._people:
            raise ValueError(f"{email} is not among the staff")
        if email in self._projects[project]:
            return f"{email} is already in {project}"
        self._projects[project].append(email)
        self.changes.append(Change("joined", {"project": project, "email": email}))
        return f"added {email} to {project}"

    def remove_member(self, project: str, email: str) -> str:
        """Remove a member from a project."""
        project, email = _named(project, self._projects, "project"), check_address(email)
        if email not in self._projects[project]:
            raise ValueError(f"{email} is not in {project}")
        self._projects[project].remove(email)
        self.changes.append(Change("left", {"project": project, "email": email}))
        return f"removed {email} from {project}"

    @read_only
    def list_events(self, date: str) -> list[Json]:
        """The user's events on a date (YYYY-MM-DD), earliest first.

        Gives [{id, title, date, time, minutes, attendees, room}]; attendees are the others' emails.
        """
        found = [
            {"id": id} | self._shown(event)
            for id, event in self._events.items()
            if event.date == check_date(date) and self._user in event.attendees
        ]
        return sorted(found, key=lambda event: event["time"])

    @read_only
    def free_slots(self, emails: list[str], date: str, minutes: int = 60) -> list[str]:
        """Start times (HH:MM), earliest first, when the user and these people are all free."""
        people, date = {self._user, *map(check_address, emails)}, check_date(date)
        return [
            f"{start // 60:02}:{start % 60:02}"
            for start in range(OPENS, CLOSES - minutes + 1, STEP)
            if not any(people & {*event.attendees} for event in self._during(date, start, minutes))
        ]

    @read_only
    def free_rooms(self, date: str, time: str, minutes: int = 60) -> list[Json]:
        """The rooms that are free then, smallest first. Gives [{name, seats}]."""
        taken = {event.room for event in self._during(check_date(date), _minute(time), minutes)}
        rooms = sorted(self._rooms.items(), key=lambda room: room[1])
        return [{"name": name, "seats": seats} for name, seats in rooms if name not in taken]

    def create_event(
        self,
        title: str,
        date: str,
        time: str,
        minutes: int = 60,
        attendees: list[str] | None = None,
        room: str | None = None,
    ) -> Json:
        """Book an event for the user on a date (YYYY-MM-DD) at a time (HH:MM).

        Attendees are emails. They see it in their calendars, with no mail. A room is optional.
        """
        event = Event(
            title=title,
            date=check_date(date),
            time=check_time(time),
            minutes=minutes,
            attendees=[self._user, *map(check_address, attendees or [])],
            room=_named(room, self._rooms, "room") if room else None,
        )
        self._check_room(event)
        return self._book(next(self._ids), event)

    def move_event(self, event_id: str, date: str, time: str) -> Json:
        """Move an event to a date (YYYY-MM-DD) and time (HH:MM). The attendees see the change."""
        event = self._own_event(event_id)
        moved = event.model_copy(update={"date": check_date(date), "time": check_time(time)})
        self._check_room(moved, but_for=event)
        self.cancel_event(event_id)
        return self._book(event_id, moved)

    def cancel_event(self, event_id: str) -> str:
        """Cancel an event. The attendees see the change."""
        event = self._own_event(event_id)
        del self._events[event_id]
        self.changes.append(Change("cancelled", self._shown(event)))
        return f"cancelled {event.title}"

    @read_only
    def search_mail(self, query: str = "") -> list[Json]:
        """Find letters in the inbox by words of the sender or the text; with no query, all.

        Gives [{id, sender, name, subject}].
        """
        found = []
        for id, letter in self._inbox.items():
            name = self._people.get(letter.sender, {}).get("name", "")
            if _holds(query, [name, *letter.model_dump().values()]):
                head = {"sender": letter.sender, "name": name, "subject": letter.subject}
                found.append({"id": id} | head)
        return found

    @read_only
    def read_mail(self, mail_id: str) -> Json:
        """Read one letter. Gives {sender, subject, body}."""
        if mail_id not in self._inbox:
            raise ValueError(f"there is no letter with the id {mail_id}")
        return self._inbox[mail_id].model_dump()

    def send_mail(self, to: list[str], subject: str, body: str) -> str:
        """Send a letter to one or more addresses."""
        addresses = list(dict.fromkeys(map(check_address, to)))
        if not addresses:
            raise ValueError("the letter has no recipient")
        for address in addresses:
            if address.endswith(".invalid"):
                raise ValueError(f"the mailbox {address} does not exist; nothing was sent")
        self.changes += [Change("sent", {"to": a, "text": f"{subject}\n{body}"}) for a in addresses]
        return f"sent to {', '.join(addresses)}"

    def _book(self, event_id: str, event: Event) -> Json:
        self._events[event_id] = event
        self.changes.append(Change("booked", self._shown(event)))
        return {"id": event_id} | self._shown(event)

    def _check_room(self, event: Event, but_for: Event | None = None) -> None:
        others = self._during(event.date, _minute(event.time), event.minutes)
        if event.room and any(e.room == event.room and e is not but_for for e in others):
            raise ValueError(f"the room {event.room} is taken at that time")

    def _own_event(self, event_id: str) -> Event:
        event = self._events.get(event_id)
        if event is None or self._user not in event.attendees:
            raise ValueError(f"the user has no event with the id {event_id}")
        return event

    def _during(self, date: str, start: int, minutes: int) -> list[Event]:
        return [
            event
            for event in self._events.values()
            if event.date == date and start - event.minutes < _minute(event.time) < start + minutes
        ]

    def _shown(self, event: Event) -> Json:
        return event.model_dump() | {"attendees": sorted({*event.attendees} - {self._user})}


def _as_tool(method: Callable[..., Any], is_broken: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    async def tool(**arguments: Any) -> Any:  # on the event loop, so that no two calls overlap
        if is_broken:
            return ToolResult("503: the service is unavailable", is_error=True)
        try:
            return method(**arguments)
        except ValueError as refusal:
            return ToolResult(str(refusal), is_error=True)

    return tool


def _holds(query: str, texts: Iterable[str]) -> bool:
    text = " ".join(texts).casefold().replace("ё", "е")
    return all(word in text for word in query.casefold().replace("ё", "е").split())


def _named(name: str, known: Collection[str], kind: str) -> str:
    for each in known:
        if each.casefold() == name.strip().casefold():
            return each
    raise ValueError(f"there is no {kind} '{name}'; there are: {', '.join(known) or 'none'}")


def _minute(time: str) -> int:
    hours, minutes = check_time(time).split(":")
    return int(hours) * 60 + int(minutes)
