"""What holds for any tool's result: candles, unknowns, saving, the ledger and the commands."""

import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof import cli
from edgeproof.interop.results import opening
from edgeproof.reports.views.run_charts import equity_charts
from edgeproof.trials.ledger import TrialLedger
from tests.interop.results.files import as_json, at, candles, codes, csv, listed, stamp, xlsx

PLAIN = "symbol,entry_time,exit_time,entry_price,exit_price,quantity,pnl"
CLOSES = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 900).cumsum())


def dip():
    return csv(PLAIN, f"BTC,{stamp(1)},{stamp(4)},100,110,1,10")


def many(name="many.csv", every=7, shift=0):
    """Trades at the openings of `CLOSES`."""
    rows = [
        f"BTC,{stamp(n + shift)},{stamp(n + 3 + shift)},{CLOSES[n - 1]},{CLOSES[n + 2]},1,"
        f"{CLOSES[n + 2] - CLOSES[n - 1] - 0.1}"
        for n in range(20, 880, every)
    ]
    return csv(PLAIN, *rows, name=name)


def freqtrade(*profits, **changes):
    trade = {"pair": "ETH/BTC", "open_date": stamp(0), "close_date": stamp(1), "open_rate": 0.05, "close_rate": 0.06}
    trade |= {"amount": 1, "stake_amount": 0.05, "fee_open": 0.001, "fee_close": 0.001, "sell_reason": "roi"}
    result = {"total_trades": 1, "starting_balance": 0.1, "stake_currency": "BTC", "timeframe": "1h"}
    result |= {"backtest_start": stamp(0), "backtest_end": stamp(9)}
    results = [
        result | {"trades": [trade | {"profit_abs": each, "max_rate": 1}], "profit_total_abs": each} for each in profits
    ]
    return {"strategy": {f"S{number}": each | changes for number, each in enumerate(results)}}


def command(*words):
    return CliRunner().invoke(cli.app, list(map(str, words)))


def trials():
    with TrialLedger(".edgeproof") as ledger:
        return ledger.count()


def test_candles_show_the_losses_on_the_way():
    assert ep.read_run(dip(), cash=100).max_drawdown_pct == 0
    assert "equity_at_exits" in codes(ep.read_run(dip(), cash=100))
    run = ep.read_run(dip(), cash=100, data={"BTC": candles(100, 90, 60, 110, 111)})
    assert run.equity["time", "equity"].rows() == [(at(2), 90), (at(3), 60), (at(4), 110), (at(5), 110)]
    assert (run.benchmark_return_pct, "equity_at_exits" in codes(run)) == (pytest.approx(11), False)
    assert run.exposure["net_usd"].to_list() == [100, 90, 60, 0]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ({"BTC": candles(100, 90, 60)}, "equity_at_exits"),
        ({"ETH": candles(1, 1), "SOL": candles(1, 1)}, "candles_unused"),
        (candles(*[7] * 9), "fills_outside_candles"),
    ],
    ids=["ending early", "of other coins", "of another market"],
)
def test_candles_that_do_not_fit_change_nothing(data, code):
    run = ep.read_run(dip(), cash=100, data=data)
    assert (run.final_equity, run.max_drawdown_pct, run.exposure, code in codes(run)) == (110, 0, None, True)


def test_traded_symbols_that_have_no_candles_are_named(real_data):
    run = ep.read_run(real_data / "results/freqtrade_pullback.zip", data=real_data / "history/spot/BTC.parquet")
    [warning] = [each for each in run.warnings if each.code == "symbols_without_candles"]
    assert ("ADA/USDT" in warning, "BTC" in warning) == (True, False)


def test_a_wrong_zone_is_found_from_the_fills():
    file, data = many(shift=3), {"BTC": candles(*CLOSES)}
    [warning] = [each for each in ep.read_run(file, data=data).warnings if each.code == "fills_outside_candles"]
    assert "--timezone UTC+3" in warning
    assert "fills_outside_candles" not in codes(ep.read_run(file, data=data, timezone="UTC+3"))


def test_unknown_cash_is_null_and_a_comparison_asks_for_it():
    document = json.loads(command("import", many(), "--json", "--out", "saved").stdout)
    unknown = ("cash", "final_equity", "return_pct", "max_drawdown_pct", "sharpe", "costs_usd", "breakeven_cost_bps")
    assert [document[key] for key in unknown] == [None] * len(unknown)
    assert "nan" not in Path("saved/report.md").read_text().lower()
    assert math.isnan(ep.read_run("saved").cash)
    for source in ("many.csv", "saved"):
        with pytest.raises(ep.InputError, match="--cash"):
            ep.compare(source, source)


