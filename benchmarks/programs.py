"""What a program's durable calls cost, and what it costs to resume after them.

    uv run python benchmarks/programs.py [--calls 1000]

The tools are Python functions that do nothing. Each figure is that of a whole run, from the check
of the plan to its record, with the sandbox's process.
"""

import argparse
from functools import partial

from measuring import Cost, Row, agent_in, measured, report, scratch_home

from taskwood import read_only

MOST_MILLISECONDS, MOST_GROWTH, MOST_TO_RESUME = 3, 12, 0.25
SHAPES = {
    "in a loop": "for n in range({calls}):\n    await {tool}(n)",
    "in one gather": "await asyncio.gather(*[{tool}(n) for n in range({calls})])",
}

made: list[int] = []


@read_only
async def read(n: int) -> str:
    """Its result is stored."""
    made.append(n)
    return "ok"


async def change(n: int) -> str:
    """Its intent is stored before the call, and its result after."""
    made.append(n)
    return "ok"


def make_and_resume(shape: str, tool: str, calls: int) -> tuple[Cost, Cost]:
    """The program asks a question after its calls, and another agent takes the answer."""
    code = SHAPES[shape].format(tool=tool, calls=calls) + "\nawait ask_user('Done?')"
    made.clear()
    with scratch_home() as home:
        new_agent = partial(agent_in, home, tools=[read, change], program_calls=calls + 1)
        with new_agent() as agent, measured() as making:
            run = agent.run(plan=[{"title": "Call", "code": code}], yes=True)
        with new_agent() as agent, measured() as resuming:
            run = agent.answer(run.id, "All done")
    assert run.final_answer == "All done", run.error
    assert sorted(made) == list(range(calls))
    return making, resuming


def rows_for(shape: str, tool: str, calls: int) -> list[Row]:
    # A short run is noisy, so it is taken on each side of the long one.
    before, (large, _), after = (make_and_resume(shape, tool, n * calls) for n in (1, 10, 1))
    small, resuming = map(mean, before, after)
    what = f"{tool}s {shape}"
    return [
        Row(
            f"CPU for a call, ms: {what}",
            f"{small.cpu:.2f} s for {calls:,}",
            1_000 * small.cpu / calls,
            MOST_MILLISECONDS,
        ),
        Row(
            f"CPU of ten times the calls: {what}",
            f"{large.cpu:.1f} s; {large.wall / small.wall:.1f} times by the clock",
            large.cpu / small.cpu,
            MOST_GROWTH,
        ),
        Row(
            f"CPU of resuming, over that of the calls: {what}",
            f"{resuming.cpu:.2f} s",
            resuming.cpu / small.cpu,
            MOST_TO_RESUME,
        ),
    ]


def mean(first: Cost, second: Cost) -> Cost:
    return Cost((first.cpu + second.cpu) / 2, (first.wall + second.wall) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=1_000, help="of the smaller program")
    calls = parser.parse_args().calls
    make_and_resume("in a loop", "change", 2)  # the imports
    cases = [(shape, tool) for shape in SHAPES for tool in ("read", "change")]
    report([row for case in cases for row in rows_for(*case, calls)])


if __name__ == "__main__":
    main()
