"""Altered copies of a run's candles."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from edgeproof.market.candles.series import PRICES, VALUES, CandleColumns
from edgeproof.market.clock import Floats

Frames = Mapping[str, CandleColumns]
Alter = Callable[[CandleColumns], CandleColumns]


class AlteredFrames(Mapping[str, CandleColumns]):
    """Every symbol up to the time `end`, altered. Each is made only if it is read, since a run may have hundreds."""

    def __init__(self, frames: Frames, end: int, alter: Alter | None) -> None:
        self._frames, self._end, self._alter = frames, end, alter
        self._made: dict[str, CandleColumns] = {}

    def __getitem__(self, symbol: str) -> CandleColumns:
        if symbol not in self._made:
            columns = self._frames[symbol]
            # Across a gap, only the next candle shows that a day is over. `Candles.of` never hands that one out.
            columns = columns.between(0, min(int(columns.close_time.searchsorted(self._end)) + 1, len(columns)))
            self._made[symbol] = self._alter(columns) if self._alter else columns
        return self._made[symbol]

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._frames

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)


def moved(columns: CandleColumns, *, after: int, factor: float, symbol: str) -> CandleColumns:
    """The candles that close `after` this time gap by `factor`, and keep running that way. At 1 they stand still."""
    kept = int(columns.close_time.searchsorted(after, side="right"))
    later, last = len(columns) - kept, max(kept - 1, 0)
    if columns.symbol != symbol:
        factor **= 2  # so that the ratio of two symbols moves too
    values = {name: getattr(columns, name).copy() for name in VALUES}
    open_, high, low, close, volume = (values[name][kept:] for name in VALUES)
    close[:] = columns.close[last] * factor ** (1 + np.arange(later) / max(later, 1))
    open_[:] = close / factor**0.5
    np.maximum(open_, close, out=high)
    np.minimum(open_, close, out=low)
    volume *= 0 if factor == 1 else 20

    def moved_column(own: Floats) -> Floats:
        # Its own extremes suit any column, whether it holds amounts, rates or flags.
        level = own[last] if factor == 1 else (np.fmax if factor > 1 else np.fmin).reduce(own)
        return np.append(own[:kept], np.full(later, level))

    return replace(columns, **values, extra={name: moved_column(own) for name, own in columns.extra.items()})


def scrambled(columns: CandleColumns) -> CandleColumns:
    """The same times, with every other column changed beyond recognition."""
    random = np.random.default_rng(list(columns.symbol.encode()))
    order, factors = random.permutation(len(columns)), random.uniform(0.5, 2, len(columns))
    values = {name: getattr(columns, name)[order] * factors for name in PRICES}
    extra = {name: own[order] for name, own in columns.extra.items()}
    return replace(columns, **values, volume=columns.volume[order] * factors, extra=extra)


def delayed(columns: CandleColumns, *, by: int) -> CandleColumns:
    return replace(columns, time=columns.time + by)
