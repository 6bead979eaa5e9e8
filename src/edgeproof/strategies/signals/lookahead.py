"""Checks that an array strategy's signals do not depend on later candles."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import EdgeproofError, LookAheadError
from edgeproof.market.candles.series import VALUES, CandleColumns
from edgeproof.market.clock import iso

Sides = NDArray[np.int8]

_EARLY_SIGNALS = 10
_SPREAD_SIGNALS = 3
# Moved copies are made for signals spread over this many candles, so a long series costs no more.
_SPREAD_CANDLES = 20_000
# Later candles are moved up, moved down, and stilled.
_FACTORS = (1.5, 1 / 1.5, 1.0)
_WORDS = {1: "long", -1: "short", 0: "wait"}

Compute = Callable[[CandleColumns], Sides]


def check_look_ahead(name: str, compute: Compute, columns: CandleColumns, sides: Sides) -> None:
    """Repeats `compute` on shortened copies, and refuses the run if any earlier signal changes."""
    signals = np.flatnonzero(sides != 0)
    last = len(columns) - 2
    changes, shortest_run, too_short = [], len(columns), -1
    for row, later_counts in _cuts(sides, signals[signals <= last]):
        while row <= last:
            if row > too_short:
                try:
                    changes += _changes(compute, columns, sides, row, later_counts)
                except EdgeproofError as error:
                    if shortest_run < row or any(_runs(compute, columns, size) for size in (row, row * 3 // 4)):
                        raise _needs_later_candles(name, columns, row, error) from error
                    too_short = row
                else:
                    shortest_run = min(shortest_run, row)
                    break
            row = max(row + 1, min(2 * row, last))
    if changes:
        row, other = min(changes)
        raise LookAheadError(
            f"{name} has look-ahead: its signal on the {columns.symbol} candle of {iso(columns.time[row])} "
            f"is {_WORDS[int(sides[row])]!r} with all the data, but {_WORDS[other]!r} when later candles are "
            "removed or changed. A signal may use only its own candle and earlier ones: look for a negative "
            "shift, a centred window, a figure of the whole series (its length too), or unseeded randomness."
        )
    if shortest_run > last and (signals <= last).any():
        raise LookAheadError(
            f"{name} cannot be checked for look-ahead, because it fails on every shortened copy of "
            f"{columns.symbol}. It must return one value for each candle that it is given."
        )


def _needs_later_candles(name: str, columns: CandleColumns, row: int, error: EdgeproofError) -> LookAheadError:
    return LookAheadError(
        f"{name} seems to have look-ahead: it fails when the data ends on the {columns.symbol} candle of "
        f"{iso(columns.time[row])}, though it runs on less. It may read only that candle and earlier ones. {error}"
    )


def _cuts(sides: Sides, signals: NDArray[np.intp]) -> list[tuple[int, tuple[int, ...]]]:
    """The candles at which copies end, and how many moved candles to try after each as well.

    One catches a veto by the next candle, and many catch one from further ahead.
    """
    near = signals[signals < _SPREAD_CANDLES]
    sampled = [*signals[:_EARLY_SIGNALS], *near[:: len(near) // _SPREAD_SIGNALS + 1]]
    # A rule that the future silenced altogether has no signal to end on.
    sampled.append(min(len(sides) - 1, _SPREAD_CANDLES) // 2)
    firsts = [*signals[sides[signals] > 0][:1], *signals[sides[signals] < 0][:1]]
    cuts: dict[int, tuple[int, ...]] = dict.fromkeys(signals[-1:].tolist(), ())
    cuts |= dict.fromkeys(map(int, sampled), (200,))
    cuts |= dict.fromkeys(map(int, firsts), (1, 1500))
    return sorted(cuts.items())


def _runs(compute: Compute, columns: CandleColumns, size: int) -> bool:
    with suppress(EdgeproofError):
        return size > 0 and len(compute(columns.between(0, size))) > 0
    return False


def _changes(
    compute: Compute, columns: CandleColumns, sides: Sides, row: int, later_counts: tuple[int, ...]
) -> list[tuple[int, int]]:
    """For each copy that disagrees up to `row`: its first such candle, and what it says there."""
    copies = [compute(columns.between(0, row + 1))]
    for later, factor in product(later_counts, _FACTORS):
        # Failing on made-up prices shows nothing either way.
        with suppress(EdgeproofError):
            copies.append(compute(_with_future_moved(columns, row + 1, later, factor)))
    differences = ((np.flatnonzero(copy[: row + 1] != sides[: row + 1]), copy) for copy in copies)
    return [(int(rows[0]), int(copy[rows[0]])) for rows, copy in differences if len(rows)]


def _with_future_moved(columns: CandleColumns, kept: int, later: int, factor: float) -> CandleColumns:
    """The first `kept` candles, then up to `later` that gap by `factor` and keep running that way."""
    size = min(kept + later, len(columns))
    values = {name: getattr(columns, name)[:size].copy() for name in VALUES}
    open_, high, low, close, volume = (values[name][kept:] for name in VALUES)
    close[:] = columns.close[kept - 1] * factor ** (1 + np.arange(size - kept) / later)
    open_[:] = close / factor**0.5
    np.maximum(open_, close, out=high)
    np.minimum(open_, close, out=low)
    volume *= 0 if factor == 1 else 20
    return CandleColumns(columns.symbol, columns.interval, columns.time[:size], *values.values())
