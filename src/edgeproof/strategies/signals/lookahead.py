"""Checks that an array strategy's signals do not depend on later candles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import EdgeproofError, LookAheadError
from edgeproof.market.candles import VALUES, CandleColumns
from edgeproof.market.clock import iso

Sides = NDArray[np.int8]

_EARLY_SIGNALS = 3
_SPREAD_SIGNALS = 6
# Moved copies are made for signals spread over this many candles, so a long series costs no more.
_SPREAD_CANDLES = 20_000
# One moved candle catches a veto by the next candle, and many catch one from further ahead.
_MANY_CANDLES = 1500
_WORDS = {1: "long", -1: "short", 0: "wait"}


def check_look_ahead(
    name: str, compute: Callable[[CandleColumns], Sides], columns: CandleColumns, sides: Sides
) -> None:
    """Repeats `compute` on shortened copies, and refuses the run if any earlier signal changes."""
    signals = np.flatnonzero(sides != 0)
    changes, tried, too_short = [], 0, -1
    for row, moved in _cuts(sides, signals):
        while row < len(columns) - 1:
            if row > too_short:
                try:
                    changes += _changes(compute, columns, sides, row, moved)
                except EdgeproofError:
                    too_short = row
                else:
                    tried += 1
                    break
            row = _longer(row, signals, len(columns))
    if changes:
        row, other = min(changes)
        raise LookAheadError(
            f"{name} has look-ahead: its signal on the {columns.symbol} candle of {iso(columns.time[row])} "
            f"is {_WORDS[int(sides[row])]!r} with all the data, but {_WORDS[other]!r} when later candles are "
            "removed or changed. A signal may use only its own candle and earlier ones: look for a negative "
            "shift, a centred window, a figure taken from the whole series, or unseeded randomness."
        )
    if not tried and (signals < len(columns) - 1).any():
        raise LookAheadError(
            f"{name} cannot be checked for look-ahead, because it fails on every shortened copy of "
            f"{columns.symbol}. It must return one value for each candle that it is given."
        )


def _cuts(sides: Sides, signals: NDArray[np.intp]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The candles at which copies end, and how many moved candles to try after each as well."""
    end = len(sides) - 1
    signals = signals[signals < end]
    near = signals[signals < _SPREAD_CANDLES]
    cuts: dict[int, tuple[int, ...]] = dict.fromkeys(signals[-1:].tolist(), ())
    cuts |= dict.fromkeys(near[:: len(near) // _SPREAD_SIGNALS + 1].tolist(), (1,))
    early = [*signals[:_EARLY_SIGNALS], *signals[sides[signals] > 0][:1], *signals[sides[signals] < 0][:1]]
    # A rule that the future silenced altogether has no signal to end on.
    early.append(min(end, _SPREAD_CANDLES) // 2)
    cuts |= dict.fromkeys(map(int, early), (1, _MANY_CANDLES))
    yield from sorted(cuts.items())


def _longer(row: int, signals: NDArray[np.intp], size: int) -> int:
    """A signal at least twice as far in, or else the last place to cut."""
    later = signals[(signals > 2 * row) & (signals < size - 1)]
    return int(later[0]) if len(later) else max(row + 1, size - 2)


def _changes(
    compute: Callable[[CandleColumns], Sides],
    columns: CandleColumns,
    sides: Sides,
    row: int,
    moved: tuple[int, ...],
) -> list[tuple[int, int]]:
    """For each copy that disagrees up to `row`: its first such candle, and what it says there."""
    copies = [compute(columns.between(0, row + 1))]
    for later in moved:
        copies += [compute(_with_future_moved(columns, row + 1, later, factor)) for factor in (1.5, 1 / 1.5)]
    differences = ((np.flatnonzero(copy[: row + 1] != sides[: row + 1]), copy) for copy in copies)
    return [(int(rows[0]), int(copy[rows[0]])) for rows, copy in differences if len(rows)]


def _with_future_moved(columns: CandleColumns, kept: int, later: int, factor: float) -> CandleColumns:
    """The first `kept` candles, then up to `later` that gap, and keep running, in one direction."""
    copy = columns.between(0, min(kept + later, len(columns)))
    values = {name: getattr(copy, name).copy() for name in VALUES}
    open_, high, low, close, volume = (values[name][kept:] for name in VALUES)
    scale = factor ** (1 + np.arange(len(close)) / later)
    open_ *= np.sqrt(scale)
    close *= scale
    high[:] = np.maximum(high * scale, open_)
    low[:] = np.minimum(low * scale, open_)
    volume *= scale**4
    return replace(copy, **values)
