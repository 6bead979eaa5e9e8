"""Pages through any source of candles, asking only for those that are missing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from edgeproof.errors import EdgeproofError, InputError, ServiceError
from edgeproof.market.candles.series import VALUES, CandleColumns
from edgeproof.market.clock import DAY, SECOND, Floats, Times, floor_time, iso
from edgeproof.notices import Notice

# An exchange may go on adding trades to a candle for a moment after its close.
SETTLING = 5 * SECOND
_ROWS_A_SAVE = 5_000

Progress = Callable[[float], None]


class UnknownMarketError(InputError):
    """The source does not list this market."""


class Page(NamedTuple):
    rows: Floats  # opening time, open, high, low, close, volume
    until: int  # where the next page starts


# From a start and an end to the page that begins at that start.
Feed = Callable[[int, int], Page]


@dataclass(frozen=True)
class Fetched:
    """`first` and `last` are opening times in the whole stored series, and None if it is empty."""

    added: int
    stored: int
    first: int | None
    last: int | None
    warnings: tuple[Notice, ...]


@contextmanager
def reading_reply(name: str) -> Iterator[None]:
    """Blames the service, not the program, for a reply of another shape."""
    try:
        yield
    except EdgeproofError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise ServiceError(
            f"{name} sent a reply of an unknown shape ({type(error).__name__}). Check its address, or upgrade."
        ) from None


def as_rows(candles: Sequence[Sequence[Any]]) -> Floats:
    return np.array([candle[:6] for candle in candles], dtype=np.float64).reshape(len(candles), 6)


def settled(rows: Floats, interval: int, now: int, its_time: int | None) -> Floats:
    """Trusts the newest candle only once it is over by the source's clock too, since ours may be fast."""
    if len(rows) and (newest := rows[:, 0].max()) + interval + SETTLING > min(now, its_time or now):
        rows = rows[rows[:, 0] < newest]
    return rows


def after(rows: Floats, since: int, interval: int, otherwise: int) -> int:
    """Where to go on from, after a page that may have been cut short."""
    later = rows[rows[:, 0] >= since, 0]
    return int(later.max()) + interval if len(later) else otherwise


def from_days(daily: Feed, interval: int) -> Feed:
    """Candles of several days, made of daily ones. One that lacks a day is left out."""

    def page(since: int, end: int) -> Page:
        pages, cursor = [], since
        while cursor < since + interval:
            rows, until = daily(cursor, end)
            pages.append(rows[_is_sound(rows, since, DAY)])
            cursor = max(until, cursor + DAY)
        rows = np.concatenate(pages)
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        opens, firsts = np.unique(floor_time(rows[:, 0].astype(np.int64), interval), return_index=True)
        candles = [
            [time, days[0, 1], days[:, 2].max(), days[:, 3].min(), days[-1, 4], days[:, 5].sum()]
            for time, days in zip(opens, np.split(rows, firsts[1:]), strict=False)
            if len(days) == interval // DAY
        ]
        return Page(as_rows(candles), cursor)

    return page


def download(
    feed: Feed,
    symbol: str,
    interval: int,
    held: Times,
    save: Callable[[CandleColumns], object],
    *,
    start: int,
    end: int,
    on_progress: Progress | None = None,
) -> Fetched:
    """Saves, oldest first, the candles that open from `start`, close by `end`, and are not `held`."""
    start, end = floor_time(start + interval - 1, interval), floor_time(end, interval)
    pending: list[Floats] = []
    times, impossible = [held], []

    def flush() -> None:
        batch = np.concatenate(pending) if pending else ()
        pending.clear()
        if len(batch):
            time, *values = np.ascontiguousarray(np.transpose(batch))
            times.append(time.astype(np.int64))
            save(CandleColumns(symbol, interval, times[-1], **dict(zip(VALUES, values, strict=True)), notes=()))

    cursor = start
    try:
        while (cursor := _next_missing(held, cursor, interval)) < end:
            rows, until = feed(cursor, end)
            until = min(max(floor_time(until, interval), cursor + interval), end)
            rows = rows[(rows[:, 0] >= cursor) & (rows[:, 0] < until)]
            rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
            rows = rows[~np.isin(rows[:, 0], held[slice(*np.searchsorted(held, [cursor, until]))])]
            sound = _is_sound(rows, start, interval)
            impossible += rows[~sound, 0].tolist()
            pending.append(rows[sound])
            # Each save rewrites the file, so a longer series is saved less often.
            if sum(map(len, pending)) >= max(_ROWS_A_SAVE, sum(map(len, times)) // 10):
                flush()
            cursor = until
            if on_progress:
                on_progress(100 * (cursor - start) / (end - start))
    finally:
        flush()

    stored = np.sort(np.concatenate(times), kind="stable")
    warnings = list(_shortfalls(symbol, stored, interval, start, end))
    if impossible:
        warnings.append(
            Notice(
                "impossible_candles",
                f"{symbol}: candles with impossible values, or off the UTC boundaries, were left out "
                f"({len(impossible):,}, the first at {iso(int(impossible[0]))}).",
            )
        )
    first, last = (int(stored[0]), int(stored[-1])) if len(stored) else (None, None)
    return Fetched(len(stored) - len(held), len(stored), first, last, tuple(warnings))


def _next_missing(held: Times, time: int, interval: int) -> int:
    rest = held[np.searchsorted(held, time) :]
    if not len(rest) or rest[0] != time:
        return time
    breaks = np.flatnonzero(np.diff(rest) > interval)
    return int(rest[breaks[0] if len(breaks) else -1]) + interval


def _is_sound(rows: Floats, start: int, interval: int) -> np.ndarray[Any, np.dtype[np.bool_]]:
    time, opening, high, low, close, volume = rows.T
    prices = (low > 0) & (low <= np.minimum(opening, close)) & (high >= np.maximum(opening, close))
    return np.asarray(np.isfinite(rows).all(axis=1) & prices & (volume >= 0) & ((time - start) % interval == 0))


def _shortfalls(symbol: str, stored: Times, interval: int, start: int, end: int) -> Iterator[Notice]:
    if not len(stored):
        return
    if start < min(stored[0], end):
        yield Notice(
            "candles_start_late", f"{symbol}: the source has no candles from {iso(start)} until {iso(stored[0])}."
        )
    if len(holes := np.flatnonzero(np.diff(stored) > interval)):
        missing = (stored[-1] - stored[0]) // interval + 1 - len(stored)
        yield Notice(
            "missing_candles",
            f"{symbol}: candles are missing ({missing:,}, the first at {iso(stored[holes[0]] + interval)}).",
        )
    # The very last one may just be settling.
    if stored[-1] + 2 * interval < end:
        yield Notice("candles_end_early", f"{symbol}: the source has no candles after {iso(stored[-1])}.")
