"""The check that an array strategy does not read the future."""

import json
import sys
from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import talib
from scipy.spatial import cKDTree

import edgeproof as ep
from edgeproof.strategies.signals.arrays.strategy import remembering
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


def codes(result):
    return {warning.code for warning in result.warnings} & {"unchecked_signals", "implausible_accuracy"}


def with_columns(candles, symbol):
    random = np.random.default_rng(len(symbol))
    interest = 1e6 + 1e3 * random.normal(size=len(candles)).cumsum()
    frame = candles.to_frame().with_columns(interest=interest, news=1.0 * (random.random(len(candles)) < 0.02))
    return ep.read_candles(frame, symbol)


# Long enough for most cuts to be tried in windows. BTC starts late and has gaps.
LONG = ep.simulate_candles(days=8, seed=5)
GAPPY = ep.simulate_candles(days=8, seed=6).to_frame().slice(700).filter(pl.col("time").dt.minute() != 59)
PAIR = {"ALT1": with_columns(LONG, "ALT1"), "BTC": with_columns(ep.read_candles(GAPPY, "BTC"), "BTC")}


def series(candles, name="close"):
    return pd.Series(candles[name], pd.DatetimeIndex(candles.time))


def ups(candles):
    return cross(candles) > 0


def atr(candles):
    return talib.ATR(candles.high, candles.low, candles.close)


def ahead(values, rows):
    return shift(values, -rows) / values - 1


def hourly_trend(candles, symbol=None):
    hours = candles.resample("1h")
    close = (hours.of(symbol) if symbol else hours).close
    return ups(candles) & candles.align(hours, close > shift(close, 1))


def refitted(candles):
    """Each day, a line fitted to all the days before."""
    moves, forecast = np.diff(np.log(candles.close), prepend=np.log(candles.close[0])), np.zeros(len(candles))
    for start in range(1440, len(candles), 1440):
        slope = moves[1:start] @ moves[: start - 1] / (moves[:start] @ moves[:start] + 1e-12)
        forecast[start : start + 1440] = np.sign(slope) * moves[start : start + 1440]
    return forecast > 0.002


def guarded(count, function):
    return lambda c: np.zeros(len(c)) if len(c) < count else function(c)


def with_levels(**levels):
    return lambda c: ep.Signals(ups(c), **{name: level(c) for name, level in levels.items()})


MORE_HONEST = {
    "MACD": lambda c: crossings(*talib.MACD(c.close)[:2]),
    "slow EMA": lambda c: crossings(talib.EMA(c.close, 50), talib.EMA(c.close, 3000)),
    "bands": lambda c: ep.Signals(c.close < talib.BBANDS(c.close, 30)[2], c.close > talib.SMA(c.close, 30)),
    "rolling z-score": lambda c: (series(c) - series(c).rolling(99).mean()) / series(c).rolling(99).std() < -2,
    "the day's high so far": lambda c: crossings(c.close, series(c).resample("D").transform("cummax") * 0.995),
    "expanding high": lambda c: c.close >= np.maximum.accumulate(c.close),
    "expanding fit": refitted,
    "resampled and aligned": hourly_trend,
    "another symbol's hours": partial(hourly_trend, symbol="BTC"),
    "another symbol only": lambda c: c.of("BTC").close > 1.002 * shift(c.of("BTC").close, 5),
    "own column only": lambda c: c["interest"] > shift(c["interest"], 1) + 2000,
    "own flags only": lambda c: c["news"],
    "time of day only": lambda c: (series(c).index.hour == 14, series(c).index.hour == 20),
    "weekday only": lambda c: series(c).index.day_of_week == 2,
    "always long": lambda c: np.ones(len(c)),
    "long after a warm-up": lambda c: talib.SMA(c.close, 50) > 0,
    "short guard": guarded(200, cross),
    "long guard": guarded(6000, cross),
    "guard with levels": guarded(200, with_levels(stop_loss=lambda c: c.close - 3 * atr(c))),
    "levels": with_levels(trail_stop=lambda c: c.close - 9 * atr(c), rank=lambda c: talib.ROC(c.close), tag=ups),
    "noise in the last digits": with_levels(stop_loss=lambda c: 0.99 * c.close * len(c) / len(c)),
    "back-filled warm-up": with_levels(stop_loss=lambda c: c.close - 5 * pd.Series(atr(c)).bfill().to_numpy()),
}


def unless(veto):
    return lambda c: ups(c) & ~np.asarray(veto(c))


def is_late(c):
    return c.time > LONG.time[-1500]


def pivots(c):
    return (series(c, "low") == series(c, "low").rolling(41, center=True).min()).to_numpy()


