import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

HEADER = "time,open,high,low,close,volume"
ROWS = [
    "2025-01-01 00:00,100,100,100,100,1",
    "2025-01-01 01:00,100,101,99,100,1",
    "2025-01-01 02:00,100,112,99,111,1",
]
STRATEGY = """
import edgeproof as ep

@ep.strategy
def once(market, target: float = 110, interval: str = "1h"):
    print("thinking")
    if market.candles(interval, 1).close[-1] == 100:
        return ep.long(take_profit=target, stop_loss=95)
"""
BACKTEST = "backtest once.py --data BTC.csv"


@pytest.fixture(autouse=True)
def _files(_isolated):
    Path("once.py").write_text(STRATEGY)
    write_candles(ROWS)


def write_candles(rows, header=HEADER):
    Path("BTC.csv").write_text("\n".join([header, *rows]))


def test_json_is_all_that_standard_output_holds(edgeproof):
    result = edgeproof(f"{BACKTEST} --fee-bps 0 --slippage-bps 0 --cash 500 --json --out run")
    assert json.loads(result.stdout)["final_equity"] == pytest.approx(550)
    assert "thinking" in result.stderr
    assert json.loads(result.stdout) == json.loads(Path("run/run.json").read_text())
    assert pl.read_parquet("run/equity.parquet")["equity"].to_list() == pytest.approx([500, 500, 550])


def test_the_summary_gives_the_return_and_the_path_of_the_report(edgeproof):
    output = edgeproof(f"{BACKTEST} --fee-bps 0 --slippage-bps 0 --set target=105 --out run").stdout
    assert "+5.00%" in output
    assert Path(output.split()[-1]).is_file()


def test_flags_override_the_workspace_settings(document, monkeypatch):
    Path("home").mkdir()
    Path("home/edgeproof.toml").write_text("fee_bps = 0\nslippage_bps = 0\ncash = 200")
    assert document(f"{BACKTEST} --home home")["final_equity"] == pytest.approx(220)
    monkeypatch.setenv("EDGEPROOF_HOME", "home")
    assert document(f"{BACKTEST} --cash 300")["final_equity"] == pytest.approx(330)


def test_unsorted_rows_and_exact_duplicates_are_accepted_with_a_note(document):
    clean = document(BACKTEST)
    write_candles([*reversed(ROWS), ROWS[1]])
    messy = document(BACKTEST)
    assert messy["trades"] == clean["trades"]
    assert len(messy["warnings"]) > len(clean["warnings"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("backtest once.py --data nowhere.csv", ["nowhere.csv"]),
        ("backtest nowhere.py --data BTC.csv", ["nowhere.py", "edgeproof init"]),
        (f"{BACKTEST} --set targt=1", ["'targt'", "'target'"]),
        (f"{BACKTEST} --set target=high", ["'target'", "number"]),
        (f"{BACKTEST} --set target", ["NAME=VALUE"]),
        (f"{BACKTEST} --set interval=5m", ["5m", "finer", "1h"]),
        (f"{BACKTEST} --start 2026-01-01", ["empty", "2025-01-01T00:00:00Z"]),
        (f"{BACKTEST} --start yesterday", ["start", "'yesterday'"]),
        (f"{BACKTEST} --cash -5", ["'cash'", "greater than 0"]),
        (f"{BACKTEST} --out once.py", ["once.py", "folder"]),
    ],
)
def test_bad_arguments_get_one_message(edgeproof, line, words):
    result = edgeproof(line)
    assert result.exit_code == 2
    assert result.stderr.count("Error:") == 1
    assert "Traceback" not in result.stderr
    assert [word for word in words if word not in result.stderr] == []


@pytest.mark.parametrize(
    ("row", "word"),
    [
        ("2025-01-01 03:00,100,101,99,oops,1", "oops"),
        ("2025-01-01 03:00,100,98,99,100,1", "high"),
        ("2025-01-01 02:00,100,101,99,100,1", "2025-01-01T02:00"),
    ],
)
def test_a_bad_row_is_named(edgeproof, row, word):
    write_candles([*ROWS, row])
    result = edgeproof(f"{BACKTEST} --json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert [part for part in ("BTC.csv", "line 5", word) if part not in result.stderr] == []


def test_an_error_in_the_strategy_shows_only_the_users_traceback(edgeproof):
    Path("once.py").write_text(STRATEGY.replace('print("thinking")', "1 / 0"))
    result = edgeproof(BACKTEST)
    assert result.exit_code == 2
    assert result.stderr.count("File ") == 1
    assert [part for part in ("1 / 0", "ZeroDivisionError", "2025-01-01T01:00:00Z") if part not in result.stderr] == []


def test_a_long_run_shows_its_progress_on_a_terminal():
    Path("once.py").write_text(STRATEGY.replace('print("thinking")', "import time; time.sleep(0.6)"))
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "edgeproof", *BACKTEST.split(), "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert b"Backtesting" in os.read(screen, 100_000)
    os.close(screen)
    assert json.loads(result.stdout)["complete"]


def test_the_look_ahead_check_can_be_skipped_at_the_price_of_a_warning(edgeproof):
    peeking = "import edgeproof as ep\n@ep.array_strategy\ndef peek(c):\n    return c.close < c.close[-1]"
    Path("once.py").write_text(peeking)
    assert "has look-ahead" in edgeproof(BACKTEST).stderr
    result = edgeproof(f"{BACKTEST} --no-look-ahead-check --json")
    assert "unchecked_signals" in json.loads(result.stdout)["warning_codes"]
