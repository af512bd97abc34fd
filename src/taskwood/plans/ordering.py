"""The order of a list that has references but no `depends_on`: only its reads overlap."""

from collections import defaultdict
from collections.abc import Iterator

from taskwood.plans.dependencies import find_cycle, template_of, with_templates
from taskwood.plans.plan import Item

Family = dict[str | None, list[Item]]  # children, by their parent's id


def keep_written_order(items: list[Item]) -> None:
    """Fill in `follows`, once each item is known to change something or not."""
    for item in items:
        if item.template:
            keep_written_order(template := template_of(item))
            item.template = [vars(subtask) for subtask in template]
    family: Family = defaultdict(list)
    for item in items:
        family[item.parent].append(item)
    for siblings in list(family.values()):
        if siblings[0].keeps_its_place:
            _chain(_sources_first(siblings, family), family)
    if any(item.follows for item in items) and find_cycle(list(with_templates(items))):
        for item in items:  # references between the lists say otherwise
            item.follows = []


def _chain(siblings: list[Item], family: Family) -> None:
    last_change: list[str] = []
    reads_since: list[str] = []
    for item in siblings:
        if any(_may_change(each, family) for each in _with_subtasks(item, family)):
            item.follows = reads_since or last_change
            last_change, reads_since = [item.id], []
        else:
            item.follows = last_change
            reads_since.append(item.id)


def _sources_first(siblings: list[Item], family: Family) -> list[Item]:
    """The written order, but an item that an earlier one refers to moves ahead of it."""
    owners = {each.id: item for item in siblings for each in _with_subtasks(item, family)}

    def sources(item: Item) -> Iterator[Item]:
        needed = (name for each in _with_subtasks(item, family) for name in each.depends_on)
        return (owners[name] for name in needed if name in owners)

    ordered, seen = [], set()
    trail: list[tuple[Item | None, Iterator[Item]]] = [(None, iter(siblings))]
    while trail:  # a stack, as a chain may be 10,000 long
        if source := next((each for each in trail[-1][1] if each.id not in seen), None):
            seen.add(source.id)
            trail.append((source, sources(source)))
        elif placed := trail.pop()[0]:
            ordered.append(placed)
    return ordered


def _with_subtasks(item: Item, family: Family) -> Iterator[Item]:
    yield item
    for child in family.get(item.id, ()):
        yield from _with_subtasks(child, family)


def _may_change(item: Item, family: Family) -> bool:
    """What is left to a model may call any tool."""
    if item.template:
        subtasks = list(with_templates(template_of(item)))
        parents = {subtask.parent for subtask in subtasks}
        return any(each.changes is not False for each in subtasks if each.id not in parents)
    return item.id not in family and item.changes is not False
