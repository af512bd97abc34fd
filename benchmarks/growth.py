"""Whether ten times the work costs about ten times as much, in CPU and on disk.

    uv run python benchmarks/growth.py [--steps 200]

A first step gives a list of people, and a loop has a step for each. So at ten times the size there
are ten times the steps and a result ten times as large, and whatever handles the whole result at
each step grows a hundredfold.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from measuring import Row, agent_in, measured, report, scratch_home

from support.stand_in import StandIn, use
from taskwood import Agent, Run, read_only

MOST_GROWTH = 13
TURNS = 5
PAGE = 4_000  # characters that the executor reads in each turn
A_PART, THE_WHOLE = "From {{tasks.people[0].name}}", "{{tasks.people}}"
APPROVALS: dict[str, Callable[[Agent, Run], Run]] = {
    "all=True": lambda agent, run: agent.answer(run.id, "yes", all=True),
    "a list of ids": lambda agent, run: agent.answer(
        run.id, "yes", question_id=[question.id for question in run.questions]
    ),
    "execute(yes=True)": lambda agent, run: agent.execute(run.id, yes=True),
}

Figures = dict[str, float]


@read_only
def people(count: int) -> str:
    """List people."""
    return json.dumps(
        [
            {"name": f"Person {n}", "email": f"p{n}@example.test", "team": f"Team number {n % 7}"}
            for n in range(count)
        ]
    )


@read_only
def page(number: int) -> str:
    """Read a page."""
    return f"Page {number}. ".ljust(PAGE, "x")


def send(to: str, text: str) -> str:
    """Send a message."""
    return "sent"


def mailing(steps: int, text: str) -> list[dict[str, Any]]:
    message = {"to": "{{item.email}}", "text": text}
    return [
        {"id": "people", "tool": "people", "args": {"count": steps}},
        {"id": "each", "tool": "send", "args": message, "for_each": "{{tasks.people}}"},
    ]


def office(home: Path, **settings: Any) -> Agent:
    return agent_in(home, tools=[people, page, send], **settings)


def check_sent(run: Run, steps: int) -> None:
    assert run.status == "completed", run.error
    assert [action.state for action in run.actions] == ["done"] * steps


def megabytes(home: Path) -> float:
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6


def empty_store() -> float:
    with scratch_home() as home:
        with office(home) as agent:
            agent.plan(plan=mailing(1, A_PART))
        return megabytes(home)


def loop(steps: int) -> Figures:
    with scratch_home() as home, office(home) as agent, measured() as cost:
        check_sent(agent.run(plan=mailing(steps, A_PART), yes=True), steps)
    return {"CPU of a loop whose steps refer to one large result, s": cost.cpu}


def approvals(steps: int) -> Figures:
    with scratch_home() as waiting:
        with office(waiting) as agent, measured() as cost:
            run = agent.run(plan=mailing(steps, A_PART))
        assert len(run.questions) == steps
        figures = {"CPU of asking for each step's approval, s": cost.cpu}
        for way, approve in APPROVALS.items():
            with scratch_home() as home:
                shutil.copytree(waiting, home, dirs_exist_ok=True)
                with office(home) as agent, measured() as cost:
                    check_sent(approve(agent, run), steps)
            figures[f"CPU of approving them by {way}, and making the calls, s"] = cost.cpu
    return figures


def store_of_a_loop(steps: int) -> Figures:
    with scratch_home() as home:
        with office(home) as agent:
            assert len(agent.run(plan=mailing(steps, THE_WHOLE)).questions) == steps
        waiting = megabytes(home)
        with office(home) as agent:
            check_sent(agent.answer(None, "yes", all=True), steps)
        done, empty = megabytes(home), empty_store()
    return {
        "Store when each step is passed that result, waiting, MB": waiting - empty,
        "Store when each step is passed that result, done, MB": done - empty,
    }


def store_of_a_task(turns: int) -> Figures:
    """It ends with a question, since a completed run's checkpoints are deleted."""
    model = StandIn()
    reads = [use("page", number=number) for number in range(turns)]
    model.script["executor"] = [*reads, use("ask_user", question="Go on?")]
    settings = {"model": "stand-in", "openai_base_url": f"{model.url}/v1"}
    with scratch_home() as home:
        with office(home, max_iterations=turns + 1, **settings) as agent:
            run = agent.run(plan=[{"title": "Read the book"}])
        assert (run.status, len(run.tool_calls)) == ("waiting", turns), run.error
        stored = megabytes(home) - empty_store()
    model.shutdown()
    return {f"Store of one task, from {TURNS} turns to {10 * TURNS}, MB": stored}


def growth(measure: Callable[[int], Figures], size: int) -> list[Row]:
    small, large = measure(size), measure(10 * size)
    return [
        Row(name, f"{small[name]:.2f} to {large[name]:.2f}", large[name] / small[name], MOST_GROWTH)
        for name in small
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200, help="of the smaller loop")
    steps = parser.parse_args().steps
    approvals(2)  # the imports, which would flatter the ratios
    sizes = {loop: steps, approvals: steps, store_of_a_loop: steps, store_of_a_task: TURNS}
    report(row for measure, size in sizes.items() for row in growth(measure, size))


if __name__ == "__main__":
    main()