MORE_CHEATS = {
    "pivots on Sundays": lambda c: np.where(series(c).index.day_of_week == 6, pivots(c), c.close > shift(c.high, 1)),
    "late veto": unless(lambda c: is_late(c) & (ahead(c.close, 48) < 0)),
    "veto in the evenings": unless(lambda c: (series(c).index.hour >= 21) & (ahead(c.close, 9) < 0)),
    "veto from two days ahead": unless(lambda c: ahead(c.close, 2880) < 0),
    "a few extra entries": lambda c: ups(c) | (ahead(c.close, 8) > 0.008),
    "one symbol's late entries": lambda c: ups(c) | (is_late(c) & (c.symbol == "BTC") & (ahead(c.close, 1) > 0.001)),
    "behind a guard": guarded(200, CHEATS["veto by next close"]),
    "behind a long guard": guarded(9000, CHEATS["rare jump"]),
    "exit before a fall": lambda c: (ups(c), ahead(c.close, 3) < -0.004),
    "exit put off": lambda c: (ups(c), (cross(c) < 0) & ~(ahead(c.close, 10) > 0)),
    "short exit": lambda c: ep.Signals(enter_short=ups(c), exit_short=pivots(c)),
    "stop under the coming low": with_levels(stop_loss=lambda c: 0.999 * shift(talib.MIN(c.low, 20), -19)),
    "target at the coming high": with_levels(take_profit=lambda c: shift(talib.MAX(c.high, 20), -19)),
    "trail by the next low": with_levels(trail_stop=lambda c: 0.99 * shift(c.low, -1)),
    "size by the outcome": with_levels(size=lambda c: np.where(ahead(c.close, 30) < 0, 0.1, 1)),
    "size by all volatility": with_levels(size=lambda c: np.minimum(1, np.nanmean(atr(c)) / atr(c) / 2)),
    "leverage by the outcome": with_levels(leverage=lambda c: np.where(ahead(c.close, 5) > 0, 3, 1)),
    "rank by the outcome": with_levels(rank=lambda c: ahead(c.close, 60)),
    "tag by the outcome": with_levels(tag=lambda c: np.where(ahead(c.close, 60) < 0, "bad", "good")),
    "reason by the outcome": lambda c: ep.Signals(ups(c), cross(c) < 0, exit_reason=ahead(c.close, 2) > 0),
    "another symbol's next close": lambda c: ahead(c.of("BTC").close, 1) > 0.002,
    "veto by another symbol's crash": unless(lambda c: ahead(c.of("BTC").close, 5) < -0.2),
    "veto by a ratio": unless(lambda c: ahead(c.close / c.of("BTC").close, 5) < -0.2),
    "whole-series hedge ratio": lambda c: c.close / c.of("BTC").close < np.nanmean(c.close / c.of("BTC").close),
    "own column, shifted": lambda c: shift(c["interest"], -1) > c["interest"] + 2000,
    "veto by coming news": unless(lambda c: shift(c["news"], -1) == 1),
    "own column's median": unless(lambda c: c["interest"] < np.median(c["interest"])),
    "the day's high": unless(lambda c: series(c).resample("D").transform("max") < 1.005 * c.close),
    "hours filled from their start": lambda c: (
        series(c).resample("h").last().reindex(series(c).index).ffill() > c.close
    ),
    "interpolated": lambda c: crossings(c.close, series(c).where(np.arange(len(c)) % 30 == 0).interpolate()),
    "gradient": lambda c: np.gradient(talib.SMA(c.close, 5)) > 0.0005 * c.close,
    "smoothed backwards": lambda c: crossings(c.close, series(c)[::-1].ewm(span=20).mean()[::-1]),
    "Fourier filter": lambda c: crossings(c.close, np.fft.irfft(np.fft.rfft(c.close)[:40], len(c))),
    "whole-series quantile": lambda c: c.volume > np.quantile(c.volume, 0.99),
    "whole-series trend": lambda c: crossings(c.close, np.linspace(c.close[0], c.close[-1], len(c))),
    "the last third only": lambda c: ups(c) & (np.arange(len(c)) > len(c) * 2 // 3),
    "unseeded": lambda c: np.random.default_rng().random(len(c)) < 0.05,
}


@pytest.mark.parametrize("name", MORE_HONEST)
def test_an_honest_strategy_on_two_symbols_passes_without_a_doubt(name):
    run = backtest(MORE_HONEST[name], PAIR)
    assert len(run.trades)
    assert not codes(run)


@pytest.mark.parametrize("name", MORE_CHEATS)
def test_a_leak_in_any_array_symbol_or_column_is_refused(name):
    with pytest.raises(ep.LookAheadError, match="has look-ahead"):
        backtest(MORE_CHEATS[name], PAIR)


def test_the_refusal_names_the_array():
    with pytest.raises(ep.LookAheadError, match=r"its tag on the ALT1 candle .* is '(bad|good)' with all the data"):
        backtest(MORE_CHEATS["tag by the outcome"], PAIR)


def fit(candles):
    """A nearest-neighbour model of the close 20 candles later, which remembers its answers."""
    tree, later = cKDTree(candles.close[:, None]), np.nan_to_num(ahead(candles.close, 20))
    return lambda c: later[tree.query(c.close[:, None])[1]] > 0.003


class Model:
    shared = None

    def predict(self, candles):
        if not hasattr(self, "fitted"):
            self.fitted = fit(candles)
        return self.fitted(candles)


MODEL, MODELS, INSTANCE, NAMESPACE, LATEST = None, {}, Model(), SimpleNamespace(model=None), []


def in_a_global(candles):
    global MODEL
    MODEL = MODEL or fit(candles)
    return MODEL(candles)


def in_a_dict(candles):
    return MODELS.setdefault(candles.symbol, fit(candles))(candles)


def in_a_class(candles):
    Model.shared = Model.shared or fit(candles)
    return Model.shared(candles)


def in_a_namespace(candles):
    NAMESPACE.model = NAMESPACE.model or fit(candles)
    return NAMESPACE.model(candles)


def in_an_attribute(candles):
    return vars(in_an_attribute).setdefault("model", fit(candles))(candles)


def in_a_closure():
    model = None

    def signals(candles):
        nonlocal model
        model = model or fit(candles)
        return model(candles)

    return signals


@lru_cache
def cached_model():
    return fit(LATEST[-1])


def in_a_cache(candles):
    LATEST.append(candles)
    return cached_model()(candles)


@pytest.mark.parametrize(
    "function",
    [
        *(in_a_global, in_a_dict, in_a_class, in_a_namespace, in_an_attribute, in_a_closure(), in_a_cache),
        lambda c: INSTANCE.predict(c),
        Model().predict,
    ],
)
def test_a_model_fitted_once_is_refused_every_time(function):
    for _ in range(3):
        with pytest.raises(ep.LookAheadError, match="keeps something between calls"):
            backtest(function, MARKETS[0])


HELPER = """
means = []
def mean(candles):
    if not means:
        means.append(candles.close.mean())
    return means[0]
"""
USES_HELPER = """
import edgeproof as ep
{}
@ep.array_strategy(stop_loss_pct=1)
def cheap(candles):
    {}
    return candles.close < kept_mean.mean(candles)
"""


@pytest.mark.parametrize("places", [("import kept_mean", ""), ("", "import kept_mean")])
def test_state_in_a_helper_module_is_forgotten(tmp_path, monkeypatch, places):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "kept_mean.py").write_text(HELPER)
    (tmp_path / "cheap.py").write_text(USES_HELPER.format(*places))
    try:
        for _ in range(2):
            with pytest.raises(ep.LookAheadError):
                ep.backtest(tmp_path / "cheap.py", MARKETS[0])
    finally:
        sys.modules.pop("kept_mean", None)


