from itertools import groupby

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import edgeproof as ep
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import parse_interval, parse_time

CANDLES = ep.simulate_candles(days=60 / 1440, symbol="SIM")
ARRAYS = ("time", "open", "high", "low", "close", "volume")
edges = st.none() | st.integers(-70, 70)


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("candles", [CANDLES, CANDLES[5:], CANDLES.resample("5m")], ids=repr)
def test_arrays_are_read_only(candles, name):
    values = getattr(candles, name)
    with pytest.raises(ValueError, match="read-only"):
        values[0] = values[1]


def test_candles_describe_themselves():
    assert (CANDLES.symbol, CANDLES.interval, len(CANDLES)) == ("SIM", "1m", 60)
    assert CANDLES.time[1] == np.datetime64("2025-01-01T00:01")
    assert "SIM: 60 of 1m" in repr(CANDLES)


@given(edges, edges, edges, edges)
def test_a_slice_of_a_slice_stays_within_it(a, b, c, d):
    part = CANDLES[a:b][c:d]
    assert len(part) == len(range(60)[a:b][c:d])
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(part, name), getattr(CANDLES, name)[a:b][c:d])


@pytest.mark.parametrize("rows", [-1, ["close"], slice(None, None, 2), slice(None, None, -1)])
def test_only_a_plain_slice_is_taken(rows):
    with pytest.raises(TypeError, match=r"\.close\[-1\]"):
        CANDLES[rows]


def test_a_frame_reads_back_as_the_same_candles():
    frame = CANDLES[10:20].to_frame()
    assert (frame.columns, len(frame), frame["time"].dtype.time_zone) == (list(ARRAYS), 10, "UTC")
    assert_frame_equal(ep.read_candles(frame).to_frame(), frame, check_exact=True)


