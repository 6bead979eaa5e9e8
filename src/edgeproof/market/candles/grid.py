"""The even grid that candles' times lie on, and stamps that are near it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import DAY, HOUR, MINUTE, MONTH, SECOND, Times, month_numbers, month_starts
from edgeproof.notices import Notice

_COMMON_INTERVALS = (DAY, HOUR, 15 * MINUTE, 5 * MINUTE, MINUTE)
_STRAY_SHARE = 0.05
_JITTER = 10 * SECOND


class Grid(NamedTuple):
    interval: int
    strays: NDArray[np.intp]  # the rows that are off it


def grid_of(time: Times) -> Grid:
    """For two or more times that rise strictly: the smallest spacing, unless stray rows made it so."""
    no_strays = np.empty(0, np.intp)
    if _is_monthly(time):
        return Grid(MONTH, no_strays)
    spacings = np.diff(time)
    interval = int(spacings.min())
    longer = spacings[spacings != interval]
    # If all but a few rows sit on a coarser grid, those few are strays. Each makes two short spacings.
    few = max(1, int(len(time) * _STRAY_SHARE))
    if len(longer) and len(spacings) - len(longer) <= 2 * few and len(time) > 3:
        usual, count = _commonest(longer)
        for coarser in (usual, *_COMMON_INTERVALS) if count >= 3 else _COMMON_INTERVALS:
            if coarser > interval and 0 < len(strays := _off(time, coarser)) <= few:
                return Grid(coarser, strays)
    if (longer % interval).any():
        usual, _ = _commonest(spacings)
        return Grid(usual, _off(time, usual))
    return Grid(interval, no_strays)


def evenly_spaced(times: Times) -> bool:
    """Whether candles at these times would have no gap. Their order and their repeats do not count."""
    times = np.unique(times)
    steps = np.diff(month_numbers(times) if _is_monthly(times) else times)
    return bool((steps == steps[:1]).all())


def opening_stamps(time: Times, name: str) -> tuple[Times, tuple[Notice, ...]]:
    """Mends stamps that mark a candle's last second, or that a collector's clock put a moment off the minute."""
    seconds = time % MINUTE
    if not seconds.any():
        return time, ()
    nearest = (time + MINUTE // 2) // MINUTE * MINUTE
    minutes = np.unique(nearest)
    if len(minutes) < 2:
        return time, ()
    if 2 * (closing := seconds >= MINUTE - SECOND).sum() > len(time):
        ends = np.unique(nearest[closing])
        if len(ends) > 1:
            interval = grid_of(ends).interval
            months = month_numbers(nearest)
            length = month_starts(months) - month_starts(months - 1) if interval == MONTH else interval
            text = f"{name}: the times mark the last second of each candle, so they were moved to its opening."
            return np.where(closing, nearest - length, time), (Notice("closing_stamps", text),)
    off = np.abs(time - nearest)
    if np.ptp(seconds) and off.max() <= _JITTER and len(minutes) == len(np.unique(time)):
        text = f"{name}: times were up to {off.max() / SECOND:g} s off the minute, and were moved onto it."
        return nearest, (Notice("stamps_aligned", text),)
    return time, ()


def _is_monthly(time: Times) -> bool:
    """Whether these sorted times start months, on one clock that may keep daylight saving."""
    if len(time) < 2 or time[1] - time[0] < 27 * DAY:
        return False
    months = month_numbers(time)
    offsets = time - month_starts(months)
    return bool(offsets.max() <= 12 * HOUR and np.ptp(offsets) <= HOUR and np.diff(months).min() == 1)


def _off(time: Times, interval: int) -> NDArray[np.intp]:
    phases = time % interval
    return np.flatnonzero(phases != _commonest(phases)[0])


def _commonest(values: Times) -> tuple[int, int]:
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()]), int(counts.max())
