"""The graph's context, which Studio shows as an assistant's settings."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from langgraph.runtime import get_runtime
from pydantic import Field
from typing_extensions import TypedDict

from taskwood.config.settings import Policy
from taskwood.engine.services import Services
from taskwood.engine.submissions import reconfigure
from taskwood.store.journal import Journal


class Assistant(TypedDict, total=False):
    model: Annotated[str | None, Field(description="A model's name, in place of the server's.")]
    instructions: Annotated[
        str | None,
        Field(
            description="Standing instructions for every role that plans or writes.",
            json_schema_extra={"langgraph_type": "prompt"},
        ),
    ]
    prompts: Annotated[
        dict[str, str] | None, Field(description="A role's own text, by role, such as planner.")
    ]
    policy: Annotated[
        dict[str, Policy] | None,
        Field(description="confirm or deny, by tool. It can only tighten the server's policy."),
    ]


def assistant_settings() -> dict[str, Any]:
    """Those that are given. A form sends its blank fields too; a parent graph sends its own."""
    context: Any = get_runtime().context
    settings = {
        name: context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
        for name in Assistant.__annotations__
    }
    return {name: value for name, value in settings.items() if value}


async def apply_settings(services: Services, run_id: str) -> None:
    """A run that is under way takes the settings of the call that moves it."""
    if settings := assistant_settings():
        async with Journal.hold(services.database, run_id, patience=math.inf) as run:
            await reconfigure(services, run, **settings)
