"""An answer that names no question goes to the one that is open when it arrives.

Under a server, a double click or a client's retry delivers it twice, and by then another may be.
"""

from contextlib import suppress
from typing import Any
from uuid import UUID

from langgraph.config import get_config
from langgraph.runtime import get_runtime

from taskwood.errors import ValidationError
from taskwood.nodes.run.state import RunGraphState


def server_run_id() -> str | None:
    """None unless a server runs the graph."""
    info = get_runtime().execution_info
    return info.run_id if info else None


def bare(reply: Any) -> str | None:
    """The words of a reply that is only words."""
    if isinstance(reply, dict) and "text" in reply and "id" not in reply:
        reply = reply["text"]
    return None if isinstance(reply, dict | list) else str(reply)


def refuse_second_delivery(reply: Any, state: RunGraphState) -> None:
    run_id = server_run_id()
    if run_id is None or get_config().get("metadata", {}).get("checkpoint_id"):
        return  # a client that names the checkpoint has named its questions
    is_repeat = bare(reply) is not None and bare(reply) == state.get("bare_reply")
    if is_repeat or _sent_at(run_id) < state.get("shown_at", 0):
        first = state["questions"][0]["id"]
        raise ValidationError(
            f"This answer may have been meant for an earlier question, so {first} is still open. "
            f'Send it again, or name the question, as in {{"{first}": ...}}.'
        )


def _sent_at(run_id: str) -> float:
    """The server makes a run's id when the request arrives, and a UUID of version 7 says when."""
    with suppress(ValueError):
        if (uuid := UUID(run_id)).version == 7:
            return ((uuid.int >> 80) + 1) / 1000
    return float("inf")
