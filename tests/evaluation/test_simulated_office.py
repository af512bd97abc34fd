import asyncio
import datetime

import pytest

from taskwood.evaluation.office import Office
from taskwood.evaluation.reading import read_suite
from taskwood.tools.base import ToolResult

STATE = read_suite("office").office.on(datetime.date(2030, 1, 1))
TOMORROW = "2030-01-02"


def call(office, name, **arguments):
    [tool] = [tool for tool in office.tools() if tool.__name__ == name]
    return asyncio.run(tool(**arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("create_event", {"title": "A", "date": "tomorrow", "time": "9:00"}, "YYYY-MM-DD"),
        ("create_event", {"title": "A", "date": TOMORROW, "time": "9", "minutes": 0}, "HH:MM"),
        ("create_event", {"title": "A", "date": TOMORROW, "time": "9:00", "minutes": 0}, "minutes"),
        ("create_event", {"title": " ", "date": TOMORROW, "time": "9:00"}, "title"),
        ("create_event", {"title": "A", "date": TOMORROW, "time": "9:00", "room": "Oak"}, "Birch"),
        ("move_event", {"event_id": "e6", "date": TOMORROW, "time": "11:00"}, "Birch is taken"),
        ("cancel_event", {"event_id": "e3"}, "the user has no event"),
        ("send_mail", {"to": ["Anna"], "subject": "A", "body": "B"}, "no mail address"),
        ("send_mail", {"to": ["a@b.test", "a@b.invalid"], "subject": "", "body": ""}, "not exist"),
        ("add_member", {"project": "Atlas", "email": "a@b.test"}, "not among the staff"),
        ("remove_member", {"project": "Comet", "email": "anna@example.test"}, "is not in Comet"),
    ],
)
def test_what_is_impossible_is_refused_and_changes_nothing(name, arguments, cause):
    office = Office(STATE)
    result = call(office, name, **arguments)
    assert isinstance(result, ToolResult) and result.is_error and cause in result.text
    assert not office.changes


def test_a_booking_takes_its_slot_in_its_own_office_only():
    office, asked = Office(STATE), {"emails": [], "date": TOMORROW}
    call(office, "create_event", title="A", date=TOMORROW, time="16:00")
    assert call(office, "free_slots", **asked)[-2:] == ["15:00", "17:00"]
    assert "16:00" in call(Office(STATE), "free_slots", **asked)


def test_an_event_may_move_into_its_own_time():
    moved = call(Office(STATE), "move_event", event_id="e2", date=TOMORROW, time="11:30")
    assert (moved["id"], moved["time"], moved["room"]) == ("e2", "11:30", "Cedar")
