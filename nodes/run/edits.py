"""Refuses an edit of what the state only mirrors. The journal would pass it over."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from taskwood.nodes.run.state import RunGraphState

MIRRORED = ("run", "questions", "run_id")


def seals(update: Mapping[str, Any]) -> dict[str, str]:
    return {name: _digest(update[name]) for name in MIRRORED if name in update}


def refuse_edits(route: Callable[[RunGraphState], str]) -> Callable[[Any], str]:
    """`update_state` follows the edges before it stores anything, so the thread stays whole."""

    def checked(state: Any) -> str:
        for name, seal in (state.get("seals") or {}).items():
            if _digest(state.get(name)) != seal:
                raise ValueError(
                    f"`{name}` cannot be edited: it mirrors the stored run. To change a call, "
                    'resume its approval with {"text": "yes", "args": {...}}. To change the plan, '
                    'resume with {"tell": "..."}.'
                )
        return route(state)

    return checked


def _digest(value: Any) -> str:
    as_a_browser_returns_it = json.loads(json.dumps(value), parse_int=float)
    return hashlib.sha256(json.dumps(as_a_browser_returns_it, sort_keys=True).encode()).hexdigest()
