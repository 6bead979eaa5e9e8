"""A status of 0 means that there is a whole result."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from tests.model_server import INVALID_JSON, in_turn
from tests.validation.gate_cases import launches

HEAD = "import sys\nimport edgeproof as ep\n"
CALLBACK = "@ep.strategy(every='1h'{})\n{}def rules(market, level=1):\n    {}\n"
QUITTERS = {
    "at import": "sys.exit()",
    "callback": CALLBACK.format("", "", "sys.exit(0)"),
    "coroutine": CALLBACK.format("", "async ", "sys.exit()"),
    "manage": CALLBACK.format(", manage=lambda market, position: sys.exit()", "", "return ep.long()"),
    "risk rule": CALLBACK.format(", risk=[lambda *_: sys.exit()]", "", "return ep.long()"),
    "arrays": "@ep.array_strategy()\ndef rules(candles, level=1):\n    raise SystemExit\n",
    "engine": "@ep.engine(needs=['spot'])\ndef rules(markets, portfolio, level=1):\n    sys.exit()\n",
}
BUYS = CALLBACK.format("", "", "return ep.long(minutes=60)")


@pytest.fixture(autouse=True)
def _files():
    ep.simulate_candles(8, interval="1h").to_frame().write_parquet("c.parquet")
    Path("buys.py").write_text(HEAD + BUYS)
    Path("quit.py").write_text("import sys\ndef quit(*given):\n    sys.exit()\n")


@pytest.mark.parametrize("place", QUITTERS)
@pytest.mark.parametrize("on_error", ["stop", "continue"])
def test_sys_exit_in_a_strategy_is_an_error_in_python(place, on_error):
    Path("s.py").write_text(HEAD + QUITTERS[place])
    with pytest.raises(ep.StrategyError, match=r'(?s)called sys\.exit.*s\.py", line'):
        ep.backtest("s.py", ep.simulate_history(3) if place == "engine" else "c.parquet", on_error=on_error)


@pytest.mark.parametrize(
    ("place", "command"),
    [
        *[(place, "backtest s.py") for place in ("at import", "callback")],
        *[(place, "gate s.py buys.py --window-days 1") for place in ("at import", "callback")],
        *[(place, "gate buys.py s.py --window-days 1") for place in ("at import", "callback")],
        *[(place, "sweep s.py --grid level=1,2 --workers 1") for place in ("callback", "arrays")],
        ("callback", "sweep s.py --grid level=1,2 --workers 2"),
        ("callback", "backtest buys.py --ai-filter --gate quit.py:quit"),
    ],
)
def test_sys_exit_gives_status_2_and_says_so(edgeproof, place, command):
    Path("s.py").write_text(HEAD + QUITTERS[place])
    result = edgeproof(f"{command} --data c.parquet")
    assert (result.exit_code, "sys.exit()" in result.stderr) == (2, True), result.output


@pytest.mark.parametrize(("fault", "status", "words"), [("sys.exit()", 2, "sys.exit()"), ("1 / 0", 0, "with cash")])
def test_a_sweep_says_when_the_current_values_fail(edgeproof, fault, status, words):
    Path("s.py").write_text(HEAD + CALLBACK.format("", "", f"return ep.long(minutes=60) if level > 1 else {fault}"))
    result = edgeproof("sweep s.py --grid level=2,3 --workers 1 --data c.parquet --json")
    assert (result.exit_code, words in result.stderr) == (status, True), result.output


@pytest.mark.parametrize("workers", [1, 2])
def test_sys_exit_in_one_combination_ends_a_sweep(edgeproof, workers):
    Path("s.py").write_text(HEAD + CALLBACK.format("", "", "return ep.long(minutes=60) if level < 3 else sys.exit()"))
    result = edgeproof(f"sweep s.py --grid level=1,2,3 --workers {workers} --data c.parquet")
    assert (result.exit_code, "sys.exit()" in result.stderr) == (2, True), result.output


def test_sys_exit_in_a_source_or_a_filter_on_trial(edgeproof):
    for command in ("backtest buys.py --data c.parquet --ai", "ai-export"):
        assert edgeproof(command).exit_code == 0
    for command in ("ai-train --gate quit.py:quit", "data fetch X --source quit.py:quit"):
        result = edgeproof(command)
        assert (result.exit_code, "sys.exit()" in result.stderr) == (2, True), result.output


@pytest.mark.parametrize(
    ("rules", "data"), [("buys.py", "c.parquet"), ("tokens.toml", "t.parquet")], ids=["signals", "tokens"]
)
@pytest.mark.parametrize(("flags", "calls"), [("--max-calls 4", 4), ("", 14)])
def test_a_stopped_run_gives_status_4_and_saves_what_it_has(edgeproof, model_server, rules, data, flags, calls):
    launches(12).write_parquet("t.parquet")
    Path("tokens.toml").write_text('kind = "token_filter"\nrank_by = "quality"')
    model_server.script = in_turn(*[{"direction": "LONG", "quality": 5, "reason": ""}] * 4, INVALID_JSON)
    model = f"--model ollama/any --base-url {model_server.url('ollama')} {flags}"
    result = edgeproof(f"backtest {rules} --data {data} --ai-filter {model} --out out")
    assert (result.exit_code, len(model_server.requests)) == (4, calls), result.output
    saved = json.loads(Path("out/run.json").read_text())
    assert (saved["complete"], "unfinished" in saved["warning_codes"]) == (False, True)
    assert len(pl.read_parquet("out/trades.parquet")) == 4
    assert edgeproof("compare out out").exit_code in (2, 3)


@pytest.mark.parametrize("command", ["backtest", "sweep --grid max_minutes=60,120", "gate --set max_minutes=60"])
def test_a_short_or_replayed_run_with_no_answer_gives_status_4(edgeproof, model_server, command):
    Path("ask.toml").write_text('kind = "llm_signal"\nevery = "1d"\ntimeframes = { "1h" = 2 }')
    model_server.script = in_turn(INVALID_JSON)
    Path(".edgeproof").mkdir()
    Path(".edgeproof/edgeproof.toml").write_text("max_failures_in_a_row = 99\nwindow_days = 1")
    line = f"{command} ask.toml --data c.parquet --model ollama/any --base-url {model_server.url('ollama')} --json"
    for flags in ("", "--offline"):
        result = edgeproof(f"{line} {flags}")
        assert (result.exit_code, "no call gave an answer" in result.stderr) == (4, True), result.output
        assert command.startswith("sweep") or json.loads(result.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
@pytest.mark.parametrize("line", ["{} > /dev/full", "{} > /dev/full 2>&1", "ulimit -f 1; {} > cut.json"])
def test_output_that_was_lost_gives_status_2(line):
    command = f"'{sys.executable}' -uB -m edgeproof " + ("data check c.parquet --json" if "/dev" in line else "--help")
    result = subprocess.run(["sh", "-c", line.format(command)], capture_output=True, text=True, check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    assert "2>&1" in line or "cannot write the output" in result.stderr
