"""The web tools. Their code is imported at the first call."""

from functools import partial
from typing import Any

from taskwood.config.settings import Settings
from taskwood.tools.base import Caller, Tool, ToolResult
from taskwood.tools.schemas import text_parameters


def web_tools(settings: Settings) -> list[Tool]:
    """A tool whose key is not set is left out."""

    async def web_fetch(args: dict[str, Any], caller: Caller) -> ToolResult:
        from taskwood.tools.builtin.fetch import fetch

        key = f"web_fetch:{args['url']}"
        result: ToolResult = caller.cache.get(key) or await fetch(args["url"], settings)
        if not result.is_error:
            caller.cache[key] = result
        return result

    async def web_search(args: dict[str, Any], caller: Caller) -> ToolResult:
        from taskwood.tools.builtin.search import search

        return await search(args["query"], settings)

    async def research(args: dict[str, Any], caller: Caller) -> ToolResult:
        from taskwood.tools.builtin.search import research

        return await research(args["query"], settings)

    public = partial(Tool, read_only=True, is_public=True)
    url, query = text_parameters("url"), text_parameters("query")
    tools = [public("web_fetch", "Read a web page as text.", url, web_fetch, url_argument="url")]
    if settings.searxng_url or settings.brave_api_key:
        about = "Search the web. Gives a JSON list of {title, url, snippet}."
        tools.append(public("web_search", about, query, web_search, is_research=True))
    if settings.perplexity_api_key:
        about = "Answer a question about public facts from the web, with sources."
        tools.append(public("research", about, query, research, is_research=True))
    return tools
