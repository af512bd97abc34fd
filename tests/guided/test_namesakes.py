"""A name that fits several people is put to the user. The model is scripted."""

import pytest

from support.guided import call
from taskwood import read_only

STAFF = [
    {"id": "p1", "name": "Иван Орлов", "email": "orlov@shop.test", "role": "юрист"},
    {"id": "p2", "name": "Иван Седов", "email": "sedov@shop.test", "role": "юрист"},
    {"id": "p3", "name": "Lea Roth", "email": "roth@shop.test", "role": "buyer"},
    {"id": "p4", "name": "Lea Marsh", "email": "marsh@shop.test", "role": "driver"},
]


@pytest.fixture(autouse=True)
def staff(desk):
    @read_only
    def list_staff() -> list[dict]:
        """List the staff."""
        return STAFF

    desk.more_tools = [list_staff]


def greet(desk, request, *names):
    sends = [call("send", to=f"{name}@shop.test", text="hi") for name in names]
    desk.model.script["executor"] = [call("list_staff"), *sends, call("finish", result="Ok.")]
    return desk.agent.run(request, yes=True)


def test_the_user_is_asked_which_one_and_only_once(desk):
    run = greet(desk, "Greet Lea", "roth", "marsh")
    assert desk.sent == [] and run.questions[0].text == (
        "Which one do you mean?\n"
        "- Lea Roth, roth@shop.test, buyer\n"
        "- Lea Marsh, marsh@shop.test, driver"
    )
    assert desk.agent.answer(run.id, "The second").status == "completed"
    assert [each["to"] for each in desk.sent] == ["marsh@shop.test"]


def test_a_russian_name_is_matched_in_any_case(desk):
    run = greet(desk, "Напиши Ивану", "orlov")
    assert desk.sent == [] and "Иван Седов" in run.questions[0].text


@pytest.mark.parametrize(
    ("asked", "name"),
    [
        ("Greet Lea Roth", "roth"),
        ("Greet Lea the buyer", "roth"),
        ("Greet Lea at roth@shop.test", "roth"),
        ("Напиши Ивану Седову", "sedov"),
        ("Напиши каждому юристу", "orlov"),
    ],
)
def test_nothing_is_asked_if_the_request_says_who(desk, asked, name):
    assert greet(desk, asked, name).status == "completed" and len(desk.sent) == 1
