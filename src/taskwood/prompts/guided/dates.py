"""The dates around today, since a small model cannot count days."""

from datetime import date, timedelta

from taskwood.clock import local_time
from taskwood.engine.context import TaskContext
from taskwood.memory.words import stems
from taskwood.prompts.guided.wording import wording_for
from taskwood.prompts.sections import Section
from taskwood.runs.entries import now


def the_days(context: TaskContext) -> Section:
    return "Dates", "\n".join(f"{name}: {day}" for name, day in _days(context).items())


def the_days_named(context: TaskContext) -> Section:
    """Beside the request, since it picks the wrong line of a list."""
    asked = set(stems(context.run.spec.request))
    named = (f"{name}: {day}" for name, day in _days(context).items() if asked >= set(stems(name)))
    return "Dates in the request", "\n".join(named)


def _days(context: TaskContext) -> dict[str, date]:
    wording = wording_for(context.run)
    today = date.fromisoformat(local_time(context.task.started_at or now()).split()[1])
    near = {name: today + timedelta(days) for days, name in enumerate(wording.near_days, -1)}
    week = (today + timedelta(days) for days in range(1, 8))
    return near | {wording.weekdays[day.weekday()]: day for day in week}
