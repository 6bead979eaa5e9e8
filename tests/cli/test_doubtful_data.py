"""One check of the data reaches `data check`, every kind of run, and verdicts."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import HOUR, MINUTE, SECOND, Period, time_column, times_of
from edgeproof.market.simulation.candles import SIMULATION_START, simulate_candles
from edgeproof.market.snapshots.files import read_snapshots
from edgeproof.validation.curves import read_curve

PRICES = pl.col("open", "high", "low", "close")
ROW = pl.int_range(pl.len())
AT = "2025-01-05T04:00:00Z"  # row 100
EVERY_NTH = """
import numpy as np
import edgeproof as ep

@ep.array_strategy(take_profit_pct=1, stop_loss_pct=1)
def every_nth(candles, n: int = 3):
    return np.arange(len(candles)) % n == 0
"""
TOKENS = {"kind": "token_filter", "rank_by": "score", "filters": {"score": {"min": 0.3}}}


def candles(days=10):
    return simulate_candles(days, interval="1h").to_frame()


def times_100(rows, frame):
    return frame.with_columns(PRICES * pl.when(rows).then(100).otherwise(1))


def said(result, code):
    """The text of the one warning with this code, in a run or a document."""
    if isinstance(result, dict):
        (text,) = {text for text, own in zip(result["warnings"], result["warning_codes"], strict=True) if own == code}
    else:
        (text,) = [warning for warning in result.warnings if warning.code == code]
    return text


def codes(run):
    return {warning.code for warning in run.warnings}


@pytest.fixture(autouse=True)
def _strategy(_isolated):
    Path("nth.py").write_text(EVERY_NTH)


@pytest.mark.parametrize(("rows", "code"), [(ROW == 100, "wild_candles"), (ROW >= 100, "price_jumps")])
def test_broken_prices_are_named_by_the_check_by_runs_and_by_verdicts(document, edgeproof, rows, code):
    Path("history/spot").mkdir(parents=True)
    times_100(rows, candles()).write_csv(data := "history/spot/BTC.csv")
    runs = [ep.backtest("nth.py", data, params={"n": n}) for n in (2, 3)]
    results = [
        document(f"data check {data}"),
        document("data check history"),
        *runs,
        ep.backtest({"kind": "dca", "coins": ["BTC"]}, "history"),
        document(f"sweep nth.py --data {data} --grid n=2,3 --workers 1"),
    ]
    assert all(f"BTC at {AT} (100 times higher)" in said(result, code) for result in results)
    Path("fix.py").write_text(EVERY_NTH.replace("= 3", "= 2"))
    gate = json.loads(edgeproof(f"gate nth.py fix.py --data {data} --window-days 2 --json").stdout)
    for verdict in (ep.compare(*runs)[0].warnings, gate["current"]["warnings"]):
        assert any(f"BTC at {AT}" in warning for warning in verdict)


def trades_at(first, last):
    """Holds from the open of row `first` to that of row `last`."""

    @ep.strategy(every="1h")
    def once(market):
        if market.time.timestamp() * 1000 == SIMULATION_START + first * HOUR:
            return ep.long(minutes=60 * (last - first))
        return None

    return once


@pytest.mark.parametrize("rows", [ROW == 100, ROW >= 100], ids=["wild", "jump"])
@pytest.mark.parametrize(
    ("first", "last", "is_held"),
    [(90, 110, True), (100, 105, True), (95, 101, True), (90, 99, False), (101, 105, False)],
)
def test_a_run_is_unreliable_only_if_it_held_at_a_broken_price(rows, first, last, is_held):
    run = ep.backtest(trades_at(first, last), times_100(rows, candles()))
    assert len(run.trades) == 1
    assert [doubt.code for doubt in read_curve(run, "").unreliable] == ["held_at_suspect_price"] * is_held


def test_no_verdict_rests_on_a_broken_price_until_the_user_has_checked_it(document):
    times_100(ROW >= 100, candles()).write_csv("BTC.csv")
    Path("hold.py").write_text(
        "import edgeproof as ep\n@ep.strategy(every='1h')\ndef s(m):\n    return ep.long(minutes=180)"
    )

    def verdict():
        document("backtest hold.py --data BTC.csv --out run")
        return ep.compare("cash", "run")[0]

    answer = verdict().answer
    assert answer.startswith("Do not adopt the strategy: its backtest cannot be trusted.")
    Path(".edgeproof/edgeproof.toml").write_text(re.search(r"checked_prices = \[.*?\]", answer)[0])
    assert "cannot be trusted" not in verdict().answer
    assert AT in said(verdict(), "checked_prices")


def test_buy_and_hold_rests_on_every_broken_price():
    def answer(**settings):
        return ep.compare("hold", ep.backtest(trades_at(9, 20), times_100(ROW < 100, candles()), **settings))[0].answer

    assert "compared with cannot be trusted" in answer()
    assert "cannot be trusted" not in answer(checked_prices=["ASSET"])


def test_engines_and_token_filters_rest_on_what_they_held():
    Path("history/spot").mkdir(parents=True)
    candles().write_parquet("history/spot/ETH.parquet")
    times_100(ROW == 100, candles()).write_parquet("history/spot/BTC.parquet")
    spiked = snapshots(tokens=1).with_columns(pl.col("price_usd") * pl.when(ROW == 12).then(50).otherwise(1), score=1)

    def is_unreliable(rules, data, **settings):
        return bool(read_curve(ep.backtest(rules, data, **settings), "").unreliable)

    assert not is_unreliable({"kind": "dca", "coins": ["ETH"]}, "history")
    for rules, data, where in (
        ({"kind": "dca", "coins": ["BTC"]}, "history", f"BTC at {AT}"),
        (TOKENS | {"take_profit_pct": 500}, spiked, "T0 at 2025-01-01T01:00:00Z"),
    ):
        assert is_unreliable(rules, data)
        assert not is_unreliable(rules, data, checked_prices=[where])


@pytest.mark.parametrize(("exit_day", "is_held"), [(6, True), (4, False)])
def test_another_tools_result_is_held_against_the_same_check(document, exit_day, is_held):
    times_100(ROW == 100, candles()).write_csv("BTC.csv")
    bought, sold = candles()["open"][[48, 24 * (exit_day - 1)]]
    trade = f"BTC/USDT,long,2025-01-03,2025-01-0{exit_day},{bought},{sold},0.001,{0.001 * (sold - bought)}"
    Path("t.csv").write_text(f"symbol,side,entry_time,exit_time,entry_price,exit_price,quantity,pnl\n{trade}")
    line = "import t.csv --data BTC.csv --cash 1000 --end 2025-01-09"
    assert AT in said(read := document(line), "wild_candles")
    assert ("held_at_suspect_price" in read["warning_codes"]) == is_held
    Path(".edgeproof/edgeproof.toml").write_text('checked_prices = ["BTC"]')
    assert not {"wild_candles", "held_at_suspect_price"} & set(document(line)["warning_codes"])


def test_only_the_runs_own_period_taints_it():
    broken = times_100(ROW == 100, candles())
    assert not {"wild_candles", "suspect_warm_up"} & codes(ep.backtest("nth.py", broken, end=AT))
    later = ep.backtest("nth.py", broken, start="2025-01-07")
    assert AT in said(later, "suspect_warm_up")
    assert "wild_candles" not in codes(later)


def test_fills_that_volume_does_not_support_are_counted():
    def run(volumes, highs=(100, 100, 100, 106)):
        time = time_column("time", SIMULATION_START + HOUR * np.arange(4))
        frame = pl.DataFrame({"time": time, "open": 100, "high": highs, "low": 100, "close": 100, "volume": volumes})
        return ep.backtest("nth.py", frame, params={"n": 9})

    assert "1 of 2, first in ASSET at 2025-01-01T01:00:00Z" in said(run([50, 0, 0, 50]), "fills_without_volume")
    assert "moved in 1 of them" in said(run([50, 0, 0, 0]), "fills_without_volume")
    assert "1 of 2, first in ASSET at 2025-01-01T03:00:00Z" in said(run([50, 50, 50, 9]), "fills_over_volume")
    for volumes in ([50, 50, 0, 11], [0, 0, 0, 0]):
        assert not {"fills_without_volume", "fills_over_volume"} & codes(run(volumes))


def test_each_of_an_engines_purchases_is_held_against_its_own_candle():
    Path("history/spot").mkdir(parents=True)

    def run(volume):
        candles(30).with_columns(volume=volume).write_parquet("history/spot/BTC.parquet")
        return ep.backtest({"kind": "dca", "coins": ["BTC"]}, "history")

    bought = run(pl.lit(1000.0)).trades["quantity"][0]
    assert "fills_over_volume" not in codes(run(pl.lit(0.9 * bought)))
    assert "fills_over_volume" in codes(run(pl.lit(0.001)))
    assert "fills_without_volume" in codes(run(pl.when(ROW == 0).then(5.0).otherwise(0)))


def history(funding_name, perp_name="ETH"):
    frame = candles(12).with_columns(volume=1e6)
    for name in ("spot/BTC", "spot/ETH", "perp/BTC", f"perp/{perp_name}"):
        Path("history", name).parent.mkdir(parents=True, exist_ok=True)
        frame.write_parquet(f"history/{name}.parquet")
    rates = [frame.select("time", symbol=pl.lit(name), rate=0.0001) for name in ("BTCUSDT", funding_name)]
    pl.concat(rates).write_csv("history/funding.csv")
    return ep.backtest({"kind": "carry", "lookback_hours": 24}, "history")


@pytest.mark.parametrize("name", ["ETH-USDT-SWAP", "ETH/USDT:USDT", "eth-perp", "ETHUSD", "ETHUSDT.P"])
def test_carry_finds_funding_however_it_is_spelt(name):
    run = history(name)
    assert (set(run.trades["symbol"]), "unmatched_symbols" in codes(run)) == (
        {"BTC", "ETH", "BTC-PERP", "ETH-PERP"},
        False,
    )


@pytest.mark.parametrize(("funding", "perp"), [("ETHER", "ETH"), ("kETH", "kETH"), ("ETH", "ETH-USDT-SWAP")])
def test_symbols_that_do_not_join_are_named(document, funding, perp):
    assert "ETH" in said(history(funding, perp), "unmatched_symbols")
    assert "ETH" in said(document("data check history"), "unmatched_symbols")


def snapshots(steps=60, tokens=8):
    random = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "time": time_column("time", np.repeat(SIMULATION_START + 5 * MINUTE * np.arange(steps), tokens)),
            "token": [f"T{at}" for at in range(tokens)] * steps,
            "price_usd": np.exp(random.normal(0, 0.03, (steps, tokens)).cumsum(axis=0)).ravel(),
            "depth_usd": 1e6,
            "score": random.random(steps * tokens),
        }
    )


def late(frame, delays):
    return frame.with_columns(time_column("time", times_of(frame["time"]) + delays))


@pytest.mark.parametrize("period", [{}, {"start": "2025-01-01T01:00", "end": "2025-01-01T04:00"}, {"days": 0.125}])
@pytest.mark.parametrize(
    "delays",
    [
        np.tile(50 * np.arange(8), 60),
        np.repeat(np.random.default_rng(0).integers(1, 10, 60) * SECOND, 8),
        np.tile(12 * SECOND * np.arange(8) - SECOND, 60),
    ],
)
def test_ragged_snapshots_give_the_clean_files_result(delays, period):
    clean, ragged = (ep.backtest(TOKENS, frame, **period) for frame in (snapshots(), late(snapshots(), delays)))
    assert ragged.trades.equals(clean.trades)
    assert ragged.figures["signal_quality"] == clean.figures["signal_quality"]
    assert len(clean.trades)
    assert clean.figures["signal_quality"]["samples"]
    assert codes(ragged) - codes(clean) == {"stamps_aligned"}


def test_a_collector_that_drifts_still_has_signal_quality():
    drifting = late(snapshots(), np.repeat(np.arange(60) * 1_900, 8))
    clean, ragged = (ep.backtest(TOKENS, frame).figures["signal_quality"] for frame in (snapshots(), drifting))
    assert ragged == clean


def test_a_gathered_row_can_still_be_fetched_whole():
    read = read_snapshots(late(snapshots(), np.tile(50 * np.arange(8), 60)), {}, Period())
    assert read.fetch_row(int(read.times[2]), "T7")["score"] == snapshots()["score"][23]


def test_stamps_that_form_no_rounds_are_named():
    ragged = late(snapshots(), np.tile(37 * SECOND * np.arange(8), 60))
    assert "about every 5m" in said(ep.backtest(TOKENS, ragged), "ragged_stamps")


def test_one_address_in_two_spellings_is_named():
    frame = snapshots(tokens=1).with_columns(token=pl.when(ROW < 30).then(pl.lit("0xAb")).otherwise(pl.lit("0xab")))
    assert "0xAb, 0xab" in said(ep.backtest(TOKENS, frame), "unmatched_symbols")


def test_a_spike_in_a_tokens_price_is_named(document):
    frame = snapshots(tokens=1).with_columns(pl.col("price_usd") * pl.when(ROW == 12).then(50).otherwise(1), score=1)
    frame.write_csv("tokens.csv")
    for result in (ep.backtest(TOKENS | {"take_profit_pct": 500}, frame), document("data check tokens.csv")):
        assert "T0 at 2025-01-01T01:00:00Z" in said(result, "wild_snapshot_prices")


@pytest.mark.parametrize(
    "path",
    ["candles", "history", "funding_binance.parquet", "snapshots/evm_daily.parquet", "snapshots/solana_hourly.parquet"],
)
def test_honest_data_raises_no_alarm(document, real_data, path):
    assert document(f"data check {real_data / path}")["warnings"] == []
