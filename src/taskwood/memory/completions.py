"""One question to a model, under the prompt that is named after its role."""

import asyncio
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import Any

from taskwood.errors import ApiError
from taskwood.models.gateway import Models
from taskwood.models.messages import Message
from taskwood.models.replies import find_json, without_thoughts


async def prompt_for(role: str) -> str:
    return await asyncio.to_thread(_prompt, role)


async def ask_for_text(models: Models, role: str, material: str) -> str:
    prompt = await prompt_for(role)
    reply = await models.complete(role, [Message("system", prompt), Message("user", material)])
    text = without_thoughts(reply.text)
    if reply.cut_off or not text:
        raise unusable(role)
    return text


async def ask_for_object(
    models: Models, role: str, material: str, keys: Collection[str]
) -> dict[str, Any]:
    found = find_json(await ask_for_text(models, role, material), keys)
    if not isinstance(found, dict):
        raise unusable(role)
    return found


def unusable(role: str) -> ApiError:
    return ApiError(
        "The model's reply was not what was asked for, so nothing was stored. Try again, or name "
        f"a stronger model for `{role}` under [models] in taskwood.toml."
    )


@cache
def _prompt(role: str) -> str:
    return (files("taskwood.memory") / "prompts" / f"{role}.md").read_text("utf-8").strip()
