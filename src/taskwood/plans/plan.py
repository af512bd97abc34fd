"""A plan as the rest of the product sees it: flat, with every id and dependency spelt out."""

from dataclasses import dataclass, field
from typing import Any

ROOT = "root"
MAX_TASKS = 10_000
MAX_LEVELS = 20


@dataclass
class Item:
    """What one task is to do. Holds plain JSON data only: it is stored with the run."""

    id: str
    title: str
    parent: str | None = ROOT
    description: str = ""
    priority: int = 3
    depends_on: list[str] = field(default_factory=list)  # written, then implied by references
    refers_to: list[str] = field(default_factory=list)  # those whose result it reads
    after: str | None = None  # the item before it in a to-do list
    tool: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    expand: bool = False
    when: Any = None
    for_each: Any = None  # a reference, or a list written out
    template: list[dict[str, Any]] = field(default_factory=list)  # subtasks of a for_each
    element: list[Any] = field(default_factory=list)  # [the value of {{item}}], inside a for_each


@dataclass
class Plan:
    items: list[Item]  # in written order, a parent before its children
    title: str = ""
    context: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    answer: str | None = None
