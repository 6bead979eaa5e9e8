"""A read-only series of candles."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.market.clock import (
    MONTH,
    Floats,
    Times,
    floor_time,
    interval_name,
    iso,
    month_numbers,
    month_starts,
    parse_interval,
    time_column,
)
from edgeproof.notices import Notice

PRICES = ("open", "high", "low", "close")
VALUES = (*PRICES, "volume")


@dataclass(frozen=True, eq=False)
class CandleColumns:
    """The arrays behind a series: checked, sorted by opening time, and never changed again."""

    symbol: str
    interval: int
    time: Times
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    notes: tuple[Notice, ...] = ()
    simulated: bool = False
    duplicates: int = 0  # rows that were left out for repeating another

    def __post_init__(self) -> None:
        for name in ("time", *VALUES):
            getattr(self, name).flags.writeable = False

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def close_time(self) -> Times:
        """When each candle became known."""
        if self.interval != MONTH:
            return self.time + self.interval
        months = month_numbers(self.time)
        ends = self.time + month_starts(months + 1) - month_starts(months)
        # Daylight saving may move a month's end by an hour, which the next candle shows.
        ends[:-1] = np.where(np.diff(months) == 1, self.time[1:], ends[:-1])
        return ends

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in ("time", *VALUES):
            digest.update(np.ascontiguousarray(getattr(self, name)).data)
        return digest.hexdigest()

    def between(self, start: int, stop: int) -> Self:
        if (start, stop) == (0, len(self)):
            return self
        return replace(self, **{name: getattr(self, name)[start:stop] for name in ("time", *VALUES)})

    def closed_by(self, now: int) -> Self:
        return self.between(0, int(np.searchsorted(self.close_time, now, side="right")))

    def require_multiple(self, interval: int) -> None:
        if self.interval == MONTH:
            raise InputError(
                f"{self.symbol} has monthly candles. Months differ in length, so they cannot be traded on or "
                "resampled. Use weekly or finer candles."
            )
        wanted, base = interval_name(interval), interval_name(self.interval)
        if interval % self.interval:
            problem = "is finer than" if interval < self.interval else "cannot be built from"
            raise InputError(
                f"The interval {wanted} {problem} the {base} candles of {self.symbol}. "
                f"Use a multiple of {base}, or finer data."
            )

    def resample(self, interval: int, now: int | None = None) -> Self:
        """Longer candles on UTC boundaries, without a partial first one or one that is still forming `now`."""
        if interval == self.interval:
            return self
        self.require_multiple(interval)
        if not len(self):
            return replace(self, interval=interval)
        if floor_time(int(self.time[0]), self.interval) != self.time[0]:
            raise InputError(
                f"The candles of {self.symbol} are off the UTC boundaries (one opens at {iso(self.time[0])}), "
                f"so {interval_name(interval)} candles cannot be built from them. Use finer data."
            )
        bucket = floor_time(self.time, interval)
        firsts = np.flatnonzero(np.diff(bucket, prepend=bucket[0] - 1))
        time = bucket[firsts]
        whole = (time >= self.time[0]) & (time + interval <= (now or self.time[-1] + self.interval))
        return replace(
            self,
            interval=interval,
            time=time[whole],
            open=self.open[firsts][whole],
            high=np.maximum.reduceat(self.high, firsts)[whole],
            low=np.minimum.reduceat(self.low, firsts)[whole],
            close=self.close[np.append(firsts[1:], len(self)) - 1][whole],
            volume=np.add.reduceat(self.volume, firsts)[whole],
        )


class Candles:
    """Read-only candles, oldest first, each stamped with its opening time in UTC.

    Get them from `read_candles` or `Market.candles`.
    """

    # A strategy may take several of these at every candle, so each array is cut only when it is read.
    __slots__ = ("_columns", "_rows")

    def __init__(self, columns: CandleColumns, rows: slice = slice(None)) -> None:
        self._columns = columns
        self._rows = rows

    @property
    def symbol(self) -> str:
        return self._columns.symbol

    @property
    def interval(self) -> str:
        return interval_name(self._columns.interval)

    @property
    def time(self) -> NDArray[np.datetime64]:
        return self._columns.time[self._rows].view("datetime64[ms]")

    @property
    def open(self) -> Floats:
        return self._columns.open[self._rows]

    @property
    def high(self) -> Floats:
        return self._columns.high[self._rows]

    @property
    def low(self) -> Floats:
        return self._columns.low[self._rows]

    @property
    def close(self) -> Floats:
        return self._columns.close[self._rows]

    @property
    def volume(self) -> Floats:
        return self._columns.volume[self._rows]

    def __len__(self) -> int:
        return len(self.close)

    def __getitem__(self, rows: slice) -> "Candles":
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("Candles take a plain slice, such as [-50:]. For one value, write .close[-1].")
        kept = range(len(self._columns))[self._rows][rows]
        return Candles(self._columns, slice(kept.start, kept.stop))

    def __repr__(self) -> str:
        span = f", {self.time[0]} to {self.time[-1]}" if len(self) else ""
        return f"<Candles {self.symbol}: {len(self):,} of {self.interval}{span}>"

    def resample(self, interval: str) -> "Candles":
        """Longer candles built from these, on UTC boundaries."""
        return Candles(columns_of(self).resample(parse_interval(interval)))

    def to_frame(self) -> pl.DataFrame:
        values = {name: getattr(self, name) for name in VALUES}
        return pl.DataFrame({"time": time_column("time", self.time.view(np.int64)), **values})


def columns_of(candles: Candles) -> CandleColumns:
    start, stop, _ = candles._rows.indices(len(candles._columns))
    return candles._columns.between(start, stop)
