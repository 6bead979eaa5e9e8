import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import field_validator

from edgeproof.errors import InputError, ServiceError
from tests.llm import asking
from tests.llm.asking import ANSWER, ask, question
from tests.model_server import INVALID_JSON, REFUSAL, TIMEOUT, TRUNCATION, http_error, in_turn


def qualities(*values):
    return in_turn(*(ANSWER | {"quality": value} for value in values))


@pytest.mark.parametrize("reply", [ANSWER, INVALID_JSON, REFUSAL, TRUNCATION])
def test_a_second_run_replays_what_was_paid_for(model, model_server, reply):
    model_server.script = in_turn(reply)
    first = ask(model())
    assert ask(model()) == ask(model(offline=True, base_url=None)) == replace(first, replayed=True)
    assert len(model_server.requests) == 1


def test_any_change_to_the_request_is_a_new_call(model):
    calls = [ask(model()), ask(model(), 1), ask(model(), sample=1), ask(model(max_output_tokens=99))]
    calls += [ask(model(name="openai/gpt-4o")), ask(model("openrouter", name="openrouter/gpt-4o-mini"))]
    assert not any(call.replayed for call in calls)


def test_offline_names_what_it_lacks_and_creates_no_file(model, model_server, tmp_path):
    with pytest.raises(ServiceError, match=r"request [0-9a-f]{32} .*'Trade 7\?'"):
        ask(model(offline=True), 7)
    assert (model_server.requests, list(tmp_path.iterdir())) == ([], [])


def test_fresh_asks_once_more_and_later_runs_replay_the_newest(model, model_server):
    model_server.script = qualities(1, 2, 3)
    first, fresh = model(), model(fresh=True)
    assert [ask(each).answer.quality for each in (first, fresh, fresh, model())] == [1, 2, 2, 2]


def test_a_provider_error_holds_for_its_run_and_offline_but_is_asked_again_online(model, model_server):
    model_server.script = in_turn(http_error(500), ANSWER)
    first = model(model_retries=0)
    outcomes = [ask(each).outcome for each in (first, first, model(offline=True), model(), model(offline=True))]
    assert outcomes == ["provider_error"] * 3 + ["ok"] * 2


def test_a_replay_faces_todays_validators(model):
    class Verdict(asking.Verdict):
        @field_validator("quality")
        @classmethod
        def _odd(cls, quality):
            raise ValueError("too even")

    ask(model())
    call = model(offline=True).call(question(), Verdict)
    assert (call.outcome, call.detail) == ("invalid", "quality: too even")


def test_without_a_file_answers_last_as_long_as_the_model(model):
    first = model(recordings=None)
    assert [ask(each).replayed for each in (first, first, model(recordings=None))] == [False, True, False]


def test_broken_unicode_is_sent_and_recorded(model, model_server):
    model_server.script = in_turn("\ud83d")
    assert model().call([{"role": "user", "content": "\ud83d"}], asking.Verdict).outcome == "invalid"


@pytest.mark.parametrize("provider", asking.NAMES)
def test_sixteen_calls_overlap(model, model_server, provider):
    together = threading.Barrier(16, timeout=20)
    model_server.script = lambda messages: ANSWER | {"place": together.wait()}
    asked = model(provider)
    with ThreadPoolExecutor(16) as pool:
        assert {call.outcome for call in pool.map(lambda number: ask(asked, number), range(16))} == {"ok"}


def test_identical_requests_in_flight_are_paid_once(model, model_server):
    model_server.delay = 0.05
    asked = model()
    with ThreadPoolExecutor(8) as pool:
        calls = list(pool.map(lambda _: ask(asked), range(8)))
    assert (len(model_server.requests), sum(call.replayed for call in calls)) == (1, 7)


def test_closing_waits_for_the_answer_in_flight(model, model_server):
    arrived = threading.Event()
    model_server.script, model_server.delay = lambda messages: arrived.set() or ANSWER, 0.1
    asked = model()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ask, asked)
        assert arrived.wait(20)
        asked.close()
        assert ask(model(offline=True)).outcome == "ok"


def test_a_kill_loses_no_answer(model, model_server):
    stuck = threading.Event()
    model_server.script = lambda messages: ANSWER if len(model_server.requests) <= 5 else stuck.set() or TIMEOUT
    code = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from edgeproof.llm.model import Model
from tests.llm.asking import NAMES, ask
model = Model(NAMES["ollama"], base_url={model_server.url("ollama")!r}, recordings="r.sqlite")
for number in range(8):
    ask(model, number)
"""
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        reached = stuck.wait(60)
        process.kill()
    assert reached
    model_server.script = in_turn(ANSWER)
    resumed = model("ollama")
    assert [ask(resumed, number).replayed for number in range(8)] == [True] * 5 + [False] * 3


def test_the_file_is_versioned_and_a_newer_one_is_refused(model):
    ask(model())
    with closing(sqlite3.connect("r.sqlite")) as file:
        assert file.execute("SELECT * FROM pragma_journal_mode, pragma_user_version").fetchall() == [("wal", 1)]
        file.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade edgeproof"):
        ask(model())


def test_a_damaged_file_stops_the_run_before_it_pays(model, model_server):
    Path("r.sqlite").write_text("not a database, " * 20)
    with pytest.raises(InputError, match=r"r\.sqlite: cannot use"):
        ask(model(fresh=True))
    assert model_server.requests == []
