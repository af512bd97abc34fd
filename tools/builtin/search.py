"""`web_search` on SearXNG or Brave, and `research` on Perplexity."""

import asyncio
import html
import re
from contextlib import suppress
from typing import Any

import httpx
from pydantic import SecretStr

from taskwood.config.settings import Settings
from taskwood.errors import ApiError
from taskwood.tools.base import ToolResult
from taskwood.tools.text import as_text, describe

BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
RESEARCH_PRESET = "fast"
MAX_RESULTS = 10
RETRIES, LONGEST_WAIT = 2, 10


async def search(query: str, settings: Settings) -> ToolResult:
    if settings.searxng_url:
        url = f"{settings.searxng_url.rstrip('/').removesuffix('/search')}/search"
        request = httpx.Request("GET", url, params={"q": query, "format": "json"})
        cure = "Check TASKWOOD_SEARXNG_URL, and that its search.formats include json."
        found = (await _ask("SearXNG", request, cure)).get("results")
    else:
        headers = {"X-Subscription-Token": _key(settings.brave_api_key)}
        params = {"q": query, "count": str(MAX_RESULTS)}
        request = httpx.Request("GET", BRAVE_URL, params=params, headers=headers)
        reply = await _ask("Brave", request, "Check BRAVE_API_KEY.")
        found = (reply.get("web") or {}).get("results")
    results = [
        {
            "title": _plain(hit.get("title")),
            "url": hit["url"],
            "snippet": _plain(hit.get("content") or hit.get("description")),
        }
        for hit in found or []
        if hit.get("url")
    ]
    if not results:
        return ToolResult(f"The search found nothing for: {query}", is_error=True)
    return ToolResult(as_text(results[:MAX_RESULTS]))


async def research(query: str, settings: Settings) -> ToolResult:
    request = httpx.Request(
        "POST",
        f"{settings.research_base_url.rstrip('/').removesuffix('/v1')}/v1/agent",
        headers={"Authorization": f"Bearer {_key(settings.perplexity_api_key)}"},
        json={"input": query, "preset": RESEARCH_PRESET},
    )
    cure = "Check PERPLEXITY_API_KEY and TASKWOOD_RESEARCH_BASE_URL."
    reply = await _ask("Perplexity", request, cure)
    if (status := reply.get("status")) != "completed":  # a failed run also comes with 200
        cause = f" {as_text(reply['error'])}" if reply.get("error") else ""
        return ToolResult(f"The research ended as '{status}'.{cause}", is_error=True)
    texts = [part for part in _parts(reply, "message", "content") if part["type"] == "output_text"]
    answer = "".join(part["text"] for part in texts).strip()
    if not answer:
        return ToolResult(f"The research found nothing for: {query}", is_error=True)
    sources = dict.fromkeys(
        f"[{source.get('id', number)}] {_plain(source.get('title'))} {source['url']}"
        for number, source in enumerate(_parts(reply, "search_results", "results"), 1)
        if source.get("url")
    )
    listed = "\n".join(["Sources:", *sources]) if sources else "No sources were given."
    return ToolResult(f"{answer}\n\n{listed}")


async def _ask(service: str, request: httpx.Request, cure: str) -> dict[str, Any]:
    request.headers["Accept"] = "application/json"
    request.extensions["timeout"] = httpx.Timeout(None, connect=10).as_dict()
    try:
        async with await asyncio.to_thread(httpx.AsyncClient) as client:  # it reads certificates
            response = await client.send(request)
            for attempt in range(RETRIES):
                if not (response.status_code == 429 or response.is_server_error):
                    break
                asked = response.headers.get("Retry-After", "")
                await asyncio.sleep(
                    min(int(asked) if asked.isdecimal() else 2**attempt, LONGEST_WAIT)
                )
                response = await client.send(request)
    except httpx.HTTPError as error:
        raise ApiError(f"{service} cannot be reached ({describe(error)}). {cure}") from error
    with suppress(ValueError):
        if response.is_success and isinstance(reply := response.json(), dict):
            return reply
    body = _plain(response.text)[:300]
    raise ApiError(f"{service} answered {response.status_code}: {body} {cure}")


def _parts(reply: dict[str, Any], kind: str, key: str) -> list[dict[str, Any]]:
    items = [item for item in reply.get("output") or [] if item.get("type") == kind]
    return [part for item in items for part in item.get(key) or []]


def _key(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def _plain(text: str | None) -> str:
    """Brave marks the matching words with tags."""
    return " ".join(html.unescape(re.sub(r"</?strong>", "", text or "")).split())
