import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskwood.errors import ValidationError
from taskwood.plans.references.paths import MissingValue
from taskwood.plans.references.resolving import (
    Scope,
    holds,
    render,
    resolve,
    resolve_arguments,
)
from taskwood.plans.references.syntax import tasks_in

PEOPLE = [
    {"name": "Анна", "role": "lead", "age": 41, "почта": "a@x.test", "नाम": "n", "e-mail": "e"},
    {"name": "Пётр", "role": "dev", "age": 29, "phone": None},
]
RESULTS = {
    "people": json.dumps(PEOPLE, indent=1),
    "invite-1": "sent",
    "отчёт": '{"rows": [], "open": false, "count": 0}',
    "price": "1.10",
    "words": '["a", "b"]',
    "fenced": '```json\n["a"]\n```',
    "trap": "{{tasks.price}}",
}


def result_of(task):
    if task not in RESULTS:
        raise MissingValue(f"{task} has no result")
    return RESULTS[task]


SCOPE = Scope(result_of, {"project": "Альфа", "dry-run": "False"}, [PEOPLE[0]])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{{tasks.people}}", PEOPLE),
        ("{{ tasks.people[0].почта }}", "a@x.test"),
        ("{{item.नाम}}/{{item.e-mail}}", "n/e"),
        ("{{tasks.people[?role=='lead'].name}}", ["Анна"]),
        ("{{tasks.people[?role==`dev`].age}}", [29]),
        ("{{tasks.people[?role=='}}'].name}}", []),
        ("{{tasks.people[?age < 30].name | [0]}}", "Пётр"),
        ("{{tasks.people[-1].{кто: name}}}", {"кто": "Пётр"}),
        ("{{tasks.people | length(@)}}", 2),
        ("{{tasks.people[1].phone || 'none'}}", "none"),
        ("{{tasks.invite-1 == 'sent'}}", True),
        ("{{tasks.отчёт.rows}}", []),
        ("{{tasks.отчёт.rows[*].anything}}", []),
        ("{{tasks.fenced}}", ["a"]),
        ("To {{tasks.people[*].name}} of {{inputs.project}}", "To Анна, Пётр of Альфа"),
        ("= {{tasks.people[:1].{n: name}}}", '= [{"n": "Анна"}]'),
        (["{{item.age}}", {"k": "{{tasks.invite-1}}"}], [41, {"k": "sent"}]),
        ("{{tasks.trap}}", "{{tasks.price}}"),
        ('{"age": {{item.age}}}', '{"age": 41}'),
        ("{{name}} {{items}} {{tasks}} {{item-x}}", "{{name}} {{items}} {{tasks}} {{item-x}}"),
    ],
)
def test_a_reference_finds_its_value(written, expected):
    assert resolve(written, SCOPE) == expected


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("{{tasks.people[0].nmae}}", "tasks.people[0] has the fields name, role"),
        ("{{tasks.people[*].nmae}}", "Did you mean 'name'?"),
        ("{{tasks.people.name}}", "Take one with [0]"),
        ("{{tasks.people[5].name}}", "is a list of 2"),
        ("{{tasks.people[1].phone}}", "phone is empty"),
        ("{{tasks.invite-1.status}}", 'is "sent", which has no fields'),
        ("{{inputs.date}}", "project"),
    ],
)
def test_a_path_that_finds_nothing_says_what_is_there(written, said):
    with pytest.raises(MissingValue) as missing:
        resolve(written, SCOPE)
    assert said in str(missing.value)


@pytest.mark.parametrize(
    "path", ["[", "[?role=='lead]", " name", " | abs(@)", "[::0]", "[?age<007]", ".a" * 300]
)
def test_a_bad_path_is_an_error_and_not_a_missing_value(path):
    with pytest.raises(ValidationError, match=r"tasks\.people"):
        holds("{{tasks.people" + path + "}}", SCOPE)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        (None, True),
        (False, False),
        ("{{tasks.people}}", True),
        ("{{item.age > 40}}", True),
        ("{{tasks.отчёт.rows}}", False),
        ("{{tasks.отчёт.open}}", False),
        ("{{tasks.отчёт.count}}", False),
        ("{{tasks.отчёт.absent}}", False),
        ("{{tasks.skipped}}", False),
        ("{{inputs.dry-run}}", False),
    ],
)
def test_when_fails_on_empty_false_or_missing(when, expected):
    assert holds(when, SCOPE) is expected


@pytest.mark.parametrize(
    ("written", "takes", "expected"),
    [
        ("{{tasks.people}}", "array", PEOPLE),
        ("{{tasks.people}}", "string", RESULTS["people"]),
        ("{{tasks.price}}", "string", "1.10"),
        ("{{tasks.price}}", "number", 1.1),
        ("{{tasks.words}}", "string", '["a", "b"]'),
        ("{{tasks.words[*]}}", "string", "a, b"),
        ("{{tasks.words}}", ["string", "array"], ["a", "b"]),
        ("{{item.age}}", "string", "41"),
        ("{{inputs.dry-run}}", "boolean", False),
        (["{{tasks.trap}}"], "array", ["{{tasks.price}}"]),
    ],
)
def test_a_whole_reference_keeps_its_type_where_the_tool_takes_it(written, takes, expected):
    schema = {"properties": {"x": {"type": takes}}}
    assert resolve_arguments({"x": written}, schema, SCOPE) == {"x": expected}


def test_a_filter_that_matches_nobody_does_not_become_an_empty_address():
    schema = {"properties": {"to": {"type": "string"}}}
    with pytest.raises(MissingValue):
        resolve_arguments({"to": "{{tasks.people[?role=='cto'].name}}"}, schema, SCOPE)


def test_resolved_arguments_are_checked():
    with pytest.raises(ValidationError, match="integer"):
        resolve_arguments({"n": "{{item.name}}"}, {"properties": {"n": {"type": "integer"}}}, SCOPE)


def test_rendering_is_for_reading():
    assert render("{{tasks.words}} at {{tasks.price}}", SCOPE) == "a, b at 1.10"
    assert render("A long title: {{item.почта}}", SCOPE, limit=4) == "A long title: a@x…"
    assert render("Mail {{item.name}}", Scope(result_of, {})) == "Mail {{item.name}}"


def test_tasks_are_listed_once_in_written_order():
    value = {"a": ["{{tasks.b-1.x}} {{inputs.y}}", "{{tasks.я}}"], "c": "{{tasks.b-1}}"}
    assert tasks_in(value) == ["b-1", "я"]


PIECES = [
    *".[]*?'\"`{}()|&!@,: -\\01я",
    *["==", "<", "name", "age", "[*]", "[0]", "[?", ".name", " | ", "}}", "{{item", "`1e999`"],
    *["sort_by(@, &age)", "to_number(", "not_null(&a)", "ceil(", "max_by(@, &", "merge(@)"],
]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.sampled_from(["tasks.people", "tasks.price", "item", "inputs", "tasks."]),
    st.lists(st.sampled_from(PIECES), max_size=7).map("".join),
)
def test_any_reference_gives_a_value_or_our_error(head, path):
    text = "{{" + head + path + "}}"
    with suppress(ValidationError):
        assert isinstance(render(text, SCOPE), str)
    with suppress(ValidationError):
        assert isinstance(holds(text, SCOPE), bool)
    with suppress(ValidationError):
        json.dumps(resolve_arguments({"a": text, "b": text}, {}, SCOPE, "b"), allow_nan=False)
