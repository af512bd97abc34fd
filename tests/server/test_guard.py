import json

import httpx
import pytest

from support.rig import step
from taskwood import ConfigurationError
from taskwood.server import create_app
from taskwood.server.guard import BODY_LIMIT

JSON = {"Content-Type": "application/json"}
BEARER = {"Authorization": "Bearer open-sesame"}
LOOK = [step("a", "lookup", key="a")]


def test_bad_bodies_are_refused_with_the_reason(api, tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(LOOK))
    for body, words in [
        ({"plan": "plan.json"}, "send the plan itself"),
        ({"plan": LOOK, "workspace": "elsewhere"}, "'workspace' is no key"),
        ({"plan": LOOK, "yes": "no"}, "'yes': Input should be a valid boolean"),
        ({"plan": LOOK, "runId": "../up"}, "is no run id"),
        ({"plan": [{"tool": "lookop"}]}, "lookup"),
        ({}, "Nothing to do"),
        ([], "must be a JSON object"),
        (b"", "must be a JSON object"),
        (b"{not json", "not JSON"),
        (b"\xff\xfe\xfd", "body"),
        (b"[" * 100_000, "body"),
        (b'{"request": "x", "inputs": {"n": NaN}}', "not JSON data"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body)
        reply = api.post("/api/runs", content=content, headers=JSON)
        assert (reply.status_code, reply.json()["success"]) == (400, False), reply.text
        assert words in reply.json()["error"]
    as_a_form = api.post("/api/runs", content=json.dumps({"plan": LOOK}))
    assert "Content-Type" in as_a_form.json()["error"]
    assert api.get("/api/runs").json()["runs"] == []


def test_what_does_not_exist_is_a_404(api):
    for path in ["/api/runs/none/events", "/api/runs/%00", "/docs", "/redoc", "/page/..%2Fapp.py"]:
        reply = api.get(path)
        assert (reply.status_code, reply.json()["success"]) == (404, False), path
    for action in ["execute", "cancel", "retry", "answers"]:
        assert api.post(f"/api/runs/none/{action}", json={"text": "yes"}).status_code == 404


def test_a_body_over_5_mb_is_refused_whole_or_in_chunks(api):
    fits = json.dumps({"plan": LOOK, "start": False}).encode().ljust(BODY_LIMIT)
    for content, status in [(fits, 202), (fits + b" ", 413), (iter([fits, b" "]), 413)]:
        assert api.post("/api/runs", content=content, headers=JSON).status_code == status
    assert len(api.get("/api/runs").json()["runs"]) == 1


def test_only_the_servers_own_page_may_call_it(api):
    port = api.base_url.port
    for headers, status in [
        ({"Origin": f"http://127.0.0.1:{port}"}, 200),
        ({"Host": f"LocalHost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Host": f"[::1]:{port}"}, 200),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "[::1"}, 403),
    ]:
        assert api.get("/api/runs", headers=headers).status_code == status, headers


def test_the_token_guards_every_route_but_health(serving):
    api = serving(api_token="open-sesame")
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        for method in methods:
            assert api.request(method, path).status_code == (200 if path == "/api/health" else 401)
    for given in [b"Bearer open", b"Basic open-sesame", b"Bearer", "Bearer ключ".encode()]:
        assert api.get("/api/runs", headers={"Authorization": given}).status_code == 401
    assert api.get("/api/runs", headers=BEARER).status_code == 200
    assert [api.get(path).status_code for path in ("/", "/page/main.js")] == [200, 200]


def test_another_name_needs_a_token_and_leave(serving):
    with pytest.raises(ConfigurationError, match="TASKWOOD_API_TOKEN"):
        serving(allowed_hosts=["agent.example"])
    api = serving(allowed_hosts=["Agent.example"], api_token="open-sesame")
    for host, status in [("agent.example", 200), ("192.0.2.1:80", 200), ("other.example", 403)]:
        headers = BEARER | {"Host": host, "Origin": f"https://{host}"}
        assert api.get("/api/runs", headers=headers).status_code == status


@pytest.mark.anyio
async def test_an_app_without_a_token_serves_no_other_machine(desk):
    """Whoever runs `create_app` under their own server can bind it to any address."""
    app = create_app(desk.agent)
    for client, status in [("192.0.2.1", 403), ("::ffff:127.0.0.1", 200)]:
        transport = httpx.ASGITransport(app, client=(client, 1))
        async with httpx.AsyncClient(transport=transport) as in_process:
            assert (await in_process.get("http://localhost/api/runs")).status_code == status


def test_the_page_may_load_nothing_from_elsewhere(api):
    policy = api.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "http" not in policy and "*" not in policy
