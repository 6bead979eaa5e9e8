"""A read-only series of candles."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.clock import (
    MONTH,
    Floats,
    Times,
    floor_time,
    interval_name,
    month_numbers,
    month_starts,
    parse_interval,
    time_column,
)
from edgeproof.market.symbols import require_symbol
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
    extra: Mapping[str, Floats] = field(default_factory=dict)  # the user's own columns
    funding: Floats | None = None  # the rate that falls due at each close. NaN where it is unknown
    always_funded: bool = False  # otherwise only a position with leverage pays it

    def __post_init__(self) -> None:
        for name in ("time", *VALUES):
            getattr(self, name).flags.writeable = False
        for values in (*self.extra.values(), self.funding):
            if values is not None:
                values.flags.writeable = False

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

    @cached_property
    def inputs_fingerprint(self) -> str | None:
        """Covers what `fingerprint` does not: the user's own columns and the funding. None without either."""
        arrays = [self.extra[name] for name in sorted(self.extra)]
        if self.funding is not None:
            arrays.append(self.funding)
        if not arrays:
            return None
        digest = hashlib.sha256(repr((sorted(self.extra), self.always_funded)).encode())
        for values in arrays:
            # NaN has many bit patterns.
            digest.update(np.where(np.isnan(values), np.nan, values).data)
        return digest.hexdigest()

    @property
    def identity(self) -> str:
        """Changes with anything here that a result may depend on."""
        return self.fingerprint + (self.inputs_fingerprint or "")

    def with_notes(self, *notes: Notice) -> CandleColumns:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def between(self, start: int, stop: int) -> CandleColumns:
        if (start, stop) == (0, len(self)):
            return self
        return replace(
            self,
            **{name: getattr(self, name)[start:stop] for name in ("time", *VALUES)},
            extra={name: values[start:stop] for name, values in self.extra.items()},
            funding=None if self.funding is None else self.funding[start:stop],
        )

    def closing_within(self, start: int, end: int) -> CandleColumns:
        """Those that close after `start`, and by `end`."""
        known = self.closed_by(end)
        return known.between(len(known.closed_by(start)), len(known))

    def closed_by(self, now: int) -> CandleColumns:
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

    def boundaries(self, times: Times, interval: int) -> Times:
        """The start of the `interval` that each time falls in: UTC's, or the nearest on these candles' own grid."""
        first = int(self.time[0])
        half = self.interval // 2
        offset = (first - floor_time(first, interval) + half) % self.interval - half
        return floor_time(times - offset, interval) + offset

    def resample(self, interval: int, now: int | None = None) -> CandleColumns:
        """Longer candles, without a partial first one or one that is still forming `now`."""
        if interval == self.interval:
            return self
        self.require_multiple(interval)
        if not len(self):
            return replace(self, interval=interval)
        bucket = self.boundaries(self.time, interval)
        firsts = np.flatnonzero(np.diff(bucket, prepend=bucket[0] - 1))
        time = bucket[firsts]
        whole = (time >= self.time[0]) & (time + interval <= (now or self.time[-1] + self.interval))
        lasts = (np.append(firsts[1:], len(self)) - 1)[whole]
        return replace(
            self,
            interval=interval,
            time=time[whole],
            open=self.open[firsts][whole],
            high=np.maximum.reduceat(self.high, firsts)[whole],
            low=np.minimum.reduceat(self.low, firsts)[whole],
            close=self.close[lasts],
            volume=np.add.reduceat(self.volume, firsts)[whole],
            extra={name: _last_known(values, firsts[whole], lasts) for name, values in self.extra.items()},
            funding=None,
        )

    def on_clock_of(self, other: CandleColumns) -> CandleColumns:
        """A row for each candle of `other`. A missing one is flat at the last close, or NaN before the first."""
        if np.array_equal(self.time, other.time):
            return self
        rows = np.searchsorted(self.close_time, other.close_time, side="right") - 1
        close = _taken(self.close, rows)
        is_new = _taken(self.close_time, rows) > other.time
        prices: dict[str, Any] = {name: np.where(is_new, _taken(getattr(self, name), rows), close) for name in PRICES}
        return replace(
            self,
            time=other.time,
            **prices,
            volume=np.where(is_new, _taken(self.volume, rows), 0 * close),
            extra={name: _taken(values, rows) for name, values in self.extra.items()},
            funding=None,
        )


