"""A plan held against the tools that there are, before any of it runs."""

from collections.abc import Collection
from typing import Any

from taskwood.plans.checking import check_plan
from taskwood.plans.dependencies import template_of
from taskwood.plans.ordering import keep_written_order
from taskwood.plans.plan import Item, Plan
from taskwood.tools.toolbox import Toolbox


async def fit_to_tools(
    plan: Plan,
    toolbox: Toolbox,
    *,
    inputs: dict[str, Any],
    source: str,
    finished: Collection[str] = (),
) -> None:
    """Raise ValidationError, or mark the steps that change something and put them in order."""
    check_plan(
        plan,
        schema_of=lambda name: toolbox.get(name).schema,
        finished=finished,
        inputs=inputs,
        source=source,
    )
    _mark_changes(plan.items, toolbox)
    keep_written_order(plan.items)


def _mark_changes(items: list[Item], toolbox: Toolbox) -> None:
    for item in items:
        if item.tool:
            tool = toolbox.get(item.tool)
            item.changes, item.server = not tool.read_only, tool.server
        if item.template:
            _mark_changes(template := template_of(item), toolbox)
            item.template = [vars(subtask) for subtask in template]
