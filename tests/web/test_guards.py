"""Who may ask, and from where. No test here opens a socket."""

import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from tests.web.helpers import TOKEN, configure

CHANGES = ["/proposals/1/approve", "/api/proposals/1/approve", "/agents/bot/pause", "/api/agents/bot/pause"]


def unchanged(store):
    return (store.agent("bot").version, store.agent("bot").paused) == (1, False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "box.example"])
def test_any_address_but_loopback_needs_a_token(connect, host):
    with pytest.raises(ep.InputError, match="EDGEPROOF_TOKEN"):
        connect(host=host)


def test_the_command_refuses_before_it_listens(monkeypatch):
    monkeypatch.delenv("EDGEPROOF_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    for flags in (["--host", "0.0.0.0"], ["--token", "short"]):
        result = CliRunner().invoke(app, ["serve", *flags])
        assert result.exit_code == 2
        assert "EDGEPROOF_TOKEN" in result.stderr


def test_without_the_token_nothing_is_shown_or_changed(connect, store):
    client = connect(token=TOKEN)
    for headers in ({}, {"authorization": "Bearer wrong"}, {"cookie": f"edgeproof_session={TOKEN}"}):
        for path in ("/", "/api/agents", "/docs", "/openapi.json", "/agents/bot"):
            assert client.get(path, headers=headers).status_code == 401
        assert {client.post(path, headers=headers).status_code for path in CHANGES} == {401}
    assert unchanged(store)
    assert client.get("/api/agents", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_a_browser_signs_in_with_the_token(connect):
    client = connect(token=TOKEN)
    assert client.post("/login", data={"token": "é"}).status_code == 401
    cookie = client.post("/login", data={"token": TOKEN}, follow_redirects=False).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert client.get("/agents/bot").status_code == 200


@pytest.mark.parametrize(
    "host", ["other.example", "127.0.0.1.other.example", "localhost@other.example", "192.0.2.1", ""]
)
def test_a_foreign_host_header_is_refused(client, store, host):
    assert client.get("/api/agents", headers={"host": host}).status_code == 400
    assert {client.post(path, headers={"host": host}).status_code for path in CHANGES} == {400}
    assert unchanged(store)


def test_with_a_token_it_answers_to_addresses_and_to_the_names_that_are_set(connect, workspace):
    configure(workspace, 'web_allowed_hosts = ["box.example"]')
    with pytest.raises(ep.InputError, match="access token"):
        connect()
    client, hosts = connect(token=TOKEN), ("box.example", "192.0.2.1:8000", "[::1]:8000", "other.example")
    assert [client.get("/login", headers={"host": host}).status_code for host in hosts] == [200, 200, 200, 400]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_site_cannot_make_a_change(client, store, headers):
    assert {client.post(path, headers=headers).status_code for path in [*CHANGES, "/backtest"]} == {403}
    assert unchanged(store)


def test_a_get_changes_nothing(client, store):
    assert {client.get(path).status_code for path in CHANGES} == {405}
    assert unchanged(store)


def test_an_oversized_body_is_refused_whether_or_not_it_says_so(client, store):
    body = b"reason=" + b"x" * 300_000
    for content in (body, iter([body[:1000], body[1000:]])):
        assert client.post("/proposals/1/approve", content=content).status_code == 413
    assert unchanged(store)


def test_a_page_cannot_be_framed_and_runs_no_inline_script(client):
    policy = client.get("/proposals/1").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
    assert "script-src 'self';" in policy


@pytest.mark.parametrize(
    "then", ["/proposals/1", "/?a=b%20c", "//other.example", "/\\other.example", "https://other.example"]
)
def test_signing_in_leads_to_the_page_that_was_asked_for_and_never_elsewhere(connect, then):
    client = connect(token=TOKEN)
    assert 'name="then" value="/backtest?agent=bot"' in client.get("/backtest?agent=bot").text
    answer = client.post("/login", data={"token": TOKEN, "then": then}, follow_redirects=False)
    assert answer.headers["location"] == ("/" if "other" in then else then)
