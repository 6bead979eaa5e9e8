"""The check that an array strategy does not read the future."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import talib

import edgeproof as ep
from tests.strategies.signals.helpers import from_closes

MARKETS = [ep.simulate_candles(days=2, seed=seed) for seed in range(3)]


def backtest(function, data, **options):
    return ep.backtest(ep.array_strategy(take_profit_pct=1, stop_loss_pct=0.5, **options)(function), data)


def crossings(fast, slow):
    lead = np.sign(np.asarray(fast) - np.asarray(slow))
    before = np.append(np.nan, lead[:-1])
    return np.where(lead * before < 0, lead, 0)


def shift(values, rows):
    return pd.Series(values).shift(rows).to_numpy()


def convolved(close, length):
    mean = np.full(len(close), np.nan)
    mean[length - 1 :] = np.convolve(close, np.ones(length) / length, "valid")
    return mean


def summed(close, length):
    total = np.cumsum(np.append(0, close))
    return np.append(np.full(length - 1, np.nan), (total[length:] - total[:-length]) / length)


def cross_of(mean):
    return lambda candles: crossings(mean(candles.close, 10), mean(candles.close, 40))


cross = cross_of(talib.SMA)


def last_whole_hour(candles):
    hours = candles.resample("1h")
    row = np.searchsorted(hours.time + np.timedelta64(1, "h"), candles.time, side="right") - 1
    return np.where(row < 0, 0, np.sign(candles.close - hours.close[row]))


MEANS = {
    "TA-Lib": talib.SMA,
    "TA-Lib EMA": talib.EMA,
    "convolution": convolved,
    "running sum": summed,
    "pandas rolling": lambda close, length: pd.Series(close).rolling(length).mean(),
    "pandas EMA": lambda close, length: pd.Series(close).ewm(span=length).mean(),
    "Polars rolling": lambda close, length: pl.Series(close).rolling_mean(length),
}
HONEST = {
    **{name: cross_of(mean) for name, mean in MEANS.items()},
    "RSI": lambda c: talib.RSI(c.close, 14) < 30,
    "range and volume": lambda c: (c.high - c.low > talib.ATR(c.high, c.low, c.close)) & (c.volume > 200),
    "expanding mean": lambda c: np.sign(c.close - pd.Series(c.close).expanding().mean()),
    "always": lambda c: np.ones(len(c)),
    "last whole hour": last_whole_hour,
}


def vetoed(veto):
    """Honest crossings, less those that `veto` rules out. It says no only when it has the later candles."""
    return lambda c: np.where(veto(c, cross(c)), 0, cross(c))


CHEATS = {
    "next close": lambda c: np.sign(shift(c.close, -1) - c.close),
    "close 5 later": lambda c: np.sign(shift(c.close, -5) - c.close),
    "rare jump": lambda c: shift(c.close, -1) > c.close * 1.002,
    "rolled": lambda c: np.roll(c.close, -1) > c.close,
    "signal moved earlier": lambda c: shift(cross(c), -1),
    "centred window": lambda c: crossings(c.close, pd.Series(c.close).rolling(21, center=True).mean()),
    "centred convolution": lambda c: c.close < np.convolve(c.close, np.ones(9) / 9)[4 : 4 + len(c)],
    "whole-series z-score": lambda c: (c.close - c.close.mean()) / c.close.std() < -1,
    "whole-series low": lambda c: c.close == c.close.min(),
    "last close": lambda c: c.close < c.close[-1],
    "forming hour": lambda c: c.close < pd.Series(c.close).groupby(np.arange(len(c)) // 60).transform("last"),
    "veto by next close": vetoed(lambda c, side: side * (shift(c.close, -1) - c.close) < 0),
    "veto by next low": vetoed(lambda c, side: shift(c.low, -1) < c.close * 0.997),
    "veto by next high": vetoed(lambda c, side: shift(c.high, -1) > c.close * 1.003),
    "veto by next volume": vetoed(lambda c, side: shift(c.volume, -1) > 3 * c.volume),
    "veto by close 5 later": vetoed(lambda c, side: side * (shift(c.close, -5) - c.close) < 0),
    "veto by close 300 later": vetoed(lambda c, side: side * (shift(c.close, -300) - c.close) < 0),
    "veto by a coming fall": vetoed(lambda c, side: shift(talib.MIN(c.low, 30), -30) < c.close * 0.99),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_strategy_passes(name):
    for candles in MARKETS:
        assert len(backtest(HONEST[name], candles).trades)


@pytest.mark.parametrize("name", CHEATS)
def test_a_strategy_that_reads_the_future_is_refused(name):
    for candles in MARKETS:
        with pytest.raises(ep.LookAheadError, match=r"look-ahead.*candle of 2025-01-0"):
            backtest(CHEATS[name], candles)


@pytest.mark.parametrize("name", ["next close", "close 5 later", "rare jump", "centred window"])
def test_the_refusal_names_the_first_candle_whose_signal_needs_the_future(name):
    candles = MARKETS[0]
    first = np.flatnonzero(np.nan_to_num(CHEATS[name](candles)))[0]
    with pytest.raises(ep.LookAheadError, match=str(candles.time[first].astype("datetime64[s]"))):
        backtest(CHEATS[name], candles)


@pytest.mark.parametrize("ahead", [1, 5])
@pytest.mark.parametrize("side", [1, -1])
def test_a_veto_that_never_fired_on_this_data_is_still_refused(ahead, side):
    def careful(candles):
        adverse = side * (shift(candles.close, -ahead) / candles.close - 1) < -0.2
        return side * (np.isin(candles.close, [110, 130]) & ~adverse)

    with pytest.raises(ep.LookAheadError, match="2025-01-06T00:10"):
        backtest(careful, from_closes(range(100, 150)))


def test_a_veto_that_silences_every_signal_but_the_last_is_refused():
    with pytest.raises(ep.LookAheadError):
        backtest(lambda c: ~(shift(c.close, -1) > c.close), from_closes(range(100, 150)))


def test_look_ahead_is_found_in_signals_that_begin_late_in_a_long_series():
    def late(candles):
        return CHEATS["veto by next close"](candles) * (np.arange(len(candles)) > 40_000)

    with pytest.raises(ep.LookAheadError):
        backtest(late, ep.simulate_candles(days=30))


def test_every_symbol_is_checked():
    def partly(candles):
        return CHEATS["next close"](candles) if candles.symbol == "B" else cross(candles)

    with pytest.raises(ep.LookAheadError, match="the B candle"):
        backtest(partly, {"A": MARKETS[0], "B": MARKETS[1]})


def test_longer_candles_are_checked_too():
    assert len(backtest(cross, MARKETS[0], every="5m").trades)
    with pytest.raises(ep.LookAheadError):
        backtest(CHEATS["veto by next close"], MARKETS[0], every="5m")


def needing(count, function):
    def fussy(candles):
        if len(candles) < count:
            raise ValueError("too few candles")
        return function(candles)

    return fussy


@pytest.mark.parametrize("count", [500, 2500])
def test_a_copy_too_short_to_run_is_replaced_by_a_longer_one(count):
    assert len(backtest(needing(count, cross), MARKETS[0]).trades)
    for name in ("next close", "veto by next close"):
        with pytest.raises(ep.LookAheadError, match="has look-ahead"):
            backtest(needing(count, CHEATS[name]), MARKETS[0])


def test_a_function_that_runs_on_no_shorter_copy_is_refused():
    stored = CHEATS["next close"](MARKETS[0])
    with pytest.raises(ep.LookAheadError, match="cannot be checked"):
        backtest(lambda candles: stored, MARKETS[0])
