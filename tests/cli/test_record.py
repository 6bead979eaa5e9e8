import json
import signal
import subprocess
import sys
import time

import pytest
import typer
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.agents.store import wall_clock
from edgeproof.cli.data.record import record
from edgeproof.cli.output import with_exit_status
from edgeproof.market.clock import HOUR, MINUTE, floor_time
from edgeproof.market.snapshots.store import SnapshotStore
from tests.service_server import serve
from tests.sources.tokens.services import Services

PROGRAM = """
import signal, typer
from edgeproof.cli.output import with_exit_status
from edgeproof.cli.data.record import record
signal.signal(signal.SIGINT, signal.default_int_handler)
typer.run(with_exit_status(record))
"""


def run(line, given=""):
    app = typer.Typer()
    app.command()(with_exit_status(record))
    return CliRunner().invoke(app, line.split(), input=given, catch_exceptions=False)


def history(steps, tokens=1):
    start = floor_time(wall_clock() - 48 * HOUR, HOUR)
    rows = (
        {"time": start + 5 * MINUTE * step, "token": f"base:{n}", "price_usd": 1, "trades_1h": 3}
        for step in range(steps)
        for n in range(tokens)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def services(tmp_path):
    services = Services(wall_clock)
    with serve(services.answer) as server:
        settings = services.settings(server.url) | {"gecko_calls_per_minute": 60_000}
        (tmp_path / ".edgeproof").mkdir()
        (tmp_path / ".edgeproof/edgeproof.toml").write_text("".join(f"{k} = {v!r}\n" for k, v in settings.items()))
        yield services


def test_piped_rows_become_snapshots_that_a_backtest_reads():
    result = run("--source stdin --json --home here", history(3) + "oops\n")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["snapshots"], summary["rows"], summary["bad_lines"]) == (0, 3, 3, 1)
    assert "Warning: stdin: Line 4 was left out" in result.stderr
    assert len(ep.backtest({"kind": "token_filter", "rank_by": "trades_1h"}, summary["folder"]).trades) == 1


def test_once_with_settings_from_the_workspace(services):
    services.launch(1)
    result = run("--source gecko --once")
    assert (result.exit_code, result.stdout[:22]) == (0, "Snapshots: 1. Rows: 1.")


def test_a_poll_that_fails_ends_with_status_4(services):
    services.broken["gecko"] = 451, b""
    result = run("--source gecko --once --json --gecko-chains base")
    assert (result.exit_code, json.loads(result.stdout)["failures"]) == (4, {"gecko": 1})
    assert "regional block" in result.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--source geko", "Did you mean 'gecko'?"),
        ("--source stdin --keep-days 0", "keep_days"),
        ("--source stdin --backfill-days 1", "Add --source chain"),
        ("--source stdin", "Mend the lines"),
    ],
)
def test_bad_input_ends_with_status_2(line, words):
    result = run(line, "oops")
    assert result.exit_code == 2
    assert words in result.stderr


def test_after_a_kill_the_same_input_completes_the_store(tmp_path):
    (tmp_path / "rows.jsonl").write_text(given := history(40, 20))
    store = SnapshotStore(tmp_path / ".edgeproof/data/snapshots")
    with (
        (tmp_path / "rows.jsonl").open() as rows,
        subprocess.Popen([sys.executable, "-c", PROGRAM, "--source", "stdin"], stdin=rows) as recorder,
    ):
        while not store.latest_time() and recorder.poll() is None:
            time.sleep(0.005)
        recorder.kill()
    assert 0 < len(store.times()) < 40
    assert run("--source stdin", given).exit_code == 0
    assert (len(store.times()), len(store.read())) == (40, 800)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_a_running_recorder_shuts_out_another_and_stops_cleanly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PROGRAM, "--source", "stdin", "--json"], **pipes) as recorder:
        assert b"Recording into" in recorder.stderr.readline()
        assert "takes one recorder" in run("--source stdin").stderr
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(30) == 0
        assert json.loads(recorder.stdout.read())["snapshots"] == 0
