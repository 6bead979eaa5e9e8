import json
import socket
import subprocess
import sys
import traceback

import pytest

from edgeproof.errors import InputError, ServiceError
from edgeproof.llm.answers import portable_schema
from edgeproof.llm.bill import bill_warnings
from edgeproof.llm.model import Model
from edgeproof.llm.wire.providers import PROVIDERS
from edgeproof.retries import model_wait
from tests import model_server as faults
from tests.llm.asking import ANSWER, NAMES, Verdict, ask, question
from tests.model_server import http_error, in_turn

HOSTED = ["anthropic", "openai", "openrouter"]
KEYS = {provider: f"sk-{provider}-made-up-0123456789" for provider in HOSTED}
SCHEMA = portable_schema(Verdict)
FORMAT = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": SCHEMA}}
BODIES = {
    "anthropic": {
        "model": "claude-haiku-4-5",
        "max_tokens": 4096,
        "system": "Judge trades.",
        "messages": question()[1:],
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    },
    "openai": {
        "model": "gpt-4o-mini",
        "messages": question(),
        "response_format": FORMAT,
        "max_completion_tokens": 4096,
    },
    "openrouter": {
        "model": "openai/gpt-4o-mini",
        "messages": question(),
        "response_format": FORMAT,
        "max_tokens": 4096,
        "provider": {"require_parameters": True},
    },
    "ollama": {
        "model": "llama3.2:3b",
        "messages": question(),
        "format": SCHEMA,
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": 16384, "num_predict": 4096},
    },
}

every_provider = pytest.mark.parametrize("provider", NAMES)


@pytest.fixture
def keys(monkeypatch):
    for provider, key in KEYS.items():
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", key)


def chat(content, finish_reason="stop", **more):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return faults.raw_body(json.dumps({"choices": [choice], **more}))


@every_provider
def test_the_request_has_the_providers_shape(model, model_server, provider):
    call = ask(model(provider))
    assert [request.body for request in model_server.requests] == [BODIES[provider]]
    assert (call.outcome, call.answer, call.replayed) == ("ok", Verdict(**ANSWER), False)
    assert (call.input_tokens, call.output_tokens, call.served_by) == (6, 20, BODIES[provider]["model"])
    assert call.latency_ms > 0
    assert (call.cost_usd == 0) == (provider == "ollama")


@every_provider
def test_429_and_5xx_are_retried(model, model_server, provider):
    model_server.script = in_turn(http_error(429), http_error(500), http_error(529), ANSWER)
    assert ask(model(provider)).outcome == "ok"
    assert len(model_server.requests) == 4


def test_waits_double_unless_the_server_names_one():
    assert 4 <= model_wait(3) <= 8
    assert [model_wait(3, header) for header in ("0", "1.5", "9999")] == [0, 1.5, 9999]


@every_provider
@pytest.mark.parametrize(
    ("fault", "outcome", "detail", "requests"),
    [
        (http_error(503), "provider_error", "HTTP 503: scripted error", 3),
        (http_error(400), "provider_error", "HTTP 400: scripted error", 1),
        (faults.TIMEOUT, "provider_error", "timed out", 1),
        (faults.DISCONNECT, "provider_error", "connection was lost", 1),
        (faults.error_inside_200(400), "provider_error", "upstream failed", 1),
        (faults.raw_body("<html>"), "provider_error", "not a reply", 1),
        (faults.raw_body('{"choices": [], "content": 1}'), "provider_error", "not a reply", 1),
        (faults.TRUNCATION, "truncated", "max_output_tokens", 1),
        (faults.INVALID_JSON, "invalid", "no JSON answer", 1),
        (ANSWER | {"quality": 6}, "invalid", "quality", 1),
    ],
)
def test_failures_are_outcomes(model, model_server, provider, fault, outcome, detail, requests):
    model_server.script = in_turn(fault)
    call = ask(model(provider, model_retries=2, model_timeout_seconds=0.2 if fault == faults.TIMEOUT else 30))
    assert (call.outcome, call.answer, len(model_server.requests)) == (outcome, None, requests)
    assert detail in call.detail


@pytest.mark.parametrize("provider", HOSTED)
def test_a_refusal_is_kept_raw_and_paid_for(model, model_server, provider):
    model_server.script = in_turn(faults.REFUSAL)
    call = ask(model(provider))
    assert (call.outcome, call.text) == ("refused", faults.REFUSAL.text)
    assert call.cost_usd > 0


@pytest.mark.parametrize(("stop", "outcome"), [("length", "truncated"), ("error", "provider_error")])
def test_valid_json_is_no_answer_unless_the_model_finished(model, model_server, stop, outcome):
    model_server.script = in_turn(chat(json.dumps(ANSWER), stop))
    call = ask(model())
    assert (call.outcome, call.answer) == (outcome, None)


