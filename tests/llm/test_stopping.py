import time

import pytest

from edgeproof.errors import ServiceError
from edgeproof.llm import patience
from edgeproof.llm.wire import service
from tests.llm.asking import ANSWER, ask
from tests.model_server import DISCONNECT, INVALID_JSON, TIMEOUT, TRUNCATION, http_error, in_turn

HOPELESS = [
    (http_error(400, "vendor/nope is not a valid model ID"), 1, "not a valid model"),
    (http_error(400, "You have reached your specified API usage limits."), 1, "usage limits"),
    (http_error(429, retry_after="3600"), 1, "pause of 3,600 seconds"),
    (http_error(400, "words that nobody foresaw"), 3, "nobody foresaw"),
    (http_error(500), 3, "HTTP 500"),
    (TIMEOUT, 3, "timed out"),
    (DISCONNECT, 3, "connection was lost"),
    (INVALID_JSON, 10, "begins 'Sure! Here is my answer.'"),
    (TRUNCATION, 10, "Raise max_output_tokens"),
]


def outcomes(asked, count):
    return [ask(asked, number).outcome for number in range(count)]


def impatient(model, fault, **settings):
    return model("ollama", model_retries=0, model_timeout_seconds=0.2 if fault == TIMEOUT else 30, **settings)


@pytest.mark.parametrize(("fault", "calls", "words"), HOPELESS)
def test_a_run_that_cannot_succeed_stops_early(model, model_server, fault, calls, words):
    model_server.script = in_turn(fault)
    with pytest.raises(ServiceError, match=words):
        outcomes(impatient(model, fault), 145)
    assert len(model_server.requests) <= calls
    assert fault == TIMEOUT or len(model_server.requests) == calls


@pytest.mark.parametrize("fault", [each[0] for each in HOPELESS if each[0] != TIMEOUT])
def test_with_no_limit_failures_are_only_counted_and_the_model_may_recover(model, model_server, fault):
    model_server.script = in_turn(*[fault] * 11, ANSWER)
    assert outcomes(impatient(model, fault, max_failures_in_a_row=0), 12).index("ok") == 11


def test_an_answer_starts_the_count_again(model, model_server):
    model_server.script = in_turn(*[*[INVALID_JSON] * 7, http_error(400), http_error(400), ANSWER] * 2)
    assert outcomes(model("ollama"), 21).count("ok") == 3


def test_a_bad_patch_does_not_stop_a_run_that_is_still_reliable(model, model_server):
    model_server.script = in_turn(*[ANSWER] * 40, INVALID_JSON, INVALID_JSON, ANSWER)
    assert outcomes(model("ollama", max_failures_in_a_row=2), 43).count("invalid") == 2


def test_running_again_pays_for_no_more_nonsense_but_resumes_after_an_outage(model, model_server):
    model_server.script = in_turn(INVALID_JSON)
    for _ in range(2):
        with pytest.raises(ServiceError):
            outcomes(model("ollama"), 20)
    assert len(model_server.requests) == 10

    model_server.script = in_turn(ANSWER, *[http_error(400)] * 3, ANSWER)
    with pytest.raises(ServiceError):
        outcomes(model("openrouter"), 5)
    resumed = model("openrouter")
    assert (outcomes(resumed, 5), resumed.calls[0].replayed) == (["ok"] * 5, True)


def test_a_wait_says_why(model, model_server, monkeypatch, caplog):
    monkeypatch.setattr(time, "sleep", (sleeps := []).append)
    model_server.script = in_turn(http_error(429, "Slow\x1b down.", retry_after="90"), ANSWER)
    assert (ask(model("ollama")).outcome, sleeps) == ("ok", [90])
    assert caplog.messages == ["ollama/llama3.2:3b: HTTP 429: Slow down. Trying again in 90 s."]


def test_a_slow_server_is_mentioned_once(model, model_server, monkeypatch, caplog):
    monkeypatch.setattr(service, "_QUIET_SECONDS", 0)
    model_server.delay = 0.2
    outcomes(model("ollama"), 2)
    assert ["waits up to 600 s" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(("before", "calls"), [((), 1), ((ANSWER,), 2)])
def test_a_server_that_has_hung_is_waited_for_once(model, model_server, monkeypatch, before, calls):
    monkeypatch.setattr(patience, "_LONGEST_SILENCE_MS", 0)
    model_server.script = in_turn(*before, DISCONNECT)
    with pytest.raises(ServiceError, match="connection was lost"):
        outcomes(impatient(model, DISCONNECT), 9)
    assert len(model_server.requests) == calls
