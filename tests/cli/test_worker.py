import json
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.agents.live.helpers import ARRAY, write_data
from tests.service_server import serve


@pytest.fixture
def data(edgeproof):
    Path("jumps.py").write_text(ARRAY)
    assert edgeproof("agent add bot jumps.py --source none").exit_code == 0
    return write_data("array", 0.3)


def test_a_replayed_agent_shows_a_backtests_keys_and_figures(document, data):
    (replayed,) = document(f"worker --replay {data}")["agents"]
    shown, backtest = document("agent show bot"), document(f"backtest jumps.py --data {data}")
    assert backtest.keys() - shown.keys() <= {"ambiguous_exits"}  # a kind's own figures are not kept
    assert replayed["trades"] == len(shown["trades"]) == len(backtest["trades"]) > 0
    assert [trade["pnl"] for trade in shown["trades"]] == [trade["pnl"] for trade in backtest["trades"]]
    assert shown["trades"][0].keys() <= backtest["trades"][0].keys()


def test_parity_exits_with_1_on_a_difference(edgeproof, data):
    edgeproof(f"worker --replay {data}")
    assert "No difference" in edgeproof("parity bot").stdout
    pl.read_parquet(data).head(100).write_parquet("short.parquet")
    assert edgeproof("parity bot --data short.parquet").exit_code == 1


def test_a_paused_agent_opens_nothing_until_it_is_resumed(edgeproof, document, data):
    edgeproof("agent pause bot")
    assert document(f"worker --replay {data}")["agents"][0]["trades"] == 0
    edgeproof("agent resume bot")
    assert document(f"worker --replay {write_data('array', 0.6)}")["agents"][0]["trades"] > 0


def test_a_replay_posts_only_to_a_webhook_on_its_command_line(edgeproof, data):
    with serve(lambda request: (200, {})) as hook:
        Path(".edgeproof/edgeproof.toml").write_text(f'webhook_url = "{hook.url}"')
        edgeproof(f"worker --replay {data}")
        assert hook.requests == []
        edgeproof(f"worker --replay {write_data('array', 0.4)} --webhook {hook.url}")
    last = Path(".edgeproof/decisions.jsonl").read_text().splitlines()[-1]
    assert hook.requests[-1].json == json.loads(last)


def test_a_failing_agent_sets_the_exit_code_and_the_others_finish(edgeproof, data):
    Path("broken.py").write_text(ARRAY.replace("candles.open", "candles.absent"))
    edgeproof("agent add a-broken broken.py --source none")
    result = edgeproof(f"worker --replay {data} --json")
    broken, sound = json.loads(result.stdout)["agents"]
    assert (result.exit_code, bool(broken["error"]), sound["error"]) == (2, True, None)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGTERM to handle")
def test_a_live_worker_refuses_a_second_and_stops_when_asked(edgeproof, data):
    command = [sys.executable, "-m", "edgeproof", "worker"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Running 1 agent" in process.stderr.readline()
            assert "Another worker" in edgeproof(f"worker --replay {data}").stderr
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
