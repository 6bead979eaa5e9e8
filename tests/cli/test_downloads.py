import json
import shlex
from pathlib import Path

import pytest
import tomli_w
import typer
from typer.testing import CliRunner

from edgeproof.cli.data import downloads
from edgeproof.cli.output import with_exit_status
from tests.sources.market_services import OPEN, running

app = typer.Typer()
for command in (downloads.fetch, downloads.history):
    app.command()(with_exit_status(command))


@pytest.fixture
def services(monkeypatch):
    with running(monkeypatch) as services:
        monkeypatch.setattr(downloads, "wall_clock", lambda: services.now)
        Path("home").mkdir()
        Path("home/edgeproof.toml").write_text(tomli_w.dumps(services.values()))
        yield services


def data(line):
    return CliRunner().invoke(app, shlex.split(f"{line} --home home"), catch_exceptions=False)


def test_fetched_candles_can_be_backtested(services, document):
    result = json.loads(data("fetch BTC/USDT --days 30 --json").stdout)
    assert (result["added"], result["last"], result["warnings"]) == (719, "2025-03-04T11:00:00Z", [])
    assert "0 new, 719 stored" in data("fetch BTC/USDT").stdout
    Path("hold.py").write_text("import edgeproof as ep\n@ep.strategy\ndef hold(market): pass\n")
    assert document(f"backtest hold.py --data {result['path']}")["coverage_pct"] == 100


def test_days_count_from_the_start_and_gaps_are_warned_of(services):
    data("fetch BTC/USDT --source binance-archive --start 2025-01-01 --days 2")
    result = data("fetch BTC/USDT --end 2025-01-10 --days 1")
    assert "24 new, 72 stored" in result.stdout
    assert "candles are missing (144," in result.stderr


def test_a_function_in_a_file_is_a_source(services):
    Path("mine.py").write_text(f"def candles(*_):\n    print('hello')\n    return [[{OPEN - 3600_000}, 2, 3, 1, 2, 9]]")
    assert json.loads(data("fetch X --source mine.py:candles --json").stdout)["added"] == 1
    Path("two.py").write_text("def one(): ...\ndef two(): ...")
    for source, words in [("mine.py:candle", "Did you mean"), ("two.py", "name the source"), ("no.py:a", "no such")]:
        result = data(f"fetch X --source {source}")
        assert (result.exit_code, words in result.stderr) == (2, True)


def test_a_regional_block_exits_with_4_and_says_what_to_do(services):
    services.fault = lambda request: (451, b"")
    result = data("fetch BTC/USDT")
    assert (result.exit_code, result.stdout) == (4, "")
    assert "regional block" in result.stderr
    assert "serves your country" in result.stderr


def test_history_is_downloaded_once_and_runs_an_engine(services, document):
    assert "spot: updated, 1,918 new rows" in data("history").stdout
    assert "spot: fresh" in data("history").stdout
    result = json.loads(data("history --part perp --refresh --json").stdout)
    assert result["parts"] == {"perp": {"status": "updated", "added": 0}}
    Path("carry.toml").write_text('kind = "carry"')
    assert document(f"backtest carry.toml --data {result['folder']}")["trades"]


def test_a_failed_part_exits_with_4_after_the_others_are_done(services):
    services.fault = lambda request: request.path == "/info" and (503, b"")
    result = data("history --json")
    statuses = [part["status"] for part in json.loads(result.stdout)["parts"].values()]
    assert (result.exit_code, statuses) == (4, ["updated", "failed", "updated", "updated"])
    assert "perp: Hyperliquid answered HTTP 503" in result.stderr


@pytest.mark.parametrize("line", ["history --part perps", "history --days 0", "fetch BTC/USDT --interval 1x"])
def test_bad_flags_exit_with_2(services, line):
    assert (data(line).exit_code, services.asked()) == (2, [])


def test_an_import_into_downloaded_candles_is_warned_of(services, document):
    data("fetch BTC/USDT --days 1")
    Path("old.csv").write_text("t,o,h,l,c,v\n2024-01-01 00:00,2,3,1,2,1\n2024-01-01 01:00,2,3,1,2,1")
    assert "from binance" in document("data import old.csv --symbol BTC/USDT --home home")["warnings"][0]
