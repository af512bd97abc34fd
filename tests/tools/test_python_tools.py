"""Tools as people really write them: their errors, values, annotations and event loops."""

from __future__ import annotations

import asyncio
import json
import socket
import threading
import urllib.request
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated

import httpx
import numpy
import pandas
import pytest
import requests
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from support.rig import free_port, plan, step
from taskwood import Agent, InDoubt, ToolContext, read_only
from taskwood.tools.base import Caller
from taskwood.tools.python import invoking

if TYPE_CHECKING:
    from decimal import Decimal

    from not_installed import Ledger

pytestmark = pytest.mark.anyio

ALICE = Caller("run", "call-7", context={"user": "alice"})
CLIENTS = {
    "httpx": lambda url: httpx.post(url, timeout=0.2, trust_env=False).raise_for_status(),
    "requests": lambda url: requests.post(url, timeout=0.2).raise_for_status(),
    "urllib": lambda url: urllib.request.urlopen(url, b"", timeout=0.2),
}


@pytest.fixture
def use(open_box):
    async def use(function, /, **args):
        box = await open_box(function, start=False)
        name = getattr(function, "name", None) or function.__name__
        return await box.call(box.get(name), args, ALICE)

    return use


@pytest.fixture(params=CLIENTS)
def pay(request, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def pay(url: str):
        try:
            CLIENTS[request.param](url)
        except Exception as error:
            raise RuntimeError("The payment failed.") from error

    return pay


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_change_that_got_no_reply_is_in_doubt(use, pay, hangs_up):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def hang_up():
            with server.accept()[0] as connection:
                connection.recv(65536)

        if hangs_up:
            threading.Thread(target=hang_up, daemon=True).start()
        with pytest.raises(InDoubt, match="The payment failed"):
            await use(pay, url=f"http://127.0.0.1:{server.getsockname()[1]}")


async def test_a_change_that_could_not_connect_has_failed(use, pay):
    assert (await use(pay, url=f"http://127.0.0.1:{free_port()}")).is_error


async def test_what_a_status_means(use, pay, site):
    site.pages = {f"/{status}": (status, {"Retry-After": "3"}, b"") for status in (400, 429, 504)}
    results = [await use(pay, url=f"{site.url}/{status}") for status in (400, 429)]
    assert [(each.is_error, each.retry_after) for each in results] == [(True, None), (True, 3)]
    with pytest.raises(InDoubt):
        await use(pay, url=f"{site.url}/504")
    assert (await use(read_only(pay), url=f"{site.url}/504")).is_error


async def test_a_timeout_counts_though_a_later_try_could_not_connect(use):
    def pay():
        try:
            raise httpx.ReadTimeout("slow")
        except httpx.ReadTimeout:
            raise httpx.ConnectError("refused") from None

    async def pay_all():
        raise ExceptionGroup("some failed", [ValueError(), TimeoutError()])

    for each in (pay, pay_all):
        with pytest.raises(InDoubt):
            await use(each)


async def test_a_traceback_goes_to_the_log_without_the_message(use, caplog):
    def fail(key: str):
        raise KeyError(key)

    await use(fail, key="PRIVATE")
    assert "raise KeyError(key)" in caplog.text and "PRIVATE" not in caplog.text


class Unprintable:
    def __str__(self):
        raise ValueError


FRAME = pandas.DataFrame({"who": ["Анна", "Bo"], "sum": [1.5, None], "n": [1, 2]})
ROWS = [{"who": "Анна", "sum": 1.5, "n": 1}, {"who": "Bo", "sum": None, "n": 2}]


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ({date(2026, 3, 2): {1}, (1, 2): b"\xff"}, {"2026-03-02": [1], "1, 2": "\ufffd"}),
        ({numpy.int64(1): numpy.array([[1.0, numpy.nan]])}, {"1": [[1.0, None]]}),
        (numpy.array(["2026-03-02"], "datetime64[ns]"), ["2026-03-02T00:00:00.000000000"]),
        (FRAME, ROWS),
        (FRAME.set_index("who"), ROWS),
        (FRAME[FRAME.n > 1], ROWS[1:]),
        (FRAME.groupby("who").n.sum(), {"Анна": 1, "Bo": 2}),
        (FRAME[["n", "n"]], {"columns": ["n", "n"], "data": [[1, 1], [2, 2]]}),
        (pandas.Series(pandas.to_datetime(["2026-03-02", None])), ["2026-03-02T00:00:00", None]),
        (pandas.DataFrame({"n": range(500)}), [{"n": n} for n in range(500)]),
        ([Unprintable(), numpy.True_], ["<Unprintable>", True]),
    ],
)
async def test_a_result_keeps_its_data(use, value, data):
    def give():
        return value

    assert json.loads((await use(give)).text) == data


