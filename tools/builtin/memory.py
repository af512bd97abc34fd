"""`memory_search` and `create_skill`."""

from typing import Any

from taskwood.errors import NotFoundError
from taskwood.memory.facts.facts import DEFAULT_LIMIT
from taskwood.memory.memory import Memory
from taskwood.runs.state import RunState
from taskwood.store.runs import Runs, Selection
from taskwood.text import as_json
from taskwood.tools.base import Caller, Tool, ToolResult
from taskwood.tools.schemas import text_parameters

_TEXT = {"type": "string"}


def memory_tools(memory: Memory, runs: Runs) -> list[Tool]:
    async def search(args: dict[str, Any], caller: Caller) -> ToolResult:
        facts = await memory.facts.search(
            args.get("query"),
            domain=args.get("domain"),
            category=args.get("category"),
            limit=args.get("limit") or DEFAULT_LIMIT,
        )
        return ToolResult(as_json([fact.to_dict() for fact in facts]))

    async def create(args: dict[str, Any], caller: Caller) -> ToolResult:
        state = await runs.database.run(_previous_run, runs, caller.run_id)
        skill = await memory.skills.create(args["name"], state)
        return ToolResult(f"Saved run {state.id}. Repeat it: taskwood run --skill {skill.name}")

    filters = {"query": _TEXT, "domain": _TEXT, "category": _TEXT, "limit": {"type": "integer"}}
    return [
        Tool(
            "memory_search",
            "Search remembered facts about the user.",
            {"type": "object", "properties": filters, "additionalProperties": False},
            search,
            read_only=True,
        ),
        Tool(
            "create_skill",
            "Save the previous run as a skill, named like team-report.",
            text_parameters("name") | {"additionalProperties": False},
            create,
        ),
    ]


def _previous_run(runs: Runs, run_id: str) -> RunState:
    workspace = runs.read(run_id).spec.workspace
    sources = ("request", "plan", "skill")
    for id in runs.ids(Selection(workspace, statuses=["completed"], sources=sources, limit=2)):
        if id != run_id:
            return runs.read(id)
    raise NotFoundError("No run has completed in this workspace yet, so there is none to save.")
