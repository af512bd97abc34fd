"""A plan back in the form that a person would write."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from taskwood.plans.dependencies import implied_dependencies, with_templates
from taskwood.plans.plan import ROOT, Item, Plan


def plan_to_data(plan: Plan, *, marks_free_order: bool = True) -> dict[str, Any]:
    """Nested, and without defaults or implied dependencies. Reading it gives the same plan."""
    children: dict[str | None, list[Item]] = defaultdict(list)
    for item in with_templates(plan.items):
        is_unmarked = item.refers_to and not marks_free_order
        children[item.parent].append(replace(item, keeps_its_place=True) if is_unmarked else item)
    data: dict[str, Any] = {"title": plan.title, "context": plan.context, "inputs": plan.inputs}
    data = {key: value for key, value in data.items() if value}
    data["items"] = _siblings(ROOT, children)
    return data if plan.answer is None else data | {"answer": plan.answer}


def _siblings(parent: str, children: dict[str | None, list[Item]]) -> list[dict[str, Any]]:
    items = children.pop(parent, [])
    written = [_written_dependencies(item) for item in items]
    is_free = len(items) > 1 and not any(item.after or item.keeps_its_place for item in items)
    needs_a_key = is_free and not any(written)  # or it would be read as a list in written order
    return [
        _item(item, names if names or needs_a_key else None, children)
        for item, names in zip(items, written, strict=True)
    ]


def _item(
    item: Item, depends_on: list[str] | None, children: dict[str | None, list[Item]]
) -> dict[str, Any]:
    data = {
        "id": item.id,
        "title": None if item.title == item.tool else item.title,
        "description": item.description or None,
        "priority": None if item.priority == Item.priority else item.priority,
        "depends_on": depends_on,
        "when": item.when,
        "for_each": item.for_each,
        "tool": item.tool,
        "args": item.args or None,
        "code": item.code,
        "tools": item.tools,
        "expand": item.expand or None,
        "items": _siblings(item.id, children) or None,
    }
    return {key: value for key, value in data.items() if value is not None}


def _written_dependencies(item: Item) -> list[str]:
    """`depends_on`, less the end of it that references put back in the same order."""
    written = list(item.depends_on)
    for name in reversed(implied_dependencies(item)):
        if written and written[-1] == name:
            written.pop()
    return written
