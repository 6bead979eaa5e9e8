from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeproof.errors import InputError
from edgeproof.market.clock import (
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    Period,
    floor_time,
    interval_name,
    iso,
    parse_interval,
    parse_time,
    to_datetime,
)

times = st.integers(-(10**12), 4 * 10**12)


@pytest.mark.parametrize(
    ("text", "milliseconds", "name"),
    [
        ("30s", 30_000, "30s"),
        ("5m", 300_000, "5m"),
        ("90m", 5_400_000, "90m"),
        ("60m", 3_600_000, "1h"),
        (" 4H ", 14_400_000, "4h"),
        ("1d", 86_400_000, "1d"),
        ("7d", 604_800_000, "1w"),
    ],
)
def test_intervals_are_read_and_named(text, milliseconds, name):
    assert (parse_interval(text), interval_name(milliseconds)) == (milliseconds, name)


@pytest.mark.parametrize("text", ["", "5", "m", "0m", "-5m", "1.5h", "1M", "1y", 5, None])
def test_anything_else_is_refused_and_a_month_is_not_taken_for_a_minute(text):
    with pytest.raises(InputError, match="'5m'"):
        parse_interval(text)


@given(times, st.sampled_from([MINUTE, 7 * MINUTE, 4 * HOUR, DAY, WEEK, 2 * WEEK]))
def test_a_boundary_is_the_last_one_at_or_before_the_time(time, interval):
    boundary = floor_time(time, interval)
    assert boundary <= time < boundary + interval
    assert floor_time(np.array([boundary, boundary - 1]), interval).tolist() == [boundary, boundary - interval]


@given(times)
def test_days_start_at_midnight_utc_and_weeks_on_monday(time):
    midnight = to_datetime(time).replace(hour=0, minute=0, second=0, microsecond=0)
    assert to_datetime(floor_time(time, DAY)) == midnight
    assert to_datetime(floor_time(time, WEEK)) == midnight - timedelta(days=midnight.weekday())


@pytest.mark.parametrize(
    "moment",
    [
        "2025-06-01",
        "2025-06-01 00:00",
        "2025-06-01T00:00:00Z",
        "2025-06-01T02:00+02:00",
        date(2025, 6, 1),
        datetime(2025, 6, 1, tzinfo=UTC),
        datetime(2025, 5, 31, 19, tzinfo=timezone(timedelta(hours=-5))),
        np.datetime64("2025-06-01T00:00:00.000000000"),
    ],
)
def test_a_moment_is_utc_unless_it_has_an_offset(moment):
    assert iso(parse_time(moment, "start")) == "2025-06-01T00:00:00Z"


@given(times)
def test_a_written_time_reads_back(time):
    assert parse_time(iso(time), "start") == time


@pytest.mark.parametrize("moment", ["yesterday", "01/06/2025", "2025-13-01", ""])
def test_an_unreadable_moment_is_refused_by_name(moment):
    with pytest.raises(InputError, match=r"end: cannot read.*2025-06-01"):
        parse_time(moment, "end")


@pytest.mark.parametrize(
    ("start", "end", "days", "bounds"),
    [
        (None, None, None, (0, 10)),
        ("1970-01-03", None, None, (2, 10)),
        (None, "1970-01-06", None, (0, 5)),
        (None, None, 2.5, (7.5, 10)),
        ("1970-01-03", None, 2, (2, 4)),
        (None, "1970-01-06", 2, (3, 5)),
    ],
)
def test_a_period_fills_in_what_was_not_given(start, end, days, bounds):
    assert Period.parse(start, end, days).bounds(0, 10 * DAY) == tuple(day * DAY for day in bounds)


@pytest.mark.parametrize(
    ("start", "end", "days", "message"),
    [
        (None, None, 0, "days"),
        (None, None, float("nan"), "days"),
        ("1970-01-02", "1970-01-03", 1, "at most two"),
        ("1970-01-03", "1970-01-03", None, "is empty"),
        ("1970-01-11", None, None, "runs from 1970-01-01T00:00:00Z to 1970-01-11"),
    ],
)
def test_an_impossible_period_is_refused(start, end, days, message):
    with pytest.raises(InputError, match=message):
        Period.parse(start, end, days).bounds(0, 10 * DAY)