@given(st.integers(0, 9), st.integers(50, 60), st.sets(st.integers(15, 45)), st.sampled_from([2, 5, 15]))
def test_longer_candles_are_whole_utc_periods_of_the_candles_that_exist(first, stop, missing, length):
    frame = CANDLES[first:stop].to_frame().filter(~pl.col("time").dt.minute().is_in(list(missing)))
    expected = []
    for start, group in groupby(frame.rows(), lambda row: row[0].minute // length * length):
        times, opens, highs, lows, closes, volumes = zip(*group, strict=True)
        if first <= start <= stop - length:
            prices = opens[0], max(highs), min(lows), closes[-1]
            expected.append((times[0].replace(minute=start), *prices, pytest.approx(sum(volumes))))
    longer = ep.read_candles(frame).resample(f"{length}m")
    assert (longer.interval, longer.to_frame().rows()) == (f"{length}m", expected)


def test_weeks_run_from_monday():
    days = ep.simulate_candles(days=21, interval="1d")  # from a Wednesday
    weeks = days.resample("1w")
    assert np.datetime_as_string(weeks.time, "D").tolist() == ["2025-01-06", "2025-01-13"]
    assert (weeks.open[0], weeks.close[0]) == (days.open[5], days.close[11])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_too_few_candles_make_no_longer_one(count):
    assert len(CANDLES[:count].resample("5m")) == 0


@pytest.mark.parametrize(("interval", "message"), [("1m", "finer than the 5m"), ("7m", "multiple of 5m")])
def test_only_multiples_of_the_interval_can_be_built(interval, message):
    with pytest.raises(ep.InputError, match=message):
        CANDLES.resample("5m").resample(interval)


def series(first, step, closes, rows=None, symbol="BTC", **extra):
    close = np.array(closes, float)
    time = parse_time(first, "") + parse_interval(step) * np.array(range(len(close)) if rows is None else rows)
    own = {name: np.array(values, float) for name, values in extra.items()}
    prices = close - 0.5, close + 1, close - 1, close
    return CandleColumns(symbol, parse_interval(step), time, *prices, np.ones(len(close)), extra=own)


@pytest.mark.parametrize(
    ("first", "step", "longer", "start"),
    [
        ("2025-01-01T00:15", "1h", "4h", "2025-01-01T00:15"),
        ("2025-01-01T00:30", "1h", "4h", "2025-01-01T03:30"),
        ("2025-01-01T01:00", "4h", "1d", "2025-01-01T01:00"),
        ("2025-01-01T21:00", "1d", "1w", "2025-01-05T21:00"),  # Monday in Athens' summer
        ("2025-01-01T05:00", "1d", "1w", "2025-01-06T05:00"),
        ("1970-01-04T00:00", "3d", "3w", "1970-01-04T00:00"),  # weeks start on a Monday, and three days do not
    ],
)
def test_longer_candles_follow_the_grid_of_the_data(first, step, longer, start):
    candles = Candles(series(first, step, range(10, 50)))
    built, count = candles.resample(longer), parse_interval(longer) // parse_interval(step)
    assert built.time[0] == np.datetime64(start)
    rows = np.flatnonzero(np.isin(candles.time, built.time))
    assert built.open.tolist() == candles.open[rows].tolist()
    assert built.close.tolist() == candles.close[rows + count - 1].tolist()


def test_another_symbol_has_a_row_for_each_candle():
    own = series("2025-01-01", "1h", [10] * 6)
    other = series("2025-01-01", "1h", [20, 30, 40, 99], rows=[1, 2, 4, 6], symbol="ETHUSDT", flow=[1, 2, 3, 4])
    candles = Candles(own, others={"BTC": own, "ETHUSDT": other})
    eth = candles.of("ETH")
    assert_array_equal(eth.time, candles.time)
    assert_array_equal(eth.close, [nan, 20, 30, 30, 40, 40])
    assert_array_equal(eth.high, [nan, 21, 31, 30, 41, 40])
    assert_array_equal(eth.volume, [nan, 1, 1, 0, 1, 0])
    assert_array_equal(eth["flow"], [nan, 1, 2, 2, 3, 3])
    assert_array_equal(candles[2:4].of("ETH").close, [30, 30])
    assert_array_equal(candles.resample("2h").of("ETH").close, [nan, 30, 40])
    assert_array_equal(eth.of("BTC").close, candles.close)
    with pytest.raises(ep.InputError, match=r"unknown symbol 'SOL'.*another --data"):
        candles.of("SOL")
    with pytest.raises(ep.InputError, match=r"market\.candles"):
        Candles(own).of("ETH")


def test_a_symbol_on_another_grid_is_never_ahead():
    own, other = series("2025-01-01", "1h", [10] * 3), series("2025-01-01T00:30", "1h", [20, 30, 40])
    assert_array_equal(other.on_clock_of(own).close, [nan, 20, 30])


def test_slower_values_count_from_the_close_of_their_candle():
    candles = Candles(series("2025-01-01", "1h", range(10, 17)))
    slower = candles.resample("3h")
    assert_array_equal(candles.align(slower, slower.close), [nan, nan, 12, 12, 12, 15, 15])
    assert_array_equal(candles.align(slower, pl.Series([1, 2])), [nan, nan, 1, 1, 1, 2, 2])
    assert candles.align(slower, slower.close < 13).tolist() == [False, False, True, True, True, False, False]
    assert_array_equal(candles[:2].align(slower[:0], []), [nan, nan])
    with pytest.raises(ep.InputError, match="each of the 2 3h candles"):
        candles.align(slower, candles.close)


def test_a_pandas_frame_is_a_copy_that_reads_back():
    candles = Candles(series("2025-01-01", "1h", [10, 11, 12], flow=[1, nan, 3]))
    frame = candles[1:].to_pandas()
    assert (list(frame), str(frame.index[0])) == ([*ARRAYS[1:], "flow"], "2025-01-01 01:00:00+00:00")
    assert_array_equal(ep.read_candles(frame).close, candles["close"][1:])
    frame.iloc[0, 3] = 0
    assert candles.close[1] == 11


@pytest.mark.parametrize("edge", [False, True])
def test_a_simulated_panic_is_undone_only_where_the_edge_is_planted(edge):
    candles = ep.simulate_candles(2000, interval="1h", edge=edge)
    prices = np.log(candles.close)
    move, later, heavy = np.diff(prices)[:-12], prices[13:] - prices[1:-12], candles.volume[1:-12] > 600
    assert (np.corrcoef(move[heavy], later[heavy])[0, 1] < -0.2) == edge
