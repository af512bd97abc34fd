"""What surrounds each node when the graph has a client: a server's, or a graph around it."""

import time
from typing import Any

from langgraph.config import get_config

from taskwood.engine.services import Services
from taskwood.errors import TaskwoodError
from taskwood.nodes.run.assistant import apply_settings
from taskwood.nodes.run.edits import seals
from taskwood.nodes.run.events import announcing
from taskwood.nodes.run.messages import news
from taskwood.nodes.run.state import Node
from taskwood.tools.text import portable


async def serve(node: Node, state: Any, services: Services) -> Any:
    try:
        if get_config()["metadata"]["langgraph_node"] in ("planner", "scheduler"):
            await apply_settings(services, state["run_id"])
        with announcing():
            update = await node(state, services)
    except TaskwoodError as error:
        # A LangGraph server says only "An internal error occurred", unless the error is built in.
        raise ValueError(str(error)) from error
    if "run" in update:
        record = portable(update["run"])
        known = {message.id for message in state.get("messages", [])}
        said = [message for message in news(record) if message.id not in known]
        update |= {
            "run": record,
            "questions": record["questions"],
            "messages": [*update.get("messages", []), *said],
            "shown_at": time.time(),
        }
    return update | {"seals": (state.get("seals") or {}) | seals(update)}
