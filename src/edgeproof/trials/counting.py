"""Which trials count against a verdict, and their returns side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import Floats, Times
from edgeproof.trials.record import TrialRecord, coarse_clock

_ENGINES = ("dca", "basket", "yield", "lp", "carry", "trend", "engine")


def family_of_kind(kind: str) -> str:
    """Kinds that read the same data count together. Other tools' results count with signal strategies."""
    return "tokens" if kind == "token_filter" else "engines" if kind in _ENGINES else "signals"


@dataclass(frozen=True, eq=False)
class TrialSet:
    """The trials that count against one verdict."""

    records: Sequence[TrialRecord] = ()

    @property
    def count(self) -> int:
        return sum(record.count for record in self.records)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(record.key for record in self.records)

    @cached_property
    def with_returns(self) -> Sequence[TrialRecord]:
        return [record for record in self.records if record.growth is not None]

    @property
    def without_returns(self) -> int:
        return self.count - len(self.with_returns)

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(symbol for record in self.records for symbol in record.symbols)

    def returns_on(self, times: Times) -> NDArray[np.float32]:
        """Log returns between `times`, with a row for each of `with_returns`. They are 0 outside a trial's period.

        A trial's return is spread evenly within each of its own steps. On finer times it therefore seems smoother than
        it was, so sum it over blocks that are at least as long as its `step`.
        """

        @cache
        def clock(start: int, end: int, step: int) -> Floats:
            return coarse_clock(start, end, step).astype(np.float64)

        moments = times.astype(np.float64)
        returns = np.empty((len(self.with_returns), max(len(times) - 1, 0)), np.float32)
        for row, record in zip(returns, self.with_returns, strict=True):
            assert record.growth is not None
            growth = np.interp(moments, clock(record.start, record.end, record.step), record.growth)
            np.subtract(growth[1:], growth[:-1], out=row, casting="same_kind")
        return returns
