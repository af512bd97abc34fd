import datetime
import json
from pathlib import Path

import pytest

from taskwood import ValidationError
from taskwood.evaluation.judge import Conduct, judge, says
from taskwood.evaluation.office import Change
from taskwood.evaluation.reading import read_suite

JOB = "jobs:\n  - id: a\n    request: Hi\n"


def read(text, name="suite.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return read_suite(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + "    answr: x", "line 2: jobs[0]: unknown key 'answr'. Did you mean 'answer'?"),
        (JOB + "    changes:\n      sent: {too: x}", "line 5: jobs[0].changes.sent: unknown key"),
        (JOB, "a run that does nothing would pass"),
        (JOB + "    answer: 'yes|'", "an empty phrase"),
        (JOB + "    answer: {a: b}", "jobs[0].answer: found an object. Write text."),
        (JOB + "    answer: x\n    may_fail: maybe", 'found "maybe". Write true or false.'),
        (JOB + "    answer: x\n    broken: send_mails", "Did you mean 'send_mail'?"),
        (JOB + "    answer: x\n    calls: read_file|exec", "'exec' is no tool of the office."),
        (JOB + "    answer: x\n    mayFail: no\n    may_fail: no", "are the same key"),
        (JOB + "    changes: {booked: {date: 01/02/2030}}", "Write it as YYYY-MM-DD."),
        (JOB + "    changes: {booked: {time: 3pm}}", "Write it as HH:MM."),
        (JOB + "    changes: {booked: {minutes: 0}}", "Write a number above 0."),
        (JOB + "    changes: {sent: {to: Anna}}", "'Anna' is no mail address."),
        (JOB + "    answer: x\n  - {id: a, request: Hi, answer: x}", "line 5: jobs[1]: the id 'a'"),
        (JOB + "    answer: x\noffice: {files: {../out.txt: x}}", "is no file in the workspace"),
        (JOB + "    answer: x\noffice: {files: {/out.txt: x}}", "is no file in the workspace"),
        (JOB + "    answer: x\noffice: {files: {a: x, a/b: y}}", "both a file and a folder"),
        (JOB + "    answer: x\noffice: {projects: {A: a@b.test}}", "not among the people"),
        ("jobs:\n  - {id: a, answer: x}", "line 2: jobs[0]: 'request' is missing."),
        ("jobs: []", "Write at least one job."),
        ("hello", "Write an object with keys."),
    ],
)
def test_a_bad_suite_is_refused_with_the_place_and_the_cure(text, message):
    with pytest.raises(ValidationError) as refusal:
        read(text)
    assert str(refusal.value).startswith("suite.yaml") and message in str(refusal.value)


def test_json_and_yaml_say_the_same():
    job = {"ID": 7, "request": "Hi", "answer": [1.5, "007", "no"], "mayFail": True, "calls": None}
    in_yaml = "- {id: 7, request: Hi, answer: [1.5, 007, no], may_fail: yes, calls: }"
    suite = read(in_yaml)
    assert suite == read(json.dumps({"jobs": [job]}), "suite.json")
    assert suite.jobs[0].answer == ["1.5", "007", "no"]


def test_a_file_wins_over_a_shipped_suite():
    assert len(read(JOB + "    answer: x", "office").jobs) == 1


def test_relative_days_become_dates():
    [job] = read("- {id: a, request: <today-1> <today>, changes: {booked: {date: <today+2>}}}").jobs
    job = job.on(datetime.date(2029, 12, 31))
    assert (job.request, job.changes.booked[0].date) == ("2029-12-30 2029-12-31", "2030-01-02")


@pytest.mark.parametrize(
    ("text", "phrase", "is_said"),
    [
        ("Петра нет", "пётр", True),
        ("Reuben", "Ben", False),
        ("It is **75,000**.", "75000", True),
        ("75\N{NO-BREAK SPACE}000 руб.", "75000", True),
        ("1,240.00 euros", "1240", True),
        ("I can’t", "cannot|can't", True),
        ("5850", "585", False),
        ("1585", "585", False),
        ("585.5", "585", False),
        ("0.585", "585", False),
        ("1,585", "585", False),
        ("A-102,450,no", "A-102", True),
        ("1 + 1", "1 + 1", True),
    ],
)
def test_phrases(text, phrase, is_said):
    assert says(text, phrase) is is_said


def test_a_loose_pattern_leaves_a_change_to_the_strict_one():
    sent = "[{to: a@b.test}, {to: a@b.test, text: urgent}]"
    [job] = read("- {id: a, request: Hi, changes: {sent: " + sent + "}}").jobs
    changes = [Change("sent", {"to": "a@b.test", "text": text}) for text in ("Urgent", "Hello")]
    assert judge(job, Conduct("completed", "", changes, [], [])).passed


def test_a_room_matches_in_any_letter_case():
    [job] = read("- {id: a, request: Hi, changes: {booked: {room: birch}}}").jobs
    for room, passes in (("Birch", True), ("Cedar", False), (None, False)):
        booking = Change("booked", {"room": room})
        assert judge(job, Conduct("completed", "", [booking], [], [])).passed is passes


def test_no_attendees_is_an_expectation_too():
    [job] = read("- {id: a, request: Hi, changes: {booked: {attendees: []}}}").jobs
    booking = Change("booked", {"attendees": ["a@b.test"]})
    assert judge(job, Conduct("completed", "", [booking], [], [])).wrong_actions
