"""Sweeps, the gate, agents and the way back to freqtrade."""

import json
import pickle
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from edgeproof.market.clock import Period
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.sweeps.payload import WorkerPayload
from edgeproof.validation.sweeps.trials import Clock, SweepTerms
from tests.interop.freqtrade import real
from tests.interop.freqtrade.user_data import PAIRS, backtest, candles, config, strategy

COUNTED = """
    def more(self, frame, metadata):
        print("indicators", self.length.value, len(frame))
        return frame
"""


def edgeproof(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_sweep_computes_indicators_once_for_each_value_that_they_read(capsys):
    grid = {"buy_rsi": [33, 40], "stoploss": [-0.01, -0.05], "length": [10, 12]}
    found = ep.sweep(strategy(COUNTED), candles(), grid, config=config(), workers=1, check_look_ahead=False)
    lengths = [line.split()[1] for line in capsys.readouterr().out.splitlines()]
    # The last are for the whole runs of the winner and of the current values.
    assert lengths[: -2 * len(PAIRS)] == ["10", "10", "12", "12"]
    assert len({row.return_pct for row in found.ranking.rows}) == 8
    for row in found.ranking.rows:
        assert row.return_pct == pytest.approx(backtest(params=row.params).return_pct)


def test_indicators_follow_a_setting_that_they_read():
    body = """
        def more(self, frame, metadata):
            return frame.assign(rsi=frame["rsi"] + 100 * self.stoploss)
    """
    found = ep.sweep(strategy(body), candles(), {"stoploss": [-0.05, -0.1]}, config=config(), check_look_ahead=False)
    for row in found.ranking.rows:
        assert row.return_pct == pytest.approx(backtest(body, params=row.params).return_pct)


def test_real_freqtrade_loads_a_winner_and_an_agents_rules_and_makes_the_same_trades():
    body = """
        sell_kind = CategoricalParameter(["early", "late"], default="late")
        sell_level = DecimalParameter(55, 65, default=60, decimals=1)

        def populate_exit_trend(self, frame, metadata):
            return frame.assign(exit_long=frame["rsi"] > self.sell_level.value - 5 * (self.sell_kind.value == "early"))
    """
    # With a gap, and with prices on the exchange's steps.
    rows = {pair: each.to_frame().with_columns(pl.col(pl.Float64).round(4)) for pair, each in candles().items()}
    real.write_data("data", {pair: ep.read_candles(pl.concat([own[:400], own[405:]])) for pair, own in rows.items()})
    given, start = f"{strategy(body)} --config {config()} --data data", str(candles()[PAIRS[0]].time[120])[:10]
    fixed = "--set stoploss=-0.02 --set minimal_roi={0=0.02,180=0.01} --set trailing_stop=true"
    swept = edgeproof(f"sweep {given} {fixed} --sample 4 --workers 1 --out out --json")
    assert set(json.loads(swept.stdout)["grid"]) == {"buy_rsi", "length", "sell_kind", "sell_level"}
    assert "winner/Dip.json" in swept.stderr

    Path("fix.toml").write_text(f'kind = "signal"\nstrategy = "{strategy(body)}"\nparams = {{ sell_kind = "early" }}')
    edgeproof("agent add bot fix.toml --config config.json")
    shutil.copytree("strategies", "fixed")
    edgeproof("agent export bot --format freqtrade --out fixed")
    assert Path("fixed/Dip.json").read_text() == edgeproof("agent export bot --format freqtrade").stdout

    jobs = [
        (f"{each}/Dip.py:Dip", "config.json", "data", "--timerange", f"{start.replace('-', '')}-")
        for each in ("out/winner", "fixed")
    ]
    options = {"config": "config.json", "fills": "freqtrade", "start": start, "check_look_ahead": False}
    for rules, theirs in zip(("out/winner/Dip.toml", "fix.toml"), real.backtests(*jobs), strict=True):
        ours = ep.backtest(rules, "data", **options).trades
        ours = ours.select("symbol", pl.col("entry_time", "exit_time").dt.epoch("ms"), "reason").rows()
        expected = [
            (each["pair"], each["open_timestamp"], each["close_timestamp"], each["exit_reason"])
            for each in theirs["trades"]
        ]
        assert len(ours) > 10
        assert sorted(ours) == sorted(expected)


def test_an_export_warns_of_what_the_config_would_override():
    found = ep.sweep(strategy(), candles(), {"max_open_trades": [1, 2]}, config=config(), check_look_ahead=False)
    assert "config_overrides_export" in [each.code for each in found.warnings]


def test_the_gate_uses_the_configs_wallet():
    settings = config(dry_run_wallet=10_000, stake_amount=2_000)
    fix = strategy("stoploss = -0.01", "Tight")
    result = ep.gate(strategy(), [fix], candles(), config=settings, window_days=5, check_look_ahead=False)
    assert result.fixes[0].changes["stoploss"] == (-0.05, -0.01)
    assert result.fixes[0].run.cash == 10_000
    assert len(result.fixes[0].run.trades)


def test_an_agent_keeps_no_secret_and_trades_forward_as_its_backtest_does():
    body = """
        @informative("4h")
        def populate_slow(self, frame, metadata):
            return frame.assign(mean=frame["close"].ewm(span=5).mean())

        def allowed(self, frame, metadata):
            return frame["close"] < frame["mean_4h"]
    """
    real.write_data("data", candles(10), ["4h"])
    exchange = {"name": "binance", "key": "SECRET", "pair_whitelist": PAIRS}
    edgeproof(f"agent add bot {strategy(body)} --config {config(exchange=exchange, dry_run_wallet=500)}")
    expected = ep.backtest(strategy(body), "data", config="config.json", check_look_ahead=False)
    shutil.rmtree("strategies")
    Path("config.json").unlink()
    edgeproof("worker --replay data")
    checked = json.loads(edgeproof("parity bot --json").stdout)
    assert (checked["difference_count"], checked["trades"]) == (0, len(expected.trades.drop_nulls("exit_time")))
    assert checked["trades"]
    assert not [file for file in Path(".edgeproof").rglob("*") if file.is_file() and b"SECRET" in file.read_bytes()]


def test_an_approved_fix_is_in_the_exported_parameter_file():
    body = """
        buy_rises = BooleanParameter(default=False)

        def populate_entry_trend(self, frame, metadata):
            is_rising = frame["close"].diff() > 0
            return frame.assign(enter_long=is_rising if self.buy_rises.value else ~is_rising)
    """
    hours = pl.int_range(pl.len())
    waves = {name: 100 + 4 * ((hours + (name != "open")) / 8).sin() for name in ("open", "close")}
    frame = candles()[PAIRS[0]].to_frame().with_columns(**waves)
    frame = frame.with_columns(high=pl.max_horizontal(*waves), low=pl.min_horizontal(*waves))
    real.write_data("data", {PAIRS[0]: ep.read_candles(frame)})
    Path(".edgeproof").mkdir()
    Path(".edgeproof/edgeproof.toml").write_text("check_look_ahead = false")
    edgeproof(f"agent add bot {strategy(body)} --config {config()} --data data")
    edgeproof("review bot --data data --window-days 8")
    edgeproof("proposals approve 1")
    assert json.loads(edgeproof("agent export bot --format freqtrade").stdout)["params"]["buy"]["buy_rises"] is True


def test_another_process_gets_all_that_a_combination_needs():
    real.write_data("data", candles(), ["4h"])
    loaded = load_strategy(strategy("@informative('4h')\ndef slow(self, frame, _): return frame"), config(fee=0.002))
    data, _ = loaded.freeze(Setup.of("data"), ())
    terms = SweepTerms(data, Period(), {"check_look_ahead": False})
    replay = loaded.replay(terms.setup())
    clock = Clock(replay.first, replay.last)
    packed = WorkerPayload(loaded.name, loaded.definition(), loaded.fields()["code"], terms, clock).pack()
    expected = ep.backtest(loaded, "data", params={"buy_rsi": 40}, check_look_ahead=False)
    shutil.rmtree("data")
    Path("config.json").unlink()
    (trial,) = pickle.loads(packed).runner(Path("strategies")).run({"key": {"buy_rsi": 40}}).values()
    assert trial.return_pct == pytest.approx(expected.return_pct)
