"""Which addresses go through the environment's proxy. Nothing is sent."""

import os

import pytest

from taskwood.network import proxy_for


@pytest.fixture(autouse=True)
def no_proxy_of_this_machines(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "host", ["localhost:11434", "LocalHost.", "app.localhost", "127.0.0.2", "[::1]:80", "0.0.0.0"]
)
def test_this_machine_is_reached_directly(monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test:3128")
    assert proxy_for(f"http://{host}/v1") is None


@pytest.mark.parametrize(
    ("variable", "value", "proxy"),
    [
        ("HTTPS_PROXY", "http://me:pw@proxy.test:3128", "http://me:pw@proxy.test:3128"),
        ("https_proxy", "proxy.test:3128", "http://proxy.test:3128"),
        ("ALL_PROXY", "socks://proxy.test:1080/", "socks5://proxy.test:1080/"),
        ("HTTP_PROXY", "http://proxy.test:3128", None),
    ],
)
def test_the_outside_is_reached_through_its_schemes_proxy(monkeypatch, variable, value, proxy):
    monkeypatch.setenv(variable, value)
    assert proxy_for("https://localhost.example.test/v1") == proxy


def test_no_proxy_is_obeyed(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "other.test, .office.test")
    assert proxy_for("https://me@models.office.test:8443/v1") is None
    assert proxy_for("https://example.test") == "http://proxy.test:3128"