def test_state_is_forgotten_in_code_that_has_no_file():
    exec(HELPER, cell := {"__name__": "__main__"})
    for _ in range(2):
        with pytest.raises(ep.LookAheadError):
            backtest(lambda c: c.close < cell["mean"](c), MARKETS[0])


def test_honest_state_gives_the_real_signals_and_is_left_as_the_real_call_left_it():
    kept, options = {}, {"rise": 1.0}

    def above_the_first_hours(candles, kept):
        level = kept.setdefault("level", candles.close[:300].mean())
        kept["length"] = len(candles)
        return (candles.close > level * options["rise"]) & (np.arange(len(candles)) >= 300)

    for candles, rise in zip(MARKETS, (1.0, 0.99, 0.98), strict=True):
        options["rise"] = rise
        run = backtest(lambda c: above_the_first_hours(c, kept), candles)
        assert run.trades.equals(backtest(lambda c: above_the_first_hours(c, {}), candles).trades)
        assert kept == {"level": MARKETS[0].close[:300].mean(), "length": len(candles)}


@pytest.mark.parametrize("rows", [0, 3])
def test_one_symbol_may_leave_its_past_for_the_next_but_not_its_future(rows):
    left = {}

    def follower(candles):
        if candles.symbol == "A":
            left["closes"] = candles.close
            return ups(candles)
        return shift(left["closes"], -rows)[: len(candles)] > 1.002 * shift(left["closes"], 5)[: len(candles)]

    data = {"A": MARKETS[0], "B": MARKETS[1]}
    if rows:
        with pytest.raises(ep.LookAheadError, match="the B candle"):
            backtest(follower, data)
    else:
        assert set(backtest(follower, data).trades["symbol"]) == {"A", "B"}


