"""Times and intervals. Inside the package both are whole milliseconds, and times are UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.errors import EmptyPeriodError, InputError

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Moment = str | date | datetime | np.datetime64
TimeOrTimes = TypeVar("TimeOrTimes", int, Times)

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
# Stands for a calendar month. It is longer than any, so adding it is never early, and is no multiple of an interval.
MONTH = 31 * DAY + 1
# With Polars' signal handler, Ctrl-C cannot end a wait that has no time limit. Windows takes little more than this.
LONGEST_WAIT_SECONDS = 4_000_000
NEVER = 2**62

TIME_TYPE = pl.Datetime("ms", "UTC")

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_MONDAY = 4 * DAY


def parse_interval(text: str) -> int:
    # A capital M means months on exchanges, so it is the one unit whose case matters.
    match = re.fullmatch(r"([1-9]\d{0,5})([smhdwSHDW])", str(text).strip())
    if not match:
        raise InputError(f"{text!r} is not an interval. Write it like '30s', '5m', '4h', '1d' or '1w'.")
    return int(match[1]) * _UNITS[match[2].lower()]


def interval_name(interval: int) -> str:
    if interval == MONTH:
        return "1mo"
    return next((f"{interval // ms}{unit}" for unit, ms in _UNITS.items() if interval % ms == 0), f"{interval}ms")


def floor_time(time: TimeOrTimes, interval: int) -> TimeOrTimes:
    """The UTC boundary of `interval` at or before `time`. Weeks start on Monday."""
    origin = 0 if interval % WEEK else _FIRST_MONDAY
    return time - (time - origin) % interval


def month_numbers(times: Times) -> Times:
    """Months since 1970. A month that starts on a clock ahead of UTC counts as begun."""
    return (times + 14 * HOUR).astype("datetime64[ms]").astype("datetime64[M]").astype(np.int64)


def month_starts(numbers: Times) -> Times:
    return numbers.astype("datetime64[M]").astype("datetime64[ms]").astype(np.int64)


def parse_time(moment: Moment, name: str) -> int:
    """Reads a moment that the user gave for `name`. One without an offset is UTC."""
    try:
        parsed = datetime.fromisoformat(str(moment).strip())
    except ValueError:
        raise InputError(
            f"{name}: cannot read {moment!r} as a time. Write it like 2025-06-01 or 2025-06-01T12:00."
        ) from None
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)


def to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(time))


def iso(time: int | datetime) -> str:
    moment = time if isinstance(time, datetime) else to_datetime(time)
    return moment.isoformat().replace("+00:00", "Z")


def time_column(name: str, times: Times | Sequence[int | None]) -> pl.Series:
    return pl.Series(name, times, pl.Int64).cast(TIME_TYPE)


def times_of(column: pl.Series) -> Times:
    return column.to_physical().to_numpy()


@dataclass(frozen=True)
class Period:
    """The part of the data that the user asked for: `start` is included and `end` is not.

    With a `seal`, the data seems to end there.
    """

    start: int | None = None
    end: int | None = None
    length: int | None = None
    seal: int | None = None

    @classmethod
    def parse(cls, start: Moment | None, end: Moment | None, days: float | None) -> Self:
        if days is not None and not 0 < days <= 36_500:
            raise InputError(f"days: {days} is not allowed. Give a number above 0, up to 36,500.")
        if start is not None and end is not None and days is not None:
            raise InputError("start, end and days were all given. Give at most two of them.")
        return cls(
            None if start is None else parse_time(start, "start"),
            None if end is None else parse_time(end, "end"),
            None if days is None else round(days * DAY),
        )

    @property
    def has_end(self) -> bool:
        return self.end is not None or (self.start is not None and self.length is not None)

    def bounds(self, first: int, last: int) -> tuple[int, int]:
        """Start and end for data that spans `first` to `last`. A length alone counts back from the end."""
        start, end, seal = self.start, self.end, NEVER if self.seal is None else self.seal
        if end is None:
            end = min(last, seal) if start is None or self.length is None else start + self.length
        if start is None:
            start = first if self.length is None else end - self.length
        self.require_unsealed(max(start, first), "The run's start")
        if max(start, first) >= min(end, last):
            raise empty_period(start, end, first, last)
        return start, min(end, seal)

    def require_unsealed(self, time: int, what: str) -> None:
        if self.seal is not None and time >= self.seal:
            raise InputError(
                f"{what}, {iso(time)}, is sealed: this workspace keeps the data from {iso(self.seal)} on unseen. "
                "Choose earlier dates, or judge a fix on the sealed ones with `edgeproof confirm`."
            )


def empty_period(start: int, end: int, first: int, last: int) -> EmptyPeriodError:
    return EmptyPeriodError(
        f"The date range from {iso(start)} to {iso(end)} is empty. "
        f"Choose a start before the end, where there is data: it runs from {iso(first)} to {iso(last)}."
    )
