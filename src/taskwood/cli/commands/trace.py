"""`taskwood trace`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskwood.cli.session import RunId, Session
from taskwood.text import as_json

if TYPE_CHECKING:
    from taskwood.runs.record import Json


def trace(
    session: Session,
    run_id: RunId = None,
    task: Annotated[str | None, Option("--task", metavar="ID", help="Only this task's.")] = None,
    role: Annotated[str | None, Option("--role", help="Only this role's, such as planner.")] = None,
) -> None:
    """Show what each model call of a run was sent, and what it replied."""
    found = session.agent.trace(run_id)
    calls = [
        call
        for call in found["calls"]
        if task in (None, call["taskId"]) and role in (None, call["role"])
    ]
    nothing = "No model call matches." if found["calls"] else "This run has called no model."
    session.show(found | {"calls": calls}, lambda: _for_people(calls) or nothing)


def _for_people(calls: list["Json"]) -> str:
    """Plain text, for a pager or grep. A task's next turn shows only the messages that are new."""
    lines: list[str] = []
    earlier: dict[tuple[str, str], list[Json]] = {}
    for number, call in enumerate(calls, start=1):
        lines.append(f"━━ Call {number}: {call['role']}, task {call['taskId']}")
        messages, before = call["messages"], earlier.get((call["role"], call["taskId"]), [])
        earlier[call["role"], call["taskId"]] = messages
        if before and messages[: len(before)] == before:
            lines += [f"── the {len(before)} messages of its last call, and then", ""]
            messages = messages[len(before) :]
        for message in messages:
            lines += [f"── {message['role']}", _body(message), ""]
        if call["reply"] is None:
            lines += ["── no reply", call["error"] or "None has come.", ""]
        else:
            lines += ["── reply", _body(call["reply"]), ""]
    return "\n".join(lines).rstrip()


def _body(message: "Json") -> str:
    parts = (
        value if key == "content" and isinstance(value, str) else f"{key}: {as_json(value)}"
        for key, value in message.items()
        if value and key != "role"
    )
    return "\n".join(parts)
