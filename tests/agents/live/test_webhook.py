"""Signatures, headers, the filter and the template, and the example receiver."""

import base64
import hmac
import json
import runpy
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from edgeproof.agents.live.delivery.webhook import SECRET
from edgeproof.agents.live.messages import ACTIONS, FIELDS, announce
from edgeproof.agents.store import wall_clock
from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, MINUTE, floor_time
from tests.agents.live.helpers import HOME, STEP, live, logged, replay, strategy_of, write_data
from tests.service_server import serve

KEY = bytes(range(32))
SIGNING = f"whsec_{base64.b64encode(KEY).decode()}"
RECEIVER = Path(__file__).parents[3] / "examples" / "receiver.py"


@pytest.fixture
def hook():
    with serve(lambda request: (200, {})) as server:
        yield server


def configure(settings, template=None):
    HOME.mkdir(exist_ok=True)
    if template is not None:
        (HOME / "body.json").write_text(template if isinstance(template, str) else json.dumps(template))
        settings = f'webhook_template = "body.json"\n{settings}'
    (HOME / "edgeproof.toml").write_text(settings)


def trade(desk, token="A", prices=(1, 1, 2, 2)):
    for price in prices:
        desk.snapshot(**{token: price})
        desk.run_jobs()


def test_every_try_is_signed_and_keeps_its_id_across_a_restart(hook, monkeypatch):
    monkeypatch.setenv(SECRET, SIGNING)
    hook.answer = lambda request: (503, {})
    with live(webhook=hook.url) as desk:
        desk.add()
        trade(desk, prices=[1])
        hook.answer = lambda request: (200, {})
        desk.restart()
        desk.run_jobs()
    assert hook.requests[0].headers["webhook-id"] == hook.requests[1].headers["webhook-id"] == logged()[0]["id"]
    for request in hook.requests:
        signed = f"{request.json['id']}.{request.headers['webhook-timestamp']}.".encode() + request.body
        assert (
            request.headers["webhook-signature"]
            == f"v1,{base64.b64encode(hmac.digest(KEY, signed, 'sha256')).decode()}"
        )


@pytest.mark.parametrize("status", [301, 307, 308, 401, 404])
def test_a_wrong_address_or_key_keeps_every_message_and_no_secret_goes_astray(hook, monkeypatch, status):
    monkeypatch.setenv(SECRET, SIGNING)
    monkeypatch.setenv("BOT_TOKEN", "sesame")
    configure('webhook_headers = { Authorization = "Bearer {{env.BOT_TOKEN}}" }')
    problems = []
    with serve(lambda request: (200, {})) as elsewhere, live(webhook=hook.url, on_problem=problems.append) as desk:
        hook.answer = lambda request: (status, {}, {"Location": elsewhere.url})
        desk.add()
        trade(desk)
        desk.clock.now += HOUR
        desk.run_jobs()
        assert [f"HTTP {status}, so messages wait" in problem for problem in problems] == [True, True]
        assert logged("heartbeat")[-1]["undelivered"] > 0
        hook.answer, hook.requests = lambda request: (200, {}), []
        desk.clock.now += MINUTE
        desk.worker.tick()
        desk.run_jobs()
        assert [request.json["id"] for request in hook.requests] == [message["id"] for message in logged()]
        assert "close" in [request.json["action"] for request in hook.requests]
        assert {request.headers["authorization"] for request in hook.requests} == {"Bearer sesame"}
        assert elsewhere.requests == []
        kept = b"".join(file.read_bytes() for file in HOME.rglob("*") if file.is_file())
        assert b"sesame" not in kept
        assert SIGNING[6:].encode() not in kept


@pytest.mark.parametrize("token", ["A", '","side":"sell', "{{env.BOT_TOKEN}}", "a\\1\n</b>\u2028é", "123"])
def test_a_template_gives_the_receivers_shape_and_text_stays_text(hook, monkeypatch, token):
    monkeypatch.setenv("BOT_TOKEN", "sesame")
    shape = {
        "side": "{{ action | open=buy, close=sell }}",
        "order": {"pair": "{{symbol}}", "usd": "{{size_usd}}", "tags": ["{{symbol}} for {{size_usd}}", 7]},
        "key": "{{env.BOT_TOKEN}}",
    }
    configure('webhook_actions = ["open", "close"]', shape)
    with live(webhook=hook.url) as desk:
        desk.add()
        trade(desk, token)
    assert [request.json for request in hook.requests] == [
        {"side": "buy", "order": {"pair": token, "usd": 500.0, "tags": [f"{token} for 500.0", 7]}, "key": "sesame"},
        {"side": "sell", "order": {"pair": token, "usd": None, "tags": [f"{token} for ", 7]}, "key": "sesame"},
    ]
    assert logged("opened")


