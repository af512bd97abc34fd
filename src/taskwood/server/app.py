"""Puts the routes, the page and the guard together."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from taskwood.agent.facade import Agent
from taskwood.errors import ConfigurationError
from taskwood.server import page_routes, replies, routes
from taskwood.server.guard import Guard

PAGE = Path(__file__).with_name("page")


def create_app(agent: Agent, *, allowed_hosts: Iterable[str] = ()) -> FastAPI:
    """An ASGI app that serves `agent`. Closing the agent is left to its owner.

    `allowed_hosts` are the names by which clients reach the server, besides `localhost`.
    """
    secret = agent.settings.api_token
    token = secret.get_secret_value() if secret else ""
    hosts = frozenset(host.lower() for host in allowed_hosts)
    if hosts and not token:
        raise needs_token(", ".join(sorted(hosts)))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(warm_up, agent)
        # By workspace, so that two servers on one store do not take each other's runs.
        await agent.aadopt(f"server:{agent.settings.workspace.as_uri()}")
        agent.schedules.start()
        yield

    app = FastAPI(
        title="Taskwood",
        summary="Start runs, watch them, and answer their questions.",
        version=version("taskwood"),
        lifespan=lifespan,
        docs_url=None,  # these two pages load their scripts from a CDN
        redoc_url=None,
        exception_handlers=replies.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.agent, app.state.stopping = agent, asyncio.Event()
    described_token = Depends(HTTPBearer(auto_error=False))  # it is the guard that checks it
    app.include_router(routes.public)
    app.include_router(routes.api, dependencies=[described_token] if token else [])
    app.include_router(page_routes.router)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may know it as plain text
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(Guard, token=token, hosts=hosts)
    return app


def warm_up(agent: Agent) -> None:
    """Do now what the first request would otherwise wait for."""
    import_module("taskwood.graph")
    import_module("taskwood.models.endpoint")
    agent.tools()


def needs_token(reached_as: str) -> ConfigurationError:
    return ConfigurationError(
        f"Whoever can reach {reached_as} could use your tools. Set TASKWOOD_API_TOKEN to a long "
        "random secret, or serve on 127.0.0.1 only."
    )