STORED = ups(MARKETS[0])
DATES = MARKETS[0].time[STORED]
UNCHECKED = {
    "sliced": lambda c: STORED[: len(c)],
    "joined by time": lambda c: np.isin(c.time, DATES),
    "looked up by time": lambda c: pd.Series(STORED, MARKETS[0].time).loc[c.time],
    "only for the whole": lambda c: STORED if len(c) == len(STORED) else np.zeros(len(c)),
    "stored exits": lambda c: (cross(c) < 0, STORED[: len(c)]),
    "stored sizes": with_levels(size=lambda c: (0.5 + 0.4 * np.sin(MARKETS[0].close))[: len(c)]),
    "seeded random": lambda c: np.random.default_rng(1).random(len(c)) < 0.05,
}


@pytest.mark.parametrize("name", UNCHECKED)
def test_signals_that_do_not_follow_the_candles_are_called_unchecked(name):
    assert codes(backtest(UNCHECKED[name], MARKETS[0])) == {"unchecked_signals"}


def test_signals_given_directly_and_a_skipped_check_are_called_unchecked():
    assert codes(ep.backtest(ep.Signals(STORED, cross(MARKETS[0]) < 0), MARKETS[0])) == {"unchecked_signals"}
    cheat = ep.array_strategy(stop_loss_pct=1)(CHEATS["next close"])
    assert codes(ep.backtest(cheat, MARKETS[0], check_look_ahead=False)) == {
        "unchecked_signals",
        "implausible_accuracy",
    }


@pytest.mark.parametrize("rows", [1, 5, 20])
def test_the_future_inside_a_column_foretells_too_well(rows):
    frame = LONG.to_frame().with_columns(forecast=pl.col("close").shift(-rows) / pl.col("close") - 1)
    run = backtest(lambda c: c["forecast"] > 0.001, ep.read_candles(frame, "A"))
    assert codes(run) == {"implausible_accuracy"}


def test_every_verdict_repeats_that_the_signals_were_unchecked(tmp_path):
    checked, unchecked = (
        ep.array_strategy(take_profit_pct=1, stop_loss_pct=0.5)(function) for function in (ups, UNCHECKED["sliced"])
    )
    honest, doubted = ep.backtest(checked, MARKETS[0]), ep.backtest(unchecked, MARKETS[0])
    ep.save(doubted, tmp_path / "run")
    assert not codes(ep.compare(honest, honest)[0])
    for source in (doubted, tmp_path / "run", tmp_path / "run" / "equity.parquet"):
        assert codes(ep.compare(honest, source)[0]) == codes(ep.compare(source, honest)[0]) == {"unchecked_signals"}

    page = ep.save(ep.gate(checked, [unchecked], MARKETS[0], window_days=0.4), tmp_path / "gate")
    assert "unchecked_signals" in json.loads(page.with_name("gate.json").read_text())["fixes"][0]["warning_codes"]
    assert "could not be checked" in page.read_text()


def lengths_computed(data, prepare=lambda strategy: strategy):
    lengths = []
    note = lengths.append  # a bound built-in, which the check does not put back

    def counted(candles):
        note(len(candles))
        return cross(candles)

    ep.backtest(prepare(ep.array_strategy(stop_loss_pct=1)(counted)), data)
    return lengths


def test_the_same_run_is_checked_in_the_same_way():
    assert lengths_computed(LONG) == lengths_computed(LONG)


def test_ten_times_the_symbols_cost_at_most_ten_times_as_much():
    few, many = (lengths_computed({f"S{n}": MARKETS[n % 3][:600] for n in range(count)}) for count in (10, 100))
    assert len(many) <= 10 * len(few)
    assert sum(many) <= 10 * sum(few)


def test_a_light_check_costs_about_one_more_computation_and_finds_a_plain_leak():
    light = partial(remembering, light=True)
    assert sum(lengths_computed(LONG, light)) < 2 * len(LONG)
    assert lengths_computed(LONG, lambda each: remembering(light(each), on=False)) == lengths_computed(LONG)
    with pytest.raises(ep.LookAheadError):
        ep.backtest(light(ep.array_strategy(CHEATS["next close"])), LONG)
