"""Compares two sets of signal arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeproof.strategies.signals.arrays.signals import FLAGS, TEXTS, Arrays, text_of

# An honest indicator may differ in its last digits with the length of the series.
_TOLERANCE = 1e-9
# An array whose name starts so is an indicator that callbacks may read at any candle.
COLUMN = "column "
_ENTRIES, _EXITS = ("enter_long", "enter_short"), ("exit_long", "exit_short")


class Difference(NamedTuple):
    row: int
    name: str
    expected: str
    found: str


def has_signals(arrays: Arrays, stop: int | None = None) -> bool:
    return any(arrays[name][:stop].any() for name in FLAGS if name in arrays)


def first_difference(expected: Arrays, found: Arrays, stop: int) -> Difference | None:
    """The first before the row `stop`. Where a flag and a level differ on one candle, it is the flag."""
    names = sorted(expected | found, key=lambda name: name not in FLAGS)
    firsts = [(int(rows[0]), name) for name in names if len(rows := differing_rows(name, expected, found, stop))]
    if not firsts:
        return None
    row, name = min(firsts, key=lambda first: first[0])
    if name in _ENTRIES and (sides := (_side(expected, row), _side(found, row)))[0] != sides[1]:
        return Difference(row, "signal", *sides)
    return Difference(row, name, *(repr(_column(each, name, stop)[row:].tolist()[0]) for each in (expected, found)))


def differing_rows(name: str, expected: Arrays, found: Arrays, stop: int) -> NDArray[np.intp]:
    """Only the rows at which the array is read count, so a back-filled warm-up that nothing trades on may pass."""
    one, other = _column(expected, name, stop), _column(found, name, stop)
    if name in FLAGS:
        return np.flatnonzero(one != other)
    rows = rows_read(name, expected, stop)
    if name in TEXTS:
        rows = rows[one[rows].astype(str) != other[rows].astype(str)]
        return np.array([row for row in rows if text_of(one[row]) != text_of(other[row])], np.intp)
    rows = rows[one[rows] != other[rows]]
    # A rank may lie about zero, where only an absolute tolerance helps.
    least = _TOLERANCE if name == "rank" or name.startswith(COLUMN) else 0
    return np.compress(~np.isclose(one[rows], other[rows], rtol=_TOLERANCE, atol=least, equal_nan=True), rows)


def rows_read(name: str, arrays: Arrays, stop: int) -> NDArray[np.intp]:
    if name in FLAGS:
        return np.arange(stop)
    long, short = (_column(arrays, flag, stop) for flag in (_EXITS if name == "exit_reason" else _ENTRIES))
    rows = np.flatnonzero(long | short)
    is_always_read = name == "trail_stop" or name.startswith(COLUMN)
    return np.arange(rows[0], stop) if is_always_read and len(rows) else rows


def _column(arrays: Arrays, name: str, stop: int) -> NDArray[Any]:
    if name in arrays:
        return arrays[name][:stop]
    return np.zeros(stop, bool) if name in FLAGS else np.full(stop, np.nan)


def _side(arrays: Arrays, row: int) -> str:
    long, short = (name in arrays and arrays[name][row] for name in _ENTRIES)
    return "'wait'" if long == short else "'long'" if long else "'short'"
