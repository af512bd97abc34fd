"""Every request goes to a server that the test starts on loopback."""

import gzip
import json
import os
import ssl
import subprocess

import httpx
import pytest

from support.documents import pdf
from taskwood.tools.base import Caller, Denied
from taskwood.tools.builtin import addresses, fetch, search

pytestmark = pytest.mark.anyio

HTML = {"Content-Type": "text/html"}
PAGE = """<html><head><meta charset="windows-1251"><title>Новости</title><script>var x</script>
<body><nav>Menu</nav><main><h2>Сегодня</h2><p>См. <a href="more">my_page</a>.</main>Adverts"""

STREAMED = b"""<main><p>Rooms</p><!--$?--><template id="B:0"></template><p>One moment</p><!--/$-->
<p>Book one</p></main><div hidden id="S:0">Oak and <template id="P:1"></template></div>
<span hidden id="S:1">Birch</span><div hidden>A closed dialog</div>"""


@pytest.fixture
async def box(open_box):
    return await open_box(allow_private_urls=True, start=False)


@pytest.fixture
async def guarded(open_box, site, monkeypatch):
    """The guard is on, names resolve as `answers` says, and only 127.0.0.1 counts as public."""

    async def resolve(host):
        if host not in box.answers:
            raise httpx.ConnectError("not found")
        return box.answers[host].pop(0)

    monkeypatch.setattr(addresses, "resolve", resolve)
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    monkeypatch.setenv("no_proxy", "*")
    box = await open_box(start=False)
    return box


async def test_a_page_is_made_readable_and_cached_within_a_run(box, site):
    site.pages["/old"] = (302, {"Location": "/news/"}, b"")
    site.pages["/news/"] = (200, HTML, PAGE.encode("cp1251"))
    expected = f"# Новости\n\n## Сегодня\n\nСм. [my_page]({site.url}/news/more)."
    one, other = Caller("one"), Caller("other")
    for caller in (one, one, other):
        result = await box.call(box.get("web_fetch"), {"url": f"{site.url}/old"}, caller)
        assert result.text == expected
    assert len(site.seen) == 4


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({"Content-Type": "application/json"}, '{"a": "<б>"}'.encode(), '{"a": "<б>"}'),
        ({"Content-Type": "text/plain; charset=koi8-r"}, "да".encode("koi8-r"), "да"),
        ({"Content-Type": "text/plain; charset=nonsense"}, b"yes", "yes"),
        (HTML, b"<div>" * 3000 + b"deep", "deep"),
        (HTML, STREAMED, "Rooms\n\nOak and Birch\n\nBook one"),
        (
            HTML,
            b"<main>Loading...</main><div hidden><p>Oak is free</div>",
            "Loading...\n\nOak is free",
        ),
        (HTML, b"<p>Oak is free<div hidden>Birch is not</div>", "Oak is free"),
    ],
    ids=["json", "charset", "bad-charset", "deep", "streamed", "loading", "hidden"],
)
async def test_other_kinds_of_text(box, site, headers, body, expected):
    site.pages["/"] = (200, headers, body)
    assert (await box.use("web_fetch", url=site.url)).text == expected


async def test_a_document_is_read_as_text(box, site):
    site.pages["/paper"] = (200, {"Content-Type": "application/pdf"}, pdf(["Oak is free"]))
    assert "Oak is free" in (await box.use("web_fetch", url=f"{site.url}/paper")).text


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "404"),
        ((302, {"Location": "/"}, b""), "redirects"),
        ((302, {"Location": "ftp://127.0.0.1/"}, b""), "not an http"),
        ((200, {"Content-Type": "audio/wav"}, bytes(range(256))), "audio/wav"),
        ((200, HTML, b"<script>draw()</script>"), "JavaScript"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(fetch.MAX_DOWNLOAD + 1))), "over"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "compressed"),
    ],
)
async def test_a_page_that_cannot_be_read_is_an_error(box, site, page, cause):
    site.pages["/"] = page
    result = await box.use("web_fetch", url=site.url)
    assert result.is_error and cause in result.text