@pytest.mark.parametrize(("side", "posted"), [("{{action | open=buy}}", []), ("{{side | short=sell}}", ["sell"])])
def test_a_short_entry_never_goes_out_as_a_purchase(hook, side, posted):
    configure('webhook_actions = ["open"]', {"side": side})
    with live(webhook=hook.url) as desk:
        announce(desk.worker.store, "bot", desk.clock.now, "open", side="short")
        desk.run_jobs()
        desk.worker.tick()
    assert [request.json["side"] for request in hook.requests] == posted
    assert ["opens a short" in message["message"] for message in logged("error")] == ([] if posted else [True])


def test_a_stale_entry_does_not_pass_a_filter_for_entries(hook):
    configure('webhook_actions = ["open"]', {"buy": "{{symbol}}"})
    with live(webhook=hook.url) as desk:
        desk.add()
        desk.snapshot(A=1)
        desk.clock.now += STEP
        desk.run_jobs()
    assert (len(logged("open")), hook.requests) == (1, [])


@pytest.mark.parametrize(
    ("settings", "template", "secret", "said"),
    [
        ('webhook_actions = ["clsoe"]', None, None, "unknown action"),
        ('webhook_headers = { X-Key = "{{env.ABSENT}}" }', None, None, "ABSENT is not set"),
        ('webhook_headers = { X-Key = "{{symbol}}" }', None, None, "name an environment variable"),
        ('webhook_headers = { X-Key = "{{env.TWO_LINES}}" }', None, None, "line break"),
        ('webhook_headers = { Webhook-Id = "1" }', None, None, "cannot be set"),
        ("", '{"a": {{action}}}', None, "in quotes"),
        ("", {"a": "{{action}} {{symbl}}"}, None, "Did you mean 'symbol'"),
        ("", {"a": "{{action}"}, None, "not closed"),
        ("", {"a": "{{action|upper}}"}, None, "long=buy"),
        ("", {"{{action}}": 1}, None, "a key cannot"),
        ("", {"buy": "{{symbol}}"}, None, "would look like an order"),
        ("", "[" * 50 + "]" * 50, None, "nested"),
        ("", None, "", "base64"),
        ("", None, "open sesame!", "base64"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_start(hook, monkeypatch, settings, template, secret, said):
    monkeypatch.setenv("TWO_LINES", "sesame\r\nX-Other: 1")
    if secret is not None:
        monkeypatch.setenv(SECRET, secret)
    configure(settings, template)
    with pytest.raises(InputError, match=said) as refusal, live(webhook=hook.url):
        pass
    assert "sesame" not in str(refusal.value)


def test_a_template_can_name_whatever_a_message_holds(store):
    for kind in (kinds := ("callback", "tokens", "trend")):
        store.add(kind, strategy_of(kind), by="ann")
    replay(*(write_data(kind, 0.2) for kind in kinds))
    assert {key for message in logged() for key in message} <= {*FIELDS}
    assert {message["action"] for message in logged()} <= {*ACTIONS}


@contextmanager
def example_receiver(acted):
    with runpy.run_path(str(RECEIVER))["receiver"](SIGNING, 0, act=acted.append) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_example_receiver_acts_once_on_what_is_signed_and_current(monkeypatch):
    monkeypatch.setenv(SECRET, SIGNING)
    acted = []
    with example_receiver(acted) as url, live(webhook=url) as desk:
        desk.add()
        trade(desk)  # Its clock is in the past, so to the receiver this entry is stale.
        assert [each["action"] for each in acted if each["agent"]] == ["opened", "close", "closed"]
        desk.time = floor_time(wall_clock(), STEP)
        trade(desk, "B", [1])
        assert [each["symbol"] for each in acted if each["action"] == "open"] == ["B"]

        before = list(acted)
        desk.store.db.run("UPDATE messages SET delivery = 'due'")
        announce(desk.store, "bot", desk.time, "close", replay=True)
        desk.run_jobs()
        assert not desk.store.db.one("SELECT 1 FROM messages WHERE delivery != 'sent'")
        body, headers = desk.worker.webhook.request({"id": "new", "action": "close"})
        with httpx.Client(trust_env=False) as client:
            assert client.post(url, content=body.replace(b"close", b"open"), headers=headers).status_code == 401
            assert client.post(url, content=body).status_code == 401
        assert acted == before
