"""The two ways in which a running plan gains tasks: a sub-plan, and a for_each."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from taskwood.plans.dependencies import results_read_by, template_of, with_templates
from taskwood.plans.plan import ROOT, Item, Plan
from taskwood.plans.references.syntax import mentions_element, rename_tasks


def graft(plan: Plan, parent: str, taken: Container[str]) -> list[Item]:
    """A sub-plan's items, hung under `parent`. An id that is taken gets `parent` as a prefix."""
    ids = _FreshIds(taken, {item.id for item in with_templates(plan.items)})
    new_ids = {item.id: ids.take(f"{parent}-{item.id}") for item in plan.items if item.id in taken}
    new_ids[ROOT] = parent
    return [_renamed(item, new_ids) for item in plan.items]


def unroll(item: Item, values: list[Any], taken: Container[str]) -> list[Item]:
    """The children ID-1, ID-2... of a for_each, each followed by its copy of the template."""
    template = template_of(item)
    ids = _FreshIds(taken, {subtask.id for subtask in with_templates(template)})
    child_ids = [ids.take(f"{item.id}-{number}") for number in range(1, len(values) + 1)]
    pattern = _child_pattern(item)
    is_titled_by_element = mentions_element(item.title)
    unrolled = []
    for number, (child_id, value) in enumerate(zip(child_ids, values, strict=True), 1):
        title = item.title if is_titled_by_element else f"{item.title} ({number})"
        new_ids = {subtask.id: ids.take(f"{child_id}-{subtask.id}") for subtask in template}
        new_ids[item.id] = child_id
        family = [replace(_renamed(pattern, {}), id=child_id, title=title)]
        family += [_renamed(subtask, new_ids) for subtask in template]
        for member in family:
            member.element = [value]
        unrolled += family
    return unrolled


def applies_per_element(item: Item) -> bool:
    """Whether the item's `when` is to be judged on each child, and not on the for_each itself."""
    return item.for_each is not None and mentions_element(item.when)


@dataclass
class _FreshIds:
    taken: Container[str]
    given: set[str]

    def take(self, wanted: str) -> str:
        name, attempt = wanted, 1
        while name in self.taken or name in self.given:
            attempt += 1
            name = f"{wanted}_{attempt}"
        self.given.add(name)
        return name


def _child_pattern(item: Item) -> Item:
    when = item.when if applies_per_element(item) else None
    child = replace(
        item,
        parent=item.id,
        after=None,
        keeps_its_place=False,
        follows=[],
        when=when,
        for_each=None,
        template=[],
    )
    is_left_to_a_model = not (item.tool or item.code or item.template)
    if is_left_to_a_model and not mentions_element([item.title, item.description]):
        child.description = f"{item.description}\n\nDo this for one item only: {{{{item}}}}".strip()
    child.refers_to = results_read_by(child)
    return child


def _renamed(item: Item, new_ids: Mapping[str, str]) -> Item:
    """A copy that shares nothing with `item`, in which every id and reference is the new one."""

    def follow(name: str) -> str:
        return new_ids.get(name, name)

    return replace(
        item,
        id=follow(item.id),
        parent=item.parent and follow(item.parent),
        after=item.after and follow(item.after),
        follows=[follow(name) for name in item.follows],
        depends_on=[follow(name) for name in item.depends_on],
        refers_to=[follow(name) for name in item.refers_to],
        aliases=_aliases(item, follow),
        title=rename_tasks(item.title, new_ids),
        description=rename_tasks(item.description, new_ids),
        args=rename_tasks(item.args, new_ids),
        when=rename_tasks(item.when, new_ids),
        for_each=rename_tasks(item.for_each, new_ids),
        template=[vars(_renamed(subtask, new_ids)) for subtask in template_of(item)],
        element=list(item.element),
    )


def _aliases(item: Item, follow: Callable[[str], str]) -> dict[str, str]:
    """Code is not rewritten, so it keeps the ids that it was written with."""
    known = {name: name for name in item.depends_on if item.code} | item.aliases
    return {written: follow(name) for written, name in known.items() if follow(name) != written}
