"""Facts and skills as the planner reads them."""

from contextlib import suppress
from itertools import accumulate

from taskwood.errors import ValidationError
from taskwood.memory.facts.fact import Fact
from taskwood.memory.skills.files import Skill
from taskwood.memory.skills.skills import Skills, best_matches
from taskwood.plans.writing import plan_to_data
from taskwood.text import as_json, clip, one_line

IN_FULL = 2
DESCRIBED = 15  # with more skills than this, the list has their names alone
LONGEST_LIST = 20_000  # characters, as are the rest
LONGEST_INSTRUCTIONS = 8000
LONGEST_PLAN = 3000
LONGEST_FACT = 600


def about_facts(facts: list[Fact]) -> str:
    lines = [f"- {one_line(str(fact), LONGEST_FACT)}" for fact in facts]
    return "\n".join(["Remembered about the user (use what is relevant):", *lines]) if lines else ""


def about_skills(skills: Skills, request: str) -> str:
    """Reads the disk, so call it off the event loop."""
    known = skills.all()
    if not known:
        return ""
    if len(known) <= DESCRIBED:
        listed = "".join(f"\n- {skill.name}: {clip(skill.description, 160)}" for skill in known)
    else:
        listed = " " + _names([skill.name for skill in known])
    matches = best_matches(known, request)[:IN_FULL]
    return "\n\n".join([f"Skills:{listed}", *(_in_full(skills, skill) for skill in matches)])


def _names(names: list[str]) -> str:
    fitting = sum(end <= LONGEST_LIST for end in accumulate(len(f"{name}, ") for name in names))
    rest = f" (and {len(names) - fitting} more, left out for space)" if names[fitting:] else ""
    return ", ".join(names[:fitting]) + rest


def _in_full(skills: Skills, skill: Skill) -> str:
    parts = [skill.description, clip(skill.instructions, LONGEST_INSTRUCTIONS)]
    with suppress(ValidationError):
        plan = as_json(plan_to_data(skills.plan(skill.name))) if skill.has_plan else ""
        if 0 < len(plan) <= LONGEST_PLAN:
            parts.append(f"Its plan, to reuse with this request's values for the inputs:\n{plan}")
    text = "\n\n".join(filter(None, parts))
    return f'Follow this skill if it fits:\n<skill name="{skill.name}">\n{text}\n</skill>'