def test_openrouter_errors_inside_200_are_read_by_their_code(model, model_server):
    in_choice = faults.raw_body('{"choices": [{"error": {"code": 429, "message": "slow down"}}]}')
    model_server.script = in_turn(faults.error_inside_200(502), in_choice, ANSWER, http_error(403, "input was flagged"))
    assert [ask(model("openrouter"), number).outcome for number in range(2)] == ["ok", "refused"]


def test_a_cost_that_the_provider_reports_is_used(model, model_server):
    model_server.script = in_turn(chat(json.dumps(ANSWER), usage={"prompt_tokens": 5, "cost": 0.25}))
    assert ask(model("openrouter")).cost_usd == 0.25


def test_an_answer_without_usage_is_not_free(model, model_server):
    model_server.script = in_turn(chat(json.dumps(ANSWER)))
    assert ask(model()).cost_usd is None


@every_provider
@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (http_error(401), ServiceError, "did not accept the key"),
        (http_error(429, "insufficient_quota"), ServiceError, "out of credit"),
        (http_error(404), InputError, "does not serve this model"),
        (faults.TOO_LONG, InputError, "longer than the context"),
    ],
)
def test_what_would_fail_every_call_stops_at_once(model, model_server, provider, fault, error, words):
    model_server.script = in_turn(fault)
    with pytest.raises(error, match=words):
        ask(model(provider))
    assert len(model_server.requests) == 1


@every_provider
def test_an_unreachable_server_is_named(model, provider):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ServiceError, match=f"cannot reach {url}"):
            ask(model(provider, base_url=url))


def test_long_prompts_through_ollamas_openai_endpoint_are_doubted(model, model_server):
    model_server.script = in_turn(
        chat(json.dumps(ANSWER), system_fingerprint="fp_ollama", usage={"prompt_tokens": 900})
    )
    doubted = model().call([{"role": "user", "content": "word " * 800}], Verdict)
    assert "may have cut" in next(bill_warnings([doubted]))
    with pytest.raises(InputError, match="read only 900 tokens"):
        model().call([{"role": "user", "content": "word " * 1000}], Verdict)


@pytest.mark.parametrize("provider", HOSTED)
def test_a_missing_key_names_its_variable(provider):
    with pytest.raises(InputError, match=f"Set {provider.upper()}_API_KEY"):
        PROVIDERS[provider].key(None)


@pytest.mark.usefixtures("keys")
def test_an_address_of_another_provider_is_refused():
    with pytest.raises(InputError, match="belongs to openrouter"):
        PROVIDERS["openai"].key(PROVIDERS["openrouter"].url)


@pytest.mark.usefixtures("keys")
@every_provider
def test_a_provider_gets_its_own_key_and_no_other(model, model_server, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-made-up")
    ask(model(provider))
    sent = str(model_server.requests)
    assert [owner for owner, key in KEYS.items() if key in sent] == [provider] * (provider in KEYS)
    assert ("org-made-up" in sent) == (provider == "openai")


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize("provider", HOSTED)
def test_an_echoed_key_reaches_no_file_call_or_error(model, model_server, tmp_path, provider):
    echo = f"bad key {KEYS[provider]}"
    model_server.script = in_turn(
        echo, http_error(400, "x" * 275 + echo), faults.raw_body(echo), *(http_error(s, echo) for s in (401, 403, 404))
    )
    asked = model(provider)
    seen = [repr(ask(asked, number)) for number in range(3)]
    for number in range(3, 6):
        with pytest.raises((ServiceError, InputError)) as caught:
            ask(asked, number)
        assert caught.value.__context__ is None
        seen += traceback.format_exception(caught.value)
    seen += [file.read_bytes().decode("latin-1") for file in tmp_path.iterdir()]
    assert "bad key [key]" in "".join(seen)
    assert KEYS[provider][:9] not in "".join(seen)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("gpt-4o", {}, "PROVIDER/NAME"),
        ("antropic/x", {}, "Did you mean 'anthropic'"),
        ("ollama/x", {"base_url": "localhost:11434"}, "write it like http"),
        ("ollama/x", {"base_url": "http://me:secret@localhost"}, "^(?!.*secret).*leave out the password"),
        ("ollama/x", {"model_cutoff": "June"}, "as a date"),
        ("ollama/x", {"offline": True, "fresh": True}, "Choose one"),
        ("ollama/x", {"budget": 1}, "Did you mean 'budget_usd'"),
    ],
)
def test_bad_settings_get_one_message(name, settings, words):
    with pytest.raises(InputError, match=words):
        Model(name, **settings)


@pytest.mark.parametrize("messages", ["Buy?", [], [{"role": "tool", "content": "x"}], [{"role": "user"}]])
def test_malformed_messages_are_refused(model, messages):
    with pytest.raises(InputError, match="role"):
        model().call(messages, Verdict)


def test_making_a_model_imports_no_sdk_and_writes_nothing(tmp_path):
    code = "import sys; from edgeproof.llm.model import Model; Model('openai/x', recordings='r'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"openai", "anthropic", "httpx", "genai_prices"} & set(modules)
    assert list(tmp_path.iterdir()) == []
