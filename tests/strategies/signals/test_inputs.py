"""What a strategy reads and returns: other symbols and intervals, its own columns, and each library's arrays."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, at, from_closes, minute, only_trade, story

HOUR, DAY = 60, 1440
RISING = from_closes([100, 101, 102, 103, 104, 105])


def read(function, data, **options):
    """What `function` makes of each symbol's whole series."""
    seen = {}

    @ep.array_strategy(**options)
    def look(candles):
        seen[candles.symbol] = np.asarray(function(candles)).tolist()
        return np.zeros(len(candles))

    ep.backtest(look, data, check_look_ahead=False)
    return seen


@pytest.mark.parametrize("wrap", [tuple, lambda pair: ep.Signals(*pair)], ids=["pair", "signals"])
@pytest.mark.parametrize(
    "array",
    [
        pytest.param(lambda values: np.array(values, float), id="numpy"),
        pytest.param(list, id="list"),
        pytest.param(pl.Series, id="polars"),
        pytest.param(lambda values: pl.Series(values).cast(pl.Int8), id="polars integers"),
        pytest.param(pd.Series, id="pandas objects"),
        pytest.param(lambda values: pd.Series(values, dtype="boolean"), id="pandas booleans"),
        pytest.param(lambda values: pd.Series(values, dtype="boolean").astype("Int64"), id="pandas integers"),
    ],
)
def test_a_missing_value_is_no_signal_in_any_library(array, wrap):
    def flags(candles, price):
        return array([None if close == 100 else close == price for close in candles.close.tolist()])

    strategy = ep.array_strategy(lambda candles: wrap((flags(candles, 101), flags(candles, 103))))
    assert story(ep.backtest(strategy, RISING)) == [("long", 2, 4, "exit")]


@pytest.mark.parametrize("array", [list, pl.Series, pd.Series, lambda values: pd.Series(values).convert_dtypes()])
def test_missing_levels_and_texts_in_any_library(array):
    @ep.array_strategy(stop_loss_pct=10)
    def strategy(candles):
        stops, tags = array([None, 1.0, 95.5, 1.0, 1.0, 1.0]), array([None, "", "dip", "", "", ""])
        close = candles.close
        return ep.Signals(np.isin(close, [100, 102]), close == 101, stop_loss=stops, tag=tags, exit_reason=tags)

    run = ep.backtest(strategy, RISING, check_look_ahead=False, **FREE)
    assert run.trades["reason", "tag"].rows() == [("exit", None), ("open", "dip")]
    assert run.trades["stop_loss_price"].to_list() == pytest.approx([90.9, 95.5])


def test_a_strategy_written_in_pandas():
    @ep.array_strategy
    def strategy(candles):
        close = candles.to_pandas()["close"]
        return (close > 100).shift(1), close > 103

    assert story(ep.backtest(strategy, RISING)) == [("long", 3, 5, "exit")]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda c: ep.Signals(c.close[1:] > 0), "enter_long.*each of the 6 candles.*Pad"),
        (lambda c: (c.close > 0, c.close[1:] > 0), "exit_long.*each of the 6 candles"),
        (lambda c: ep.Signals(c.close > 0, stop_loss=c.resample("2m").close), "stop_loss.*candles.align"),
        (lambda c: ep.Signals(True), "one value for each"),
        (lambda c: ep.Signals(c.close), "100.0 in enter_long.*True or False"),
        (lambda c: ep.Signals(c.close > 0, size="half"), "size.*Give numbers"),
        (lambda c: c.of("ETH").close > 0, "ETH.*another --data"),
        (lambda c: c["volum"] > 0, "volum.*volume"),
        (lambda c: c.align(c.resample("2m"), c.close), "each of the 3 2m candles"),
    ],
)
def test_a_mistake_in_an_array_strategy_says_how_to_mend_it(function, advice):
    with pytest.raises(ep.InputError, match=advice):
        ep.backtest(ep.array_strategy(function), RISING)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda market: market.candles("1m", 1, symbol="ETH"), "ETH.*another --data"),
        (lambda market: market.candles("1m", 1)["volum"], "volum.*volume"),
        (lambda market: market.candles("1m", 1).of("A"), "market.candles.*symbol="),
    ],
)
def test_a_mistake_in_a_callback_says_how_to_mend_it(function, advice):
    with pytest.raises(ep.InputError, match=advice):
        ep.backtest(ep.strategy(function), RISING, on_error="continue")


LATE = from_closes([11, 12, None, 14], first=1, symbol="B")


def test_another_symbol_has_a_row_for_each_candle():
    seen = read(lambda candles: candles.of("B").close, [RISING, LATE])
    np.testing.assert_equal(seen, {"A": [np.nan, 11, 12, 12, 14, 14], "B": [11, 12, 14]})