async def test_a_result_that_holds_itself_is_still_a_success(use):
    def give():
        ring = [1]
        ring.append(ring)
        return ring

    result = await use(give)
    assert (result.is_error, result.text) == (False, "[1, [...]]")


async def test_generators_are_run_to_their_end(use, open_box):
    def count(to: int) -> Iterator[int]:
        """Count."""
        yield from range(to)

    async def acount(to: int) -> AsyncIterator[int]:
        """Count."""
        for number in range(to):
            yield number

    for each in (count, acount, tool(count), tool(acount)):
        assert (await use(each, to=3)).text == "[0, 1, 2]"
    box = await open_box(acount, start=False)
    assert box.get("acount").output_schema == {"type": "array", "items": {"type": "integer"}}


async def test_an_endless_generator_is_stopped(use, monkeypatch):
    monkeypatch.setattr(invoking, "MAX_YIELDED", 1000)

    def chatter():
        while True:
            yield "more"

    with pytest.raises(InDoubt, match="limit"):
        await use(chatter)


async def test_annotations_that_only_a_type_checker_resolves(use, open_box):
    def post(amount: Decimal, into: list[Ledger], call: ToolContext | None = None) -> Ledger:
        return [type(amount).__name__, into, call.context["user"], call.run_id, call.call_id]

    result = await use(post, amount="1.5", into=["main"])
    assert json.loads(result.text) == ["Decimal", ["main"], "alice", "run", "call-7"]
    properties = (await open_box(post, start=False)).get("post").schema["properties"]
    assert list(properties) == ["amount", "into"] and properties["into"]["type"] == "array"


@dataclass
class Account:
    user: str


async def test_a_langchain_tools_injected_arguments(use, open_box):
    @tool
    def stamp(
        text: str,
        runtime: ToolRuntime[Account],
        user: Annotated[str, InjectedToolArg],
        own_id: Annotated[str, InjectedToolCallId],
        call: ToolContext,
        config: RunnableConfig,
    ) -> dict:
        """Stamp."""
        users = [runtime.context.user, user, call.context["user"], config["configurable"]["user"]]
        return {text: numpy.int64(1), "users": set(users), "id": own_id}

    result = await use(stamp, text="it", user="mallory")
    assert json.loads(result.text) == {"it": 1, "users": ["alice"], "id": "call-7"}
    schema = (await open_box(stamp, start=False)).get("stamp").schema
    assert list(schema["properties"]) == schema["required"] == ["text"]


async def test_an_injected_argument_with_no_value_says_what_to_do(use):
    @tool
    def whose(tenant: Annotated[str, InjectedToolArg]) -> str:
        """Say whose."""

    assert 'context={"tenant"' in (await use(whose)).text


async def test_a_command_gives_its_message(use):
    @tool
    async def note(runtime: ToolRuntime[dict]) -> Command:
        """Note."""
        message = ToolMessage(runtime.context["user"], tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    assert (await use(note)).text == "alice"


async def test_a_langchain_tool_leaves_reporting_to_the_gate(use):
    started = []

    class Watcher(BaseCallbackHandler):
        def on_tool_start(self, serialized, *args, **kwargs):
            started.append(serialized["name"])

    @tool
    def ping() -> str:
        """Ping."""
        return "pong"

    async def call(_):
        return (await use(ping)).text

    assert await RunnableLambda(call).ainvoke(None, {"callbacks": [Watcher()]}) == "pong"
    assert started == []


def test_interrupt_fails_and_says_what_to_do():
    @tool
    def ask() -> str:
        """Ask."""
        return interrupt("Sure?")

    with Agent(tools=[ask]) as agent:
        run = agent.run(plan=plan(step("a", "ask")), yes=True)
    assert run.status == "failed" and "Remove that call" in run.tasks[0].error


async def test_an_async_tool_runs_on_the_loop_of_whoever_awaits():
    loops, steps = [], {"plan": plan(step("w", "where")), "yes": True}

    async def where():
        loops.append(asyncio.get_running_loop())

    async with Agent(tools=[where]) as agent:
        await agent.arun(**steps)
        async for _ in agent.astream(**steps):
            pass
        await agent.aanswer((await agent.arun(plan=steps["plan"])).id, "yes")
        agent.run(**steps)  # this loop is blocked meanwhile
    assert [loop is asyncio.get_running_loop() for loop in loops] == [True, True, True, False]


def test_a_run_outlives_the_loop_that_started_it():
    gone = threading.Event()

    def wait():
        gone.wait(30)

    async def greet():
        return "hello"

    with Agent(tools=[wait, greet]) as agent:
        steps = plan(step("w", "wait"), step("g", "greet", ["w"]))
        run = asyncio.run(agent.arun(plan=steps, yes=True, wait=False))
        gone.set()
        assert agent.execute(run.id).tasks[1].result == "hello"