def _last_known(values: Floats, firsts: NDArray[np.intp], lasts: NDArray[np.intp]) -> Floats:
    rows = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))[lasts]
    return np.where(rows >= firsts, values[rows], np.nan)


def _letters(name: str) -> str:
    return re.sub(r"[\s_<>-]", "", name.lower())


def _taken(values: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """Row -1 is before the first, and gives NaN or False."""
    return np.append(values, False if values.dtype == np.bool_ else np.nan)[rows]


class Candles:
    """Read-only candles, oldest first, each stamped with its opening time in UTC.

    Get them from `read_candles` or `Market.candles`. Times, prices and volumes are NumPy arrays. `candles[-50:]` takes
    the last 50, and `candles["name"]` gives a column of your own.
    """

    # A strategy may take several of these at every candle, so each array is cut only when it is read.
    __slots__ = ("_columns", "_others", "_rows")

    def __init__(
        self, columns: CandleColumns, rows: slice = slice(None), others: Mapping[str, CandleColumns] | None = None
    ) -> None:
        self._others = others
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

    @overload
    def __getitem__(self, rows: slice) -> Candles: ...
    @overload
    def __getitem__(self, rows: str) -> Floats: ...
    def __getitem__(self, rows: slice | str) -> Candles | Floats:
        """A slice of the candles, or a column by its name, which may be one of the user's own."""
        if isinstance(rows, str):
            return self._column(rows)
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("Candles take a plain slice, such as [-50:]. For one value, write .close[-1].")
        kept = range(len(self._columns))[self._rows][rows]
        return Candles(self._columns, slice(kept.start, kept.stop), self._others)

    def _column(self, name: str) -> Floats:
        own = self._columns.extra
        if name in own:
            return own[name][self._rows]
        if name in VALUES:
            values: Floats = getattr(self, name)
            return values
        for known in (*VALUES, *own):
            if _letters(known) == _letters(name):
                return self._column(known)
        raise InputError(
            f"The candles of {self.symbol}: {unknown_name('column', name, (*VALUES, *own))} A column of your own is "
            "kept only if every cell is a number that reads one way, true or false, or empty."
        )

    def __repr__(self) -> str:
        span = f", {self.time[0]} to {self.time[-1]}" if len(self) else ""
        return f"<Candles {self.symbol}: {len(self):,} of {self.interval}{span}>"

    def resample(self, interval: str) -> Candles:
        """Longer candles built from these. One of the user's own columns keeps its last known value."""
        return Candles(columns_of(self).resample(parse_interval(interval)), others=self._others)

    def of(self, symbol: str) -> Candles:
        """Another symbol of the run, with a row for each of these candles. It is NaN before that symbol's first."""
        if self._others is None:
            raise InputError(
                "Only the candles that an array strategy is given have .of(). "
                f'In a callback, write market.candles("{self.interval}", count, symbol={symbol!r}).'
            )
        own, other = columns_of(self), self._others[require_symbol(symbol, self._others)]
        return Candles(other.resample(own.interval).on_clock_of(own), others=self._others)

    def align(self, slower: Candles, values: Any) -> NDArray[Any]:
        """Puts `values`, one for each candle of `slower`, on this clock. Each counts from the close of its candle.

        Before the first, the result is NaN, or False for booleans.
        """
        values = np.asarray(values)
        if values.shape != (len(slower),):
            raise InputError(
                f"align needs one value for each of the {len(slower):,} {slower.interval} candles, "
                f"but got shape {values.shape}. Compute the values from those candles."
            )
        known = np.searchsorted(columns_of(slower).close_time, columns_of(self).close_time, side="right")
        return _taken(values, known - 1)

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame."""
        values = {name: self[name] for name in (*VALUES, *self._columns.extra)}
        return pl.DataFrame({"time": time_column("time", self.time.view(np.int64)), **values})

    def to_pandas(self) -> Any:
        """A pandas frame, indexed by the opening time in UTC. It is a copy, so columns can be added to it."""
        try:
            import pandas
        except ImportError:
            raise InputError("to_pandas() needs pandas. Run: pip install pandas") from None
        index = pandas.DatetimeIndex(self.time, name="time").tz_localize("UTC")
        return pandas.DataFrame({name: self[name] for name in (*VALUES, *self._columns.extra)}, index, copy=True)


def columns_of(candles: Candles) -> CandleColumns:
    start, stop, _ = candles._rows.indices(len(candles._columns))
    return candles._columns.between(start, stop)
