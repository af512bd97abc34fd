"""Scenarios A to H with Python tools. The model is scripted: these test the machinery."""

import pytest

from support.rig import ask, done, plan, step, task
from support.stand_in import Http, use
from taskwood import Agent, read_only

ANNA, PETR = "anna@example.test", "petr@example.test"
FRIDAY = "2030-03-15T14:00"
SOURCE = "https://news.example/release"


class Office:
    """Tools that remember what was done with them."""

    def __init__(self):
        self.events, self.mails, self.calendar_is_up = [], [], True

    def tools(self):
        @read_only
        def members(project: str) -> list[dict]:
            """List the members of a project."""
            return {"Альфа": [{"email": ANNA}, {"email": PETR}], "Восток": []}[project]

        @read_only
        def free_slot(people: list[str]) -> str:
            """Find an hour at which all are free."""
            return FRIDAY

        @read_only
        def free_room(start: str) -> str:
            """Find a room that is free."""
            return {FRIDAY: "Birch"}[start]

        @read_only
        def read_mail(sender: str) -> str:
            """Read the newest mail from a sender."""
            return f"Please book the budget review for {FRIDAY}."

        def book(title: str, start: str, room: str = "") -> str:
            """Create a calendar event."""
            if not self.calendar_is_up:
                raise ConnectionRefusedError("the calendar does not answer")
            self.events.append((title, start, room))
            return "event 1"

        def send(to: str, text: str) -> str:
            """Send a mail."""
            self.mails.append((to, text))
            return f"sent to {to}"

        return [members, free_slot, free_room, read_mail, book, send]


@pytest.fixture
def office():
    return Office()