def test_another_symbol_follows_every():
    other = from_closes(range(10, 16), symbol="B")
    assert read(lambda candles: candles.of("B").close, [RISING, other], every="2m")["A"] == [11, 13, 15]


def test_a_callback_sees_another_symbol_up_to_the_present():
    seen = {}

    @ep.strategy
    def look(market):
        if market.symbol == "A":
            seen[minute(market.time)] = market.candles("1m", 2, symbol="B").close.tolist()

    run = ep.backtest(look, [RISING, LATE])
    assert (seen, run.funnel["warming_up"]) == ({3: [11, 12], 4: [11, 12], 5: [12, 14], 6: [12, 14]}, 2)


def test_a_slower_series_counts_from_the_close_of_its_candle():
    def aligned(candles):
        slower = candles.resample("3m")
        return candles.align(slower, slower.close), candles.align(slower, slower.close > 0)

    np.testing.assert_equal(read(aligned, RISING)["A"], [[np.nan, np.nan, 102, 102, 102, 105], [0, 0, 1, 1, 1, 1]])


def test_own_columns_are_cut_at_the_present():
    candles = ep.read_candles(RISING.to_frame().with_columns(open_interest=pl.Series([5.0, 6, 7, 8, 9, 10])), "A")
    assert read(lambda candles: candles["open_interest"], candles, every="2m")["A"] == [6, 8, 10]
    seen = []
    ep.backtest(ep.strategy(lambda market: seen.append(market.candles("1m", 2)["open_interest"].tolist())), candles)
    assert seen == [[5, 6], [6, 7], [7, 8], [8, 9], [9, 10]]


def first_trade(form, candles, every):
    if form == "call":
        strategy = ep.strategy(every=every)(lambda market: ep.long())
    else:
        strategy = ep.array_strategy(every=every)(lambda candles: candles.close > 0)
    trade = only_trade(ep.backtest(strategy, candles, **FREE))
    return minute(trade["entry_time"]), trade["entry_price"]


@pytest.mark.parametrize("form", ["call", "array"])
@pytest.mark.parametrize(
    ("first", "step", "every", "row"),
    [
        pytest.param(-3 * HOUR, 4 * HOUR, None, 1, id="4h at UTC+3"),
        pytest.param(-3 * HOUR, 4 * HOUR, "4h", 1, id="4h at UTC+3, named"),
        pytest.param(HOUR, 4 * HOUR, "8h", 2, id="8h from 01:00"),
        pytest.param(HOUR, 4 * HOUR, "1d", 6, id="days from 01:00"),
        pytest.param(-330, HOUR, "1h", 1, id="hours at UTC+5:30"),
        pytest.param(-8 * HOUR, DAY, "1d", 1, id="days at UTC+8"),
        pytest.param(-8 * HOUR, DAY, "1w", 7, id="weeks of those"),
        *(pytest.param(day * DAY, 3 * DAY, "3d", 1, id=f"3d from day {day}") for day in range(3)),
        *(pytest.param(day * DAY, 7 * DAY, "1w", 1, id=f"weeks from day {day}") for day in (0, 3, 6)),
    ],
)
def test_the_next_open_is_the_next_open_on_any_grid(form, first, step, every, row):
    candles = from_closes(range(100, 120), first=first, step=step)
    assert first_trade(form, candles, every) == (first + row * step, 100 + row)


@pytest.mark.parametrize("form", ["call", "array"])
@pytest.mark.parametrize(
    ("step", "every", "length"), [(4 * HOUR, "12h", 12 * HOUR), (3 * DAY, "6d", 6 * DAY), (7 * DAY, "2w", 14 * DAY)]
)
@pytest.mark.parametrize("first", [-3 * HOUR, 2 * HOUR, DAY, 3 * DAY])
def test_a_multiple_of_an_interval_off_the_grid_trades_once_in_each(form, step, every, length, first):
    if form == "call":
        strategy = ep.strategy(every=every)(lambda market: ep.long(minutes=1))
    else:
        strategy = ep.array_strategy(every=every, minutes=1)(lambda candles: candles.close > 0)
    trades = ep.backtest(strategy, from_closes([100] * 24, first=first, step=step)).trades
    assert trades["signal_time"].equals(trades["entry_time"])
    assert trades["entry_time"][0] < at(first + 2 * length)
    assert trades["entry_time"][-1] >= at(first + 24 * step - length)
    assert set(trades["entry_time"].diff().drop_nulls()) == {timedelta(minutes=length)}


@pytest.mark.parametrize("form", ["call", "array"])
def test_a_file_on_a_local_clock(form):
    rows = "".join(f"2025-01-06 {hour:02}:00,100,100,100,100,1\n" for hour in range(0, 24, 4))
    Path("local.csv").write_text(f"time,open,high,low,close,volume\n{rows}")
    assert first_trade(form, ep.read_candles("local.csv", "A", timezone="UTC+3"), "4h") == (HOUR, 100)
