"""Lays a run's candles out as the kernel reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.execution.kernel.records import CandleArrays
from edgeproof.market.candles.series import PRICES, CandleColumns
from edgeproof.market.clock import Floats, Times


@dataclass(frozen=True, eq=False)
class Layout:
    """It holds nothing of a strategy but its schedule, so many runs can share it."""

    symbols: Sequence[CandleColumns]  # from the last candle that had closed at the start
    skipped: Sequence[int]  # the candles of each before that
    asks: Sequence[Times]
    all_asks: Times
    bars: CandleArrays
    with_candles: slice | NDArray[np.intp]  # the steps after the start at which a candle closes


def lay_out(markets: Sequence[CandleColumns], every: int | None, start: int) -> Layout:
    skipped = [max(int(np.searchsorted(columns.close_time, start, side="right")) - 1, 0) for columns in markets]
    symbols = [columns.between(count, len(columns)) for columns, count in zip(markets, skipped, strict=True)]
    close_times = [columns.close_time[count:] for columns, count in zip(markets, skipped, strict=True)]
    asks = [_from(_asks(columns, times, every), start) for columns, times in zip(symbols, close_times, strict=True)]
    closes = _from(reduce(_union, close_times), start)
    clock = reduce(_union, asks, closes) if every else closes
    clock = clock[: np.searchsorted(clock, closes[-1], side="right")]

    first = int(closes[0] == start)
    with_candles = slice(first, None) if len(clock) == len(closes) else np.searchsorted(clock, closes[first:])
    open_, high, low, close = (joined([getattr(columns, name) for columns in symbols], np.float64) for name in PRICES)
    clock, close_time = joined([clock], np.int64), joined(close_times, np.int64)
    bars = CandleArrays(clock, symbols[0].interval, close_time, open_, high, low, close, _funding(symbols))
    return Layout(symbols, skipped, asks, joined(asks, np.int64), bars, with_candles)


def joined(parts: Sequence[NDArray[Any]], dtype: Any) -> NDArray[Any]:
    return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts), dtype)


def _asks(columns: CandleColumns, close_times: Times, every: int | None) -> Times:
    """The end of each `every` in which a candle closed."""
    if every is None or every == columns.interval:
        return close_times
    ends: Times = columns.boundaries(close_times - 1, every) + every
    return np.asarray(ends[np.append(True, ends[1:] != ends[:-1])])


def _from(times: Times, start: int) -> Times:
    return times[np.searchsorted(times, start) :]


def _union(times: Times, others: Times) -> Times:
    if len(times) == len(others) and np.array_equal(times, others):
        return times
    rows = np.searchsorted(times, others)
    missing = times[np.minimum(rows, len(times) - 1)] != others
    return np.insert(times, rows[missing], others[missing]) if missing.any() else times


def _funding(symbols: Sequence[CandleColumns]) -> Floats:
    if all(columns.funding is None for columns in symbols):
        return np.empty(0)
    return np.concatenate([np.full(len(each), np.nan) if each.funding is None else each.funding for each in symbols])
