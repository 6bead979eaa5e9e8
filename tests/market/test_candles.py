from itertools import groupby

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import edgeproof as ep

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


@pytest.mark.parametrize("rows", [-1, "close", slice(None, None, 2), slice(None, None, -1)])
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


def test_candles_off_the_utc_boundaries_cannot_be_resampled():
    hours = ep.simulate_candles(days=1, interval="1h").to_frame()
    half_past = ep.read_candles(hours.with_columns(pl.col("time").dt.offset_by("30m")))
    with pytest.raises(ep.InputError, match="off the UTC boundaries"):
        half_past.resample("4h")