def test_cash_that_cannot_have_been_enough_is_refused():
    with pytest.raises(ep.InputError, match="true starting balance"):
        ep.read_run(many(), cash=0.01)


def test_a_stake_in_btc_is_not_shown_in_dollars():
    assert "0.1 BTC to 0.1099 BTC" in command("import", as_json(freqtrade(0.0099)), "--out", "saved").stdout
    assert "$" not in Path("saved/report.md").read_text()
    equity, _ = equity_charts(ep.read_run("saved"))
    assert (equity.title, equity.layout["yaxis"].get("tickprefix")) == ("Equity in BTC", None)
    assert ep.read_run("saved").currency == "BTC"


def test_a_saved_run_opens_as_it_was():
    run = ep.read_run(many(), cash=100, data={"BTC": candles(*CLOSES)})
    ep.save(run, "saved")
    opened = ep.read_run("saved")
    assert (opened.statistics, opened.warnings, opened.figures) == (run.statistics, run.warnings, run.figures)
    assert all(getattr(opened, name).equals(getattr(run, name)) for name in ("trades", "equity", "exposure"))


def test_an_equity_series_is_a_run_whose_trades_are_unknown():
    run = ep.read_run(pd.Series([100.0, 80, 120], pd.DatetimeIndex([at(0), at(1), at(2)])))
    assert (run.return_pct, run.max_drawdown_pct) == pytest.approx((20, 20))
    ep.save(run, "saved")
    assert (json.loads(Path("saved/run.json").read_text())["closed_trades"], codes(run)) == (None, {"trades_unknown"})


def test_every_result_is_one_trial_however_often_it_is_read():
    Path("results/old").mkdir(parents=True)
    as_json(freqtrade(0.01, 0.02), "results/two.json")
    assert command("import", "results/two.json").exit_code == 2
    assert (command("import", "results/two.json", "--strategy", "S1").exit_code, trials()) == (0, 2)
    many("results/old/a.csv"), many("results/b.csv", every=9), csv("some,notes", name="results/notes.csv")
    as_json({}, "results/two.meta.json")
    document = json.loads(command("import", "results", "--json").stdout)
    assert (len(document["runs"]), document["warning_codes"], trials()) == (4, ["file_unrecognised"], 4)
    candles(*CLOSES).write_csv("BTC.csv")
    assert command("compare", "results/old/a.csv", "results/b.csv", "--cash", 500, "--data", "BTC.csv").exit_code == 0
    assert trials() == 4


def test_with_candles_a_comparison_has_the_parts_of_its_gain():
    [result] = ep.compare(many(), many("fewer.csv", every=14), cash=200, data={"BTC": candles(*CLOSES)})
    assert sum(result.gain_parts_pct.values()) == pytest.approx(result.gain_pct)
    assert result.exposure_pct == pytest.approx(result.baseline_exposure_pct / 2, rel=0.1)


@pytest.mark.parametrize(("losses", "verdict"), [(0, "undecided"), (12, "better")])
def test_equity_at_exits_is_not_better_until_it_has_shown_some_losses(losses, verdict):
    rows = [
        f"BTC,{stamp(n * 24)},{stamp(n * 24 + 20)},,,,{-1 if n % 8 == 0 and n < 8 * losses else 1}" for n in range(100)
    ]
    [result] = ep.compare("cash", csv(PLAIN, *rows), cash=1000)
    assert (result.verdict, "equity_at_exits" in codes(result)) == (verdict, True)


def test_trades_with_unknowns_differ_only_where_they_do():
    header = "Contracts,Closing Direction,Qty,Entry Price,Exit Price,Closed P&L,Trade Time(UTC+0)"
    closes = [f"BTCUSDT,Close Long,1,100,101,{n % 5 - 2},{stamp(n // 2 * 9)}" for n in range(80)]
    unnamed = [f"{stamp(n * 9)},{stamp(n * 9 + 1)},{n % 5 - 2}" for n in range(80)]
    for first, rows in ((header, closes), ("entry_time,exit_time,pnl", unnamed)):
        files = csv(first, *rows, name="old.csv"), csv(first, *rows[:30], *rows[34:], name="new.csv")
        assert ep.compare(*files, cash=1000)[0].differing_trades == 4


