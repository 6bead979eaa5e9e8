"""Fits any number of candles into a page: all of them if they are few enough, and otherwise those near its trades."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import Floats, Times
from edgeproof.results.exposure import SPACINGS

MOST_IN_FULL = 250_000
MOST_MERGED = 50_000
_DIGITS = 8


class KeptCandles(NamedTuple):
    time: Times
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    is_merged: NDArray[np.bool_]


def merging_step(markets: Mapping[str, CandleColumns], most: int) -> int:
    """The shortest candle of which they have no more than `most` together."""
    sizes = [(len(each), int(each.time[-1] - each.time[0])) for each in markets.values()]
    fitting = (step for step in SPACINGS if sum(min(count, span // step + 2) for count, span in sizes) <= most)
    return next(fitting, SPACINGS[-1])


def nearest(markets: Mapping[str, CandleColumns], times: Mapping[str, Times]) -> dict[str, NDArray[np.bool_]]:
    """Which candles stay in full detail: those that are fewest candles away from one of their symbol's `times`."""
    if sum(map(len, markets.values())) <= MOST_IN_FULL:
        return {symbol: np.ones(len(each), np.bool_) for symbol, each in markets.items()}
    distances = {}
    for symbol, each in markets.items():
        marked = np.sort(np.searchsorted(each.time, times.get(symbol, []), side="right") - 1)
        rows, marks = np.arange(len(each)), np.concatenate([[-np.inf], marked, [np.inf]])
        after = np.searchsorted(marks, rows)
        distances[symbol] = np.minimum(marks[after] - rows, rows - marks[after - 1])
    too_far = np.partition(np.concatenate(list(distances.values())), MOST_IN_FULL)[MOST_IN_FULL]
    return {symbol: each < too_far for symbol, each in distances.items()}


def merged(candles: CandleColumns, step: int, in_full: NDArray[np.bool_]) -> KeptCandles:
    """The others become one candle for each `step` of the clock, so every high and low survives."""
    is_first = in_full | np.append(True, in_full[:-1] | (np.diff(candles.time // step) > 0))
    firsts = np.flatnonzero(is_first)
    lasts = np.append(firsts[1:], len(candles)) - 1
    high, low = np.maximum.reduceat(candles.high, firsts), np.minimum.reduceat(candles.low, firsts)
    return KeptCandles(candles.time[firsts], candles.open[firsts], high, low, candles.close[lasts], lasts > firsts)


def as_steps(candles: KeptCandles) -> dict[str, Any]:
    """Each price as a count of ticks from its neighbour, since small whole numbers compress well."""
    prices = np.array(candles[1:5])
    low, high = (math.floor(math.log10(each)) for each in (prices[prices > 0].min(initial=1e30), prices.max() or 1))
    # JavaScript's whole numbers have 15 digits.
    unit = 10.0 ** max(min(low, high) + 1 - _DIGITS, high - 14)
    units = np.rint(prices / unit).astype(np.int64)
    tick = int(np.gcd.reduce(units, axis=None)) or 1
    opens, highs, lows, closes = units // tick
    columns = {
        "time": np.diff(candles.time, prepend=0),
        "open": opens - np.append(0, closes[:-1]),
        "close": closes - opens,
        "high": highs - np.maximum(opens, closes),
        "low": np.minimum(opens, closes) - lows,
        "merged": candles.is_merged.astype(np.int8),
    }
    return {"tick": tick * unit, **{name: values.tolist() for name, values in columns.items()}}
