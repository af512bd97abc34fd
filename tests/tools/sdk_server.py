"""A server on the official SDK. Usage: python sdk_server.py TRANSPORT [PORT]"""

import asyncio
import os
import sys

from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

transport, *port = sys.argv[1:]
server = FastMCP(
    "sdk",
    instructions="Sums are in kopecks.",
    host="127.0.0.1",
    port=int(port[0]) if port else 0,
    log_level="ERROR",
)
CANCELLED = []
READ_ONLY = types.ToolAnnotations(readOnlyHint=True)


class Person(BaseModel):
    name: str
    email: str


@server.tool(annotations=READ_ONLY)
def people() -> list[Person]:
    """List the people."""
    return [Person(name="Анна", email="anna@example.test")]


@server.tool()
async def act(seconds: float = 0, note: str | None = "unset") -> str:
    try:
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        CANCELLED.append(note)
        raise
    return f"{os.getpid()} {note}"


@server.tool(annotations=READ_ONLY)
def cancelled() -> str:
    return " ".join(CANCELLED)


@server.tool()
async def export(steps: int, context: Context) -> str:
    for step in range(steps):
        await context.report_progress(step, steps)
        await asyncio.sleep(0.2)
    return "exported"


@server.resource("notes://menu", description="What is for lunch")
def menu() -> str:
    return "Борщ"


@server.resource("notes://rooms/{name}")
def room(name: str) -> str:
    return f"{name} is free"


@server.tool(annotations=READ_ONLY)
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool(structured_output=False)
def media():
    note = types.TextResourceContents(uri="file:///note.txt", text="A note")
    blob = types.BlobResourceContents(uri="file:///a.pdf", blob="AAAA", mimeType="application/pdf")
    return [
        types.TextContent(type="text", text="Привет"),
        types.ImageContent(type="image", data="AAAA", mimeType="image/png"),
        types.AudioContent(type="audio", data="AAAA", mimeType="audio/wav"),
        types.ResourceLink(type="resource_link", uri="file:///b.txt", name="b"),
        types.EmbeddedResource(type="resource", resource=note),
        types.EmbeddedResource(type="resource", resource=blob),
    ]


@server.tool()
def fail() -> str:
    raise ValueError("no such room")


@server.tool()
async def crash() -> str:
    await asyncio.sleep(0.1)  # the reply's stream is open by now
    os._exit(1)


server.run(transport)