def test_what_was_not_known_at_entry_is_no_feature():
    late = "max_rate,min_rate,trade_duration,profit_ratio,Run-up,MAE,close_timestamp,stop_loss_abs,weekday"
    run = ep.read_run(csv(f"{PLAIN},{late},rsi,return_24h", f"BTC,{stamp(1)},{stamp(4)},100,110,1,10{',1' * 11}"))
    assert json.loads(run.trades["features"][0]).keys() == {"quantity", "rsi", "return_24h"}
    assert listed(ep.read_run(as_json(freqtrade(0.01))), "features", "reason") == [("{}", "roi")]


def zipped(**members):
    with zipfile.ZipFile("result.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_dot_", "."), text)
    return "result.zip"


def test_a_zips_code_and_pickles_are_never_opened():
    bad = 'open("ran", "w")'
    file = zipped(r_dot_json=json.dumps(freqtrade(0.01)), r_S0_dot_py=bad, r_signals_dot_pkl="cos\nmkdir\n(S'ran'\ntR.")
    assert (len(ep.read_run(file).trades), Path("ran").exists()) == (1, False)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: csv("when,what,gain", "1,2,3"), "(?s)columns are: when, what, gain.*freqtrade.*TradingView.*Bybit"),
        (lambda: as_json({"stake_currency": "USDT"}), "not a result"),
        (lambda: csv("<html><p>Hello</p></html>", name="page.html"), "not a result"),
        (lambda: xlsx({"Empty": [], "Notes": [["hello"]]}), "not a result"),
        (lambda: csv('{"strategy": {', name="cut.json"), "not JSON"),
        (lambda: csv("SQLite format 3\0 and then nothing", name="bot.sqlite"), "cannot read the database"),
        (lambda: as_json(freqtrade(0.01, profit_total_abs=0.02)), "add up to 0.01, but it states a total of 0.02"),
        (lambda: as_json(freqtrade(0.01, total_trades=2)), "lists 1 trades, but states 2"),
        (lambda: as_json(freqtrade(0.01, trades=[{}])), "cannot read trades.0.pair"),
        (lambda: zipped(r_dot_json=" " * 30_000), "over the limit"),
        (lambda: xlsx({"Far": [*[[]] * 20_000, [None] * 5000 + [1]]}), "cells, which is over the limit"),
        (lambda: pl.DataFrame({"a": [1]}), "the frame: this is not a result"),
    ],
)
def test_a_bad_file_is_refused(make, message, monkeypatch):
    monkeypatch.setattr(opening, "MOST_BYTES", 29_000)
    with pytest.raises(ep.InputError, match=message):
        ep.read_run(make())


@pytest.mark.parametrize(
    ("name", "options", "closed", "total"),
    [
        ("freqtrade_pullback.zip", {}, 804, -731.229),
        ("freqtrade_pullback_deeper.zip", {}, 442, -396.118),
        ("freqtrade_2025.zip", {}, 215, -3.370959),
        ("freqtrade_multistrat.json", {"strategy": "TestStrategy"}, 179, 0.0260855),
        ("tradingview.csv", {}, 50, 360_018.40),
        ("mt5_tester.html", {}, 145, 12.48),
        ("binance_futures_trades.xlsx", {}, 52, 1_438_879.55 - 73_206.20),
        ("bybit_closed_pnl.csv", {}, 17, -54.327852),
        ("hyperliquid_trade_history.csv", {}, 16, 138.08719),
        ("hyperliquid_user_fills.json", {}, 37, -152.586132),
        ("backtestingpy_trades.csv", {}, 85, -3_064_442.24),
        ("vectorbt_trades.csv", {}, 86, -3164.11),
    ],
)
def test_real_files(real_data, name, options, closed, total):
    run = ep.read_run(real_data / "results" / name, **options)
    assert (run.statistics.closed_trades, run.trades["pnl"].sum()) == (closed, pytest.approx(total, rel=2e-6))


def test_a_real_freqtrade_result_agrees_with_its_own_wallet(real_data):
    run = ep.read_run(real_data / "results/freqtrade_pullback.zip", data=real_data / "history/spot")
    assert run.figures["largest_gap_to_own_curve_pct"] < 0.2
    assert "fills_outside_candles" not in codes(run)
