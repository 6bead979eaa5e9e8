"""Chooses the candles at which the copies end."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import Floats
from edgeproof.strategies.signals.arrays.signals import FLAGS, Arrays

Rows = NDArray[np.intp]
Item = TypeVar("Item")

_HORIZONS = (1, 8, 64)
_MOST = 64  # from one source
_GOLDEN = (5**0.5 - 1) / 2
# The way that the price must go to prove each signal right.
_HOPES = {"enter_long": 1, "exit_long": -1, "enter_short": -1, "exit_short": 1}


def cuts(arrays: Arrays, close: Floats, turn: int) -> Iterator[int]:
    """Rows to end on, the most telling first. Each symbol has its own `turn`, so that few cuts still vary."""
    last = len(close) - 1
    signals = {name: rows for name in FLAGS if name in arrays and len(rows := np.flatnonzero(arrays[name][:last]))}
    sources = [
        _luckiest(signals, close),
        interleaved(_spread(_run_starts(rows)) for rows in signals.values()),
        _before_large_moves(close),
        interleaved(_nearest_in_time(rows, last) for rows in signals.values()),
        _in_silences(signals, last),
        interleaved(_spread(rows) for rows in signals.values()),
    ]
    turn %= len(sources)
    firsts = [] if turn else sorted(int(rows[0]) for rows in signals.values())
    yield from firsts
    seen = set(firsts)
    for row in interleaved(sources[turn:] + sources[:turn]):
        if 0 <= row < last and row not in seen:
            seen.add(row)
            yield row


def interleaved(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    for items in zip_longest(*sources):
        yield from (item for item in items if item is not None)


def _fractions() -> Floats:
    """However many of these are taken, they lie evenly from 0 to 1, and keep step with no day or week."""
    return (0.97 + _GOLDEN * np.arange(_MOST)) % 1


def _spread(rows: Rows) -> Iterator[int]:
    yield from rows[(_fractions() * len(rows)).astype(int)].tolist()


def _nearest_in_time(rows: Rows, last: int) -> Iterator[int]:
    """This favours lone signals, which a count of signals would pass over."""
    yield from rows[np.minimum(rows.searchsorted((1 - _fractions()) * last), len(rows) - 1)].tolist()


def _run_starts(rows: Rows) -> Rows:
    return rows[np.diff(rows, prepend=-2) > 1]


def _luckiest(signals: dict[str, Rows], close: Floats) -> Iterator[int]:
    """A signal that saw the future is likely to be among those that did best."""

    def best(name: str, rows: Rows, horizon: int) -> Iterator[int]:
        yield from rows[_largest(_HOPES[name] * close.take(rows + horizon, mode="clip") / close[rows])].tolist()

    return interleaved(best(name, rows, horizon) for horizon in _HORIZONS for name, rows in signals.items())


def _before_large_moves(close: Floats) -> Iterator[int]:
    """A veto pays most here, and leaves no signal to aim at."""
    step = len(close) // 20_000 + 1
    rows = np.arange(0, len(close) - 1, step)
    yield from rows[_largest(np.abs(np.log(close.take(rows + step, mode="clip") / close[rows])))].tolist()


def _in_silences(signals: dict[str, Rows], last: int) -> Iterator[int]:
    """Rows within the longest stretches without a signal, and between them rows anywhere."""
    edges = [np.concatenate(([0], rows, [last])) for rows in signals.values()]
    middles = (((each[:-1] + each[1:]) // 2)[_largest(np.diff(each))].tolist() for each in edges)
    yield from interleaved([interleaved(middles), (_fractions() * last).astype(int).tolist()])


def _largest(values: Floats | Rows) -> Rows:
    """Where the largest values are, in falling order."""
    if len(values) <= _MOST:
        return np.argsort(-values, kind="stable")
    rows = np.flatnonzero(values >= np.partition(values, -_MOST)[-_MOST])
    return rows[np.argsort(-values[rows], kind="stable")[:_MOST]]