@pytest.fixture
def agent(office, stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{stand_in.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-scripted-key")
    monkeypatch.setenv("TASKWOOD_RESEARCH_BASE_URL", stand_in.url)
    monkeypatch.setenv("PERPLEXITY_API_KEY", "pplx-scripted-key")
    with Agent(tools=office.tools(), model="stand-in", embeddings="none") as agent:
        yield agent


def found(text, *urls):
    """A reply of the research service."""
    sources = [{"id": number, "url": url, "title": "A page"} for number, url in enumerate(urls, 1)]
    output = [
        {"type": "search_results", "results": sources},
        {"type": "message", "content": [{"type": "output_text", "text": text}]},
    ]
    return Http(200, {"status": "completed", "output": output})


def only_question(run):
    (question,) = run.questions
    assert run.status == "waiting"
    return question


def test_a_meeting_with_no_date_is_asked_about_then_booked(agent, office, stand_in):
    stand_in.script = {
        "planner": plan(task("book", "Book a meeting with Anna")),
        "executor": [ask("When?"), use("book", title="Anna", start=FRIDAY), done("Booked.")],
    }
    run = agent.run("Book a meeting with Anna")
    assert (only_question(run).text, run.tasks[0].status) == ("When?", "needUserInput")

    run = agent.answer(run.id, "15 March at two")
    assert "15 March at two" in stand_in.seen("executor")[-1].text
    assert only_question(run).args == {"title": "Anna", "start": FRIDAY}
    assert office.events == []

    run = agent.answer(run.id, "yes")
    assert (run.status, run.final_answer) == ("completed", "Booked.")
    assert office.events == [("Anna", FRIDAY, "")]


def test_b_research_is_answered_with_its_sources(agent, stand_in):
    stand_in.script = {
        "planner": plan(step("news", "research", query="Next.js 15"))
        | {"answer": "{{tasks.news}}"},
        "research": found("It supports React 19.", SOURCE),
    }
    run = agent.run("What is new in Next.js 15?")
    assert run.status == "completed"
    assert "It supports React 19." in run.final_answer and SOURCE in run.final_answer
    assert [call.role for call in stand_in.calls] == ["planner", "research"]


def test_c_research_that_finds_nothing_fails_whatever_the_model_claims(agent, stand_in):
    stand_in.script = {
        "planner": plan(task("find", "Research company Z")),
        "research": found(""),
        "executor": [use("research", query="company Z"), done("It makes rockets.")],
        "reflection": "There is nothing else to try.",
        "replanner": {"items": []},
    }
    run = agent.run("What does company Z make?")
    (leaf,) = run.tasks
    assert (run.status, leaf.status, leaf.research_query) == (
        "failed",
        "researchFailed",
        "company Z",
    )
    assert "rockets" not in run.final_answer


def test_d_a_calendar_that_is_down_is_named_with_what_was_tried(agent, office, stand_in):
    office.calendar_is_up = False
    stand_in.script = {
        "planner": plan(task("book", "Book a meeting with Anna")),
        "executor": [use("book", title="Anna", start=FRIDAY), done("Booked.")],
        "reflection": "The calendar is down.",
        "replanner": {"items": []},
    }
    run = agent.run("Book a meeting with Anna on Friday", yes=True)
    (leaf,) = run.tasks
    assert (run.status, leaf.status, leaf.metadata["toolUsed"]) == ("failed", "toolError", "book")
    (tried,) = leaf.metadata["attemptedActions"]
    assert FRIDAY in tried
    assert "the calendar does not answer" in run.final_answer and "Booked" not in run.final_answer


def test_e_research_is_done_once_across_the_question_for_an_address(agent, office, stand_in):
    stand_in.script = {
        "planner": plan(task("job", "Research company X and mail the summary")),
        "research": found("Founded in 2015.", SOURCE),
        "executor": [
            use("research", query="company X"),
            ask("To which address?"),
            use("send", to=ANNA, text="Founded in 2015."),
            done("Sent."),
        ],
    }
    run = agent.run("Research company X and mail the summary", yes=True)
    assert (only_question(run).text, office.mails) == ("To which address?", [])

    assert agent.answer(run.id, ANNA).status == "completed"
    before_sending = stand_in.seen("executor")[2].text
    assert all(part in before_sending for part in ("Founded in 2015.", SOURCE, ANNA))
    assert len(stand_in.seen("research")) == 1
    assert office.mails == [(ANNA, "Founded in 2015.")]


def test_f_with_nobody_to_invite_sending_is_skipped_and_the_answer_says_why(
    agent, office, stand_in
):
    invite = step("invite", "send", to="{{item.email}}", text="Welcome")
    stand_in.script = {
        "planner": plan(
            step("people", "members", project="Восток"), invite | {"for_each": "{{tasks.people}}"}
        )
        | {"answer": "Everyone is invited."},
        "aggregator": "Восток has no members, so nobody was invited.",
    }
    run = agent.run("Invite the members of project Восток")
    assert (run.status, run.tasks[1].skipped, office.mails) == ("completed", True, [])
    assert "is empty" in stand_in.seen("aggregator")[0].text
    assert run.final_answer == "Восток has no members, so nobody was invited."


def test_g_what_a_mail_asks_for_is_booked(agent, office, stand_in):
    stand_in.script = {
        "planner": plan(
            step("mail", "read_mail", sender="Anna"), task("book", "Book what she asks", ["mail"])
        ),
        "executor": [use("book", title="Budget review", start=FRIDAY), done("Booked.")],
        "aggregator": "The budget review is booked.",
    }
    run = agent.run("Read Anna's mail and book what she asks for")
    assert f"the budget review for {FRIDAY}" in stand_in.seen("executor")[0].text
    assert (only_question(run).tool, office.events) == ("book", [])

    assert agent.answer(run.id, "yes").status == "completed"
    assert office.events == [("Budget review", FRIDAY, "")]
    assert [call.tool_name for call in agent.status().tool_calls] == ["read_mail", "book"]


def test_h_a_meeting_takes_five_subtasks_and_one_summary(agent, office, stand_in):
    where = {"start": "{{tasks.slot}}", "room": "{{tasks.room}}"}
    invite = step("invite", "send", ["event"], to="{{item.email}}", text="In {{tasks.room}}")
    stand_in.script = {
        "planner": plan(
            step("people", "members", project="Альфа"),
            step("slot", "free_slot", people="{{tasks.people[*].email}}"),
            step("room", "free_room", start="{{tasks.slot}}"),
            step("event", "book", title="Альфа", **where),
            invite | {"for_each": "{{tasks.people}}"},
        ),
        "aggregator": "Booked in Birch; two people are invited.",
    }
    run = agent.run("Organise the Альфа meeting", yes=True)
    assert (run.status, run.final_answer) == (
        "completed",
        "Booked in Birch; two people are invited.",
    )
    subtasks = [each.id for each in run.tasks if each.parent == "root"]
    assert subtasks == ["people", "slot", "room", "event", "invite"]
    assert office.events == [("Альфа", FRIDAY, "Birch")]
    assert sorted(office.mails) == [(ANNA, "In Birch"), (PETR, "In Birch")]
    assert [call.role for call in stand_in.calls] == ["planner", "aggregator"]
