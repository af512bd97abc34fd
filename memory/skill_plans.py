"""The plan that a finished run would want to be given next time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from taskwood.core.plan import Item, Plan
from taskwood.core.plan_dependencies import template_of
from taskwood.core.reference_syntax import mentions_element
from taskwood.core.run import Question, Task
from taskwood.core.run_state import RunState
from taskwood.core.text import as_json
from taskwood.memory.skill_inputs import reworded


def plan_of(state: RunState) -> Plan:
    root, brief = state.root, state.brief
    items = list(_items_under(state, root))
    context = [root.item.description]
    if brief.source in ("request", "heartbeat"):
        context.insert(0, brief.request)
    edits = _edits(state, root)
    is_as_planned = not edits and not any(_was_rescued(state, t) for t in state.tasks.values())
    return Plan(
        items,
        context=reworded("\n\n".join(dict.fromkeys(filter(None, context))), _rewordings(edits)),
        inputs=dict(brief.inputs),
        answer=root.answer if is_as_planned else None,
    )


def _items_under(state: RunState, parent: Task) -> Iterator[Item]:
    for task in state.children(parent):
        keeps_children = _keeps_children(state, task)
        item = _as_edited(task.item, _edits(state, task), is_repeated=False)
        if keeps_children and state.is_parent(task):
            yield replace(item, expand=False)
            yield from _items_under(state, task)
        elif _was_rescued(state, task):
            hint = f"Calling {item.tool} with {as_json(item.args)} did not do it last time."
            description = f"{item.description}\n\n{hint}".strip()
            yield replace(item, tool=None, args={}, description=description)
        else:
            yield item


def _keeps_children(state: RunState, task: Task) -> bool:
    """Subtasks that were made from this run's results would act on them again, whatever the inputs.

    So an expansion is kept, which saves planning it, only if it had no result to go on.
    """
    if task.item.for_each is not None or task.replanned:
        return False
    saw_results = any(each.item.depends_on or each.item.after for each in state.lineage(task))
    return not (task.item.expand and saw_results)


def _was_rescued(state: RunState, task: Task) -> bool:
    """A direct step that failed as written. A saved plan has no recovery, so a model gets it."""
    if not task.item.tool or task.item.for_each is not None or task.skipped:
        return False
    return task.replanned or state.result_call(task) is None


def _edits(state: RunState, task: Task) -> list[Question]:
    return [
        question
        for each in (task, *state.descendants(task))
        for question in state.questions_of(each)
        if question.edited_args is not None
    ]


def _as_edited(item: Item, edits: list[Question], *, is_repeated: bool) -> Item:
    """With what the user put in place of an argument, also where the item's words repeat it."""
    is_repeated = is_repeated or item.for_each is not None
    args = dict(item.args)
    for edit in edits:
        if edit.tool == item.tool:
            for name, _, new in _changes(edit):
                if is_repeated and mentions_element(args.get(name)):
                    continue  # the edit was about one element
                args[name] = new
                if name not in (edit.edited_args or {}):
                    del args[name]
    words = _rewordings(edits)
    return replace(
        item,
        args=args,
        title=reworded(item.title, words),
        description=reworded(item.description, words),
        template=[vars(_as_edited(each, edits, is_repeated=True)) for each in template_of(item)],
    )


def _changes(edit: Question) -> list[tuple[str, Any, Any]]:
    old, new = edit.args or {}, edit.edited_args or {}
    return [(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


def _rewordings(edits: list[Question]) -> dict[str, str]:
    return {
        old: new if isinstance(new, str) else "…"
        for edit in edits
        for _, old, new in _changes(edit)
        if isinstance(old, str) and old.strip()
    }
