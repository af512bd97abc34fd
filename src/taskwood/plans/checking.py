"""Everything that can be known to be wrong with a plan before any of it runs."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from taskwood.errors import ValidationError, did_you_mean
from taskwood.plans.arguments import fit_arguments
from taskwood.plans.dependencies import find_cycle, template_of, with_templates
from taskwood.plans.plan import Item, Plan
from taskwood.plans.references.paths import check_path, first_field
from taskwood.plans.references.syntax import (
    has_reference,
    mentions_element,
    references_in,
    tasks_in,
    whole_reference,
)
from taskwood.text import clip

_MAX_REASONS = 10
_MAX_LINKS = 12


def check_plan(
    plan: Plan,
    *,
    schema_of: Callable[[str], dict[str, Any]],
    finished: Collection[str] = (),
    inputs: dict[str, Any] | None = None,
    source: str,
) -> None:
    """Raise one ValidationError with the reasons, or leave the plan's arguments as plain data.

    `finished` holds the ids of outside tasks that a sub-plan may name. `inputs` holds the values
    for this run, defaults included.
    """
    checker = _Checker(plan, cache(schema_of), set(finished), inputs)
    reasons = list(islice(checker.reasons(), _MAX_REASONS + 1))
    if len(reasons) == 1:
        raise ValidationError(f"{source}: {reasons[0]}")
    if reasons:
        reasons[_MAX_REASONS:] = ["and more."] if len(reasons) > _MAX_REASONS else []
        raise ValidationError("\n- ".join([f"{source} cannot run:", *reasons]))


@dataclass
class _Checker:
    plan: Plan
    schema_of: Callable[[str], dict[str, Any]]
    finished: set[str]
    inputs: dict[str, Any] | None
    ids: Counter[str] = field(default_factory=Counter)
    inputs_read: set[str] = field(default_factory=set)

    def reasons(self) -> Iterator[str]:
        everything = list(with_templates(self.plan.items))
        self.ids.update(item.id for item in everything)
        twins = [name for name, count in self.ids.items() if count > 1]
        for name in twins:
            yield f"the id '{name}' is used {self.ids[name]} times. Give each item its own."
        top = [self.finished, {item.id for item in self.plan.items}]
        yield from self._items(self.plan.items, top, has_element=False)
        if not twins and (links := find_cycle(everything)):
            shown = links if len(links) <= _MAX_LINKS else [*links[:_MAX_LINKS], "and so on"]
            yield f"the tasks wait in a cycle: {'; '.join(shown)}. Remove one of these links."
        for cause in self._answer(top):
            yield f"the answer: {cause}"
        yield from self._inputs()

    def _items(
        self, items: list[Item], visible: list[set[str]], *, has_element: bool
    ) -> Iterator[str]:
        for item in items:
            for cause in self._item(item, visible, has_element=has_element):
                yield f"item '{item.id}': {cause}"
            if item.template:
                template = template_of(item)
                inside = [*visible, {subtask.id for subtask in template}]
                yield from self._items(template, inside, has_element=True)
                item.template = [vars(subtask) for subtask in template]

    def _item(self, item: Item, visible: list[set[str]], *, has_element: bool) -> Iterator[str]:
        # What a template needs is reported on the subtask that needs it.
        inherited = {name for subtask in item.template for name in subtask["depends_on"]}
        yield from self._names([name for name in item.depends_on if name not in inherited], visible)
        for key, value in (("when", item.when), ("for_each", item.for_each)):
            if isinstance(value, str) and not whole_reference(value):
                yield (
                    f"'{key}' must be one reference and nothing else. A comparison goes inside "
                    "the braces: \"{{tasks.ID.status == 'open'}}\"."
                )
        per_element = [item.title, item.description, item.args, item.when]
        outside = item.for_each if item.for_each is not None else per_element
        if not has_element and mentions_element(outside):
            yield "{{item}} has a value only inside a for_each. Add one, or name a task."
        yield from self._references([per_element, item.for_each])
        if item.tool:
            try:
                item.args = fit_arguments(item.args, self.schema_of(item.tool), has_reference)
            except ValidationError as error:
                yield str(error)

    def _names(self, names: list[str], visible: list[set[str]]) -> Iterator[str]:
        for name in names:
            if any(name in ids for ids in visible):
                continue
            if name in self.ids:
                yield f"'{name}' exists only inside a for_each. Name the for_each itself."
            else:
                known = [each for ids in visible for each in ids]
                hint = did_you_mean(name, known) or " Add it, or name another."
                yield f"there is no task '{clip(name)}'.{hint}"

    def _references(self, value: Any) -> Iterator[str]:
        known = self.plan.inputs.keys() | (self.inputs or {}).keys()
        for reference in references_in(value):
            try:
                check_path(reference)
            except ValidationError as error:
                yield str(error)
                continue
            name = first_field(reference.path) if reference.source == "inputs" else None
            if name is not None:
                self.inputs_read.add(name)
                if name not in known:
                    hint = did_you_mean(name, known) or " Declare it under 'inputs'."
                    yield f"there is no input '{clip(name)}'.{hint}"

    def _answer(self, visible: list[set[str]]) -> Iterator[str]:
        if not self.plan.items:
            return  # a reply in words, which may well quote a reference
        yield from self._names(tasks_in(self.plan.answer), visible)
        if mentions_element(self.plan.answer):
            yield "{{item}} has a value only inside a for_each. Name a task instead."
        yield from self._references(self.plan.answer)

    def _inputs(self) -> Iterator[str]:
        if self.inputs is None:
            return
        for name, default in self.plan.inputs.items():
            if default is None and self.inputs.get(name) is None:
                yield f"the input '{name}' is required. Give it, as in --set {name}=VALUE."
        known = sorted(self.plan.inputs.keys() | self.inputs_read)
        for name in self.inputs:
            if name not in known:
                hint = did_you_mean(name, known) or f" It takes {', '.join(known) or 'none'}."
                yield f"the plan has no input '{clip(name)}'.{hint}"
