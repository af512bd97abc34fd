"""Bad settings for Postgres. None of this needs a server."""

import asyncio
import socket
import sys
import traceback
from contextlib import closing

import pytest

from support.rig import free_port
from taskwood import Agent, ConfigurationError, StoreError
from taskwood.store.opening import open_postgres


def refusal(url, kind):
    with pytest.raises(kind) as caught, Agent(database_url=url) as agent:
        agent.history()
    whole = "".join(traceback.format_exception(caught.value))
    assert "hunter" not in whole and "s3cret" not in whole
    return str(caught.value)


@pytest.mark.parametrize(
    "password", ["hunter@s3cret", "hunter/s3cret", "1/s3cret", "hunter%s3cret", "1/s?s3cret"]
)
def test_a_password_that_breaks_the_url_is_not_echoed(password):
    url = f"postgresql://me:{password}@127.0.0.1:{free_port()}/db"
    assert "%40" in refusal(url, ConfigurationError)


@pytest.mark.parametrize("form", ["me:s3cret@{}/db", "me@{}/db?password=s3cret"])
def test_a_database_that_is_down_is_named_without_its_password(form):
    place = f"127.0.0.1:{free_port()}"
    message = refusal("postgresql://" + form.format(place), StoreError)
    assert f"postgresql://me@{place}/db" in message and "server is running" in message


@pytest.mark.anyio
async def test_work_in_the_queue_does_not_wait_in_turn_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2"
        with closing(open_postgres(url)) as database:
            checks = [database.run(database.check) for _ in range(10)]
            errors = await asyncio.gather(*checks, return_exceptions=True)
        assert all(isinstance(e, StoreError) and "timeout" in str(e) for e in errors)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg_pool", None)
    url = f"postgresql://127.0.0.1:{free_port()}/db"
    assert "`postgres` extra" in refusal(url, ConfigurationError)
