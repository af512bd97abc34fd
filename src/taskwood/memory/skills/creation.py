"""From a finished run to a skill's two files."""

from typing import Any

from taskwood.errors import ConflictError, ValidationError
from taskwood.memory.completions import ask_for_object, unusable
from taskwood.memory.skills.files import skill_text
from taskwood.memory.skills.inputs import with_inputs
from taskwood.memory.skills.plans import plan_of
from taskwood.models.gateway import Models
from taskwood.models.replies import folded
from taskwood.plans.plan import Plan
from taskwood.plans.writing import plan_to_data
from taskwood.runs.state import RunState
from taskwood.text import as_json, clip, one_line

_LONGEST_PLAN = 20_000
_CALLS_SHOWN = 40


async def make_skill(name: str, state: RunState, models: Models) -> tuple[str, Plan]:
    """The text of SKILL.md, and the plan."""
    if state.progress.status != "completed":
        raise ConflictError(
            f"Run {state.id} is {state.progress.status}. Only a completed run can be a skill."
        )
    plan = plan_of(state)
    if not plan.items:
        raise ValidationError(f"Run {state.id} had no tasks, so there is nothing to save.")
    found = await ask_for_object(models, "skill", _material(state, plan), ["description"])
    reply = {folded(key): value for key, value in found.items()}
    description, inputs = reply["description"], reply.get("inputs")
    if not (isinstance(description, str) and description.strip()):
        raise unusable("skill")
    plan.title = name
    plan = with_inputs(plan, inputs if isinstance(inputs, dict) else {})
    sections = {
        "Goal": " ".join(_lines(reply.get("goal"))),
        "Prerequisites": _bullets(_lines(reply.get("prerequisites"))),
        "Inputs": _bullets(
            [f"`{key}`, such as {clip(as_json(value), 200)}" for key, value in plan.inputs.items()]
        ),
        "Steps": "\n".join(f"{n}. {step}" for n, step in enumerate(_lines(reply.get("steps")), 1)),
        "Pitfalls": _bullets(_lines(reply.get("pitfalls"))),
    }
    return skill_text(name, description, state.id, sections), plan


def _material(state: RunState, plan: Plan) -> str:
    """Results are left out: what a skill says is followed later, and a tool must not dictate it."""
    calls = [
        f"- {call.tool} {clip(as_json(call.args), 300)}: "
        + ("worked" if call.worked else f"failed with {as_json(one_line(call.result, 200))}")
        for call in state.calls.values()
        if call.was_made
    ]
    return "\n\n".join(
        [
            f"The request and the plan:\n{clip(as_json(plan_to_data(plan)), _LONGEST_PLAN)}",
            "\n".join(["The calls:", *calls[:_CALLS_SHOWN]]),
        ]
    )


def _lines(value: Any) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    return [one_line(entry, 1000) for entry in entries if isinstance(entry, str) and entry.strip()]


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