@pytest.mark.parametrize(
    ("status", "asked", "wait"),
    [
        (429, {}, 0),
        (429, {"Retry-After": "3"}, 3),
        (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        (503, {}, None),
    ],
)
async def test_a_rate_limit_says_how_long_to_wait_and_is_not_cached(box, site, status, asked, wait):
    site.pages["/"] = [(status, asked, b""), (200, {}, b"here")]
    fetching = box.get("web_fetch"), {"url": site.url}, Caller("run")
    assert (await box.call(*fetching)).retry_after == wait
    assert (await box.call(*fetching)).text == "here"


@pytest.fixture
def proxy(site, monkeypatch):
    """The site is also the proxy: what comes through it has a whole URL for a path."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", site.url)
    return site


async def test_a_proxy_is_used_for_the_outside_and_not_for_this_machine(box, proxy):
    proxy.pages["http://site.test/"] = (302, {"Location": f"{proxy.url}/near"}, b"")
    proxy.pages["/near"] = (200, {}, b"hello")
    assert (await box.use("web_fetch", url="http://site.test/")).text == "hello"


async def test_the_guard_holds_behind_a_proxy(guarded, proxy):
    guarded.answers = {"site.test": [["127.0.0.1"]], "inner.test": [["::ffff:127.0.0.1"]]}
    for host in ("site.test", "unknown.test"):
        proxy.pages[f"http://{host}/"] = (200, {}, b"hello")
        assert (await guarded.use("web_fetch", url=f"http://{host}/")).text == "hello"
    for host in ("inner.test", "wiki", "wiki.corp"):
        with pytest.raises(Denied):
            await guarded.use("web_fetch", url=f"http://{host}/")
    assert len(proxy.seen) == 2


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_loopback_is_refused_by_default(open_box, site, host):
    box = await open_box(start=False)
    with pytest.raises(Denied, match="TASKWOOD_ALLOW_PRIVATE_URLS"):
        await box.use("web_fetch", url=f"http://{host}:{site.server_port}/")
    assert site.seen == []


async def test_the_address_that_was_checked_is_the_one_used(guarded, site):
    guarded.answers = {"site.test": [["127.0.0.1"]]}  # a second look-up would fail
    site.pages["/"] = (200, {}, b"hello")
    host = f"site.test:{site.server_port}"
    assert (await guarded.use("web_fetch", url=f"http://{host}/")).text == "hello"
    assert site.seen[0].headers["Host"] == host


async def test_a_certificate_is_checked_against_the_name(guarded, site, tmp_path, monkeypatch):
    subprocess.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
        " -subj /CN=site.test -addext subjectAltName=DNS:site.test",
        shell=True,
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    guarded.answers = {"site.test": [["127.0.0.1"]], "other.test": [["127.0.0.1"]]}
    site.pages["/"] = (200, {}, b"hello")
    assert (await guarded.use("web_fetch", url=f"site.test:{site.server_port}")).text == "hello"
    wrong = await guarded.use("web_fetch", url=f"other.test:{site.server_port}")
    assert wrong.is_error and "mismatch" in wrong.text


async def test_each_redirect_is_checked_anew(guarded, site):
    guarded.answers = {"site.test": [["127.0.0.1"], ["127.0.0.1", "::ffff:127.0.0.1"]]}
    site.pages["/"] = (302, {"Location": "/inner"}, b"")
    with pytest.raises(Denied):
        await guarded.use("web_fetch", url=f"http://site.test:{site.server_port}/")
    assert [request.path for request in site.seen] == ["/"]


def test_which_addresses_are_public():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
        255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1
        64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1"""
    public = ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]
    assert list(filter(addresses.is_public, [*private.split(), *public])) == public


async def test_searxng(open_box, site):
    hit = {"title": "Заголовок", "url": "https://a.test", "content": "Text", "score": 1}
    site.pages["/search"] = [(200, {}, {"results": [hit]}), (200, {}, {"results": []})]
    box = await open_box(searxng_url=f"{site.url}/", start=False)
    result = await box.use("web_search", query="a b")
    assert result.text == '[{"title": "Заголовок", "url": "https://a.test", "snippet": "Text"}]'
    assert site.seen[0].path == "/search?q=a+b&format=json"
    assert (await box.use("web_search", query="nothing")).is_error


async def test_searxng_also_answers_outside_its_results(open_box, site):
    infobox = {"infobox": "Oak", "content": "A tree", "urls": [{"url": "https://oak.test"}]}
    answers = ["42", {"answer": "Forty-two", "url": "https://sum.test"}]
    site.pages["/search"] = (200, {}, {"results": [], "answers": answers, "infoboxes": [infobox]})
    box = await open_box(searxng_url=site.url, start=False)
    hits = json.loads((await box.use("web_search", query="q")).text)
    assert [(hit["snippet"], hit["url"]) for hit in hits] == [
        ("Forty-two", "https://sum.test"),
        ("A tree", "https://oak.test"),
        ("42", ""),
    ]


async def test_brave_gets_a_query_that_it_takes_and_its_limit_is_reported(
    open_box, site, monkeypatch
):
    monkeypatch.setattr(search, "BRAVE_URL", f"{site.url}/web")
    hit = {"title": "A", "url": "https://a.test", "description": "<strong>R</strong>&amp;D"}
    site.pages["/web"] = [(429, {"Retry-After": "7"}, b""), (200, {}, {"web": {"results": [hit]}})]
    box = await open_box(brave_api_key="brave-key", start=False)
    assert (await box.use("web_search", query="q " * 60)).retry_after == 7
    assert json.loads((await box.use("web_search", query="q" * 500)).text)[0]["snippet"] == "R&D"
    assert [request.path.count("q") - 1 for request in site.seen] == [50, 400]
    assert site.seen[1].headers["X-Subscription-Token"] == "brave-key"


def researched(text, status="completed"):
    sources = [{"id": 3, "url": "https://x.test", "title": "About"}]
    output = [
        {"type": "search_results", "results": sources},
        {"type": "message", "content": [{"type": "output_text", "text": text}]},
    ]
    return 200, {}, {"status": status, "output": output}


@pytest.mark.parametrize(
    ("page", "is_error", "expected"),
    [
        (researched("In 2015 [3]."), False, "In 2015 [3].\n\nSources:\n[3] About https://x.test"),
        (researched(" "), True, "found nothing"),
        (researched("Half a", "failed"), True, "failed"),
        (
            (401, {}, b"bad key pplx-secret"),
            True,
            "[secret hidden by Taskwood] Check PERPLEXITY_API_KEY",
        ),
        ((200, {}, b"<html>"), True, "TASKWOOD_RESEARCH_BASE_URL"),
    ],
)
async def test_research(open_box, site, page, is_error, expected):
    site.pages["/v1/agent"] = page
    box = await open_box(perplexity_api_key="pplx-secret", research_base_url=site.url, start=False)
    result = await box.use("research", query="company X")
    assert result.is_error == is_error and expected in result.text
    (request,) = site.seen
    assert json.loads(request.body) == {"input": "company X", "preset": "fast"}
    assert request.headers["Authorization"] == "Bearer pplx-secret"
