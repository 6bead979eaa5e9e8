"""Warnings about signals that the check did not, or could not, see into."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeproof.market.candles.series import CandleColumns
from edgeproof.notices import Notice
from edgeproof.strategies.signals.arrays.signals import Arrays

_HORIZONS = (1, 4, 16, 64)
_SAMPLE = 5_000
# Entries must beat chance by this share, and by this many standard errors. Honest dip buying can reach 0.15.
_LEAST_EXCESS, _LEAST_ERRORS = 0.18, 5.0
_FEWEST_ENTRIES = 25

SKIPPED = Notice(
    "unchecked_signals",
    "These signals were not checked for look-ahead. If they use the future, this result means nothing.",
)


def unresponsive_warning(symbol: str, names: Sequence[str]) -> Notice:
    return Notice(
        "unchecked_signals",
        f"The signals of {symbol} ({', '.join(names)}) do not follow its candles, so they could not be checked for "
        "look-ahead. If they were computed beforehand with the future, this result means nothing. Compute them "
        "inside the strategy, from the candles that it is given.",
    )


class Accuracy(NamedTuple):
    horizon: int
    entries: int
    right: float  # the share after which the price went their way
    chance: float

    @property
    def errors(self) -> float:
        """How far above chance it is. The standard error is a fair coin's, which is the largest."""
        return float(2 * (self.right - self.chance) * self.entries**0.5)


def accuracy_warnings(frames: Iterable[CandleColumns], arrays: Sequence[Arrays]) -> list[Notice]:
    suspect = [
        each
        for each in accuracies(frames, arrays)
        if each.right - each.chance >= _LEAST_EXCESS and each.errors >= _LEAST_ERRORS
    ]
    if not suspect:
        return []
    found = max(suspect, key=lambda each: each.right - each.chance)
    span = "candle" if found.horizon == 1 else f"{found.horizon} candles"
    text = (
        f"The entries foretell the next {span} too well to believe: {found.right:.0%} of them were right, where chance "
        f"gives {found.chance:.0%}. Look for the future in a column, a file or a model that the strategy reads."
    )
    return [Notice("implausible_accuracy", text)]


def accuracies(frames: Iterable[CandleColumns], arrays: Sequence[Arrays]) -> list[Accuracy]:
    entries = [
        (columns, side, rows[:: len(rows) // _SAMPLE + 1])
        for columns, given in zip(frames, arrays, strict=True)
        for name, side in (("enter_long", 1), ("enter_short", -1))
        if name in given and len(rows := np.flatnonzero(given[name]))
    ]
    if sum(len(rows) for _, _, rows in entries) < _FEWEST_ENTRIES:
        return []
    found = []
    for horizon in _HORIZONS:
        periods, right, chance = [], [], []
        for columns, side, rows in entries:
            last = len(columns) - horizon
            anywhere = np.arange(0, last, len(columns) // _SAMPLE + 1)
            rows = rows[rows < last]
            # From the open at which an entry fills, so that a bounce between bid and ask is no foresight.
            moves, usual = (side * (columns.close[at + horizon] - columns.open[at + 1]) for at in (rows, anywhere))
            periods.append(columns.time[rows[moves != 0]] // (horizon * columns.interval))
            right.append(moves[moves != 0] > 0)
            chance.append(np.full(len(right[-1]), np.count_nonzero(usual > 0) / (np.count_nonzero(usual) or 1)))
        # Entries in one period, of any symbol, foretell much the same move, so only the first counts.
        _, firsts = np.unique(np.concatenate(periods), return_index=True)
        if len(firsts):
            shares = (float(np.concatenate(each)[firsts].mean()) for each in (right, chance))
            found.append(Accuracy(horizon, len(firsts), *shares))
    return found
