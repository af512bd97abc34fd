"""What a Python program has put between the models and the run."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from taskwood.errors import ConfigurationError, did_you_mean
from taskwood.text import digest

logger = logging.getLogger("taskwood")

Check = Callable[[Any], Any]

PROMPTED_ROLES = ("planner", "executor", "aggregator", "reflection")
COMPLAINTS = 2  # times that a model is sent back before its task fails


@dataclass(frozen=True)
class Hooks:
    prompts: Mapping[str, str] = field(default_factory=dict)
    check_plan: Check | None = None
    check_result: Check | None = None
    callbacks: list[Any] = field(default_factory=list)
    # A run stores only its output's JSON schema. A type may check more, and makes the instance.
    output_types: dict[str, TypeAdapter[Any]] = field(default_factory=dict)

    def watch(self) -> None:
        """Adds the callbacks to those that the present task, and each that it starts, inherits."""
        if self.callbacks:
            from langchain_core.runnables.config import merge_configs, var_child_runnable_config

            inherited = var_child_runnable_config.get()
            var_child_runnable_config.set(merge_configs(inherited, {"callbacks": self.callbacks}))

    def output_type(self, schema: dict[str, Any] | None) -> TypeAdapter[Any] | None:
        return self.output_types.get(digest(schema))


async def complaint_of(check: Check | None, subject: Callable[[], Any]) -> str | None:
    """What the check has against its subject. One that raises fails the task."""
    if check is None:
        return None
    try:
        verdict = await asyncio.to_thread(check, subject())
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:
        logger.error("A check has raised.", exc_info=True)
        cause = f"{type(error).__name__}: {error}"
        raise ConfigurationError(f"Your check_plan or check_result raised {cause}") from error
    return None if verdict is None or verdict is True else str(verdict or "It was not accepted.")


def checked_prompts(prompts: object) -> dict[str, str]:
    if not isinstance(prompts, Mapping) or not all(isinstance(v, str) for v in prompts.values()):
        raise ConfigurationError('`prompts` maps roles to texts, as in {"planner": "You plan..."}.')
    for role in prompts.keys() - set(PROMPTED_ROLES):
        hint = did_you_mean(str(role), PROMPTED_ROLES) or f" These do: {', '.join(PROMPTED_ROLES)}."
        raise ConfigurationError(f"The role {role!r} has no prompt to replace.{hint}")
    return dict(prompts)
