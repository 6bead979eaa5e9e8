"""Which real trade was which of the reference's."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgeproof.agents.reconciling.trades import WholeTrade, joined
from edgeproof.market.clock import HOUR, MINUTE, NEVER

_NEIGHBOURS = 3
_FEWEST_FOR_A_CLOCK = 5


class TradePair(NamedTuple):
    """A missed trade has no `real`, and an extra one no `reference`."""

    reference: WholeTrade | None
    real: WholeTrade | None

    @property
    def either(self) -> WholeTrade:
        trade = self.reference or self.real
        assert trade is not None
        return trade


def pair_trades(reference: Sequence[WholeTrade], real: Sequence[WholeTrade], within: int) -> list[TradePair]:
    """The nearest in time are paired first. Real trades that were held together count as one position."""
    taken: dict[int, list[WholeTrade]] = defaultdict(list)
    left = dict(enumerate(real))
    for _, ours, theirs in sorted(_candidates(reference, real, within)):
        if theirs in left and (not taken[ours] or _held_together(real[theirs], taken[ours])):
            taken[ours].append(left.pop(theirs))
    pairs = [TradePair(trade, joined(taken[at]) if taken[at] else None) for at, trade in enumerate(reference)]
    return sorted(
        [*pairs, *(TradePair(None, trade) for trade in left.values())], key=lambda pair: pair.either.first_time
    )


def _candidates(
    reference: Sequence[WholeTrade], real: Sequence[WholeTrade], within: int
) -> Iterator[tuple[tuple[bool, int], int, int]]:
    by_symbol: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for at, trade in sorted(enumerate(reference), key=lambda each: each[1].first_time):
        by_symbol[trade.symbol].append((trade.first_time, at))
    for theirs, trade in enumerate(real):
        own = by_symbol[trade.symbol]
        middle = bisect(own, (trade.first_time, 0))
        for _, ours in own[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]:
            if (distance := _distance(reference[ours], trade, within)) is not None:
                yield distance, ours, theirs


def _distance(ours: WholeTrade, theirs: WholeTrade, within: int) -> tuple[bool, int] | None:
    """None unless they opened at nearly the same time, or the real one was mostly held while ours was."""
    if theirs.side not in (ours.side, 0):
        return None
    start, end, their_end = ours.first_time, ours.exit_time or NEVER, theirs.exit_time or NEVER
    ends_apart = min(abs(their_end - end), 10 * within)
    if theirs.entry_time is None:
        return (ends_apart > within, ends_apart) if start < their_end <= end + within else None
    apart = abs(theirs.entry_time - start)
    shared = min(end, their_end) - max(start, theirs.entry_time)
    if apart <= within or (shared > 0 and 2 * shared >= their_end - theirs.entry_time):
        return apart > within, 2 * apart + ends_apart
    return None


def _held_together(trade: WholeTrade, others: Sequence[WholeTrade]) -> bool:
    # The first few and the last few are enough, and keep a position of many rows quick.
    return any(
        trade.entry_time is None
        or other.entry_time is None
        or max(trade.entry_time, other.entry_time) < min(trade.exit_time or NEVER, other.exit_time or NEVER)
        for other in (*others[:20], *others[-20:])
    )


def opened_together(pair: TradePair, within: int) -> bool:
    """Where the real entry's time is unknown, it is taken on trust."""
    ours, theirs = pair
    return bool(ours and theirs and abs((theirs.entry_time or ours.first_time) - ours.first_time) <= within)


def is_timely(pair: TradePair, within: int) -> bool:
    """Whether both ends were the same event, so that their prices differ by slippage alone."""
    ours, theirs = (each.exit_time if each else None for each in pair)
    return bool(ours and theirs and abs(theirs - ours) <= within and opened_together(pair, within))


def clock_offset_hours(reference: Sequence[WholeTrade], real: Sequence[WholeTrade], spacing: int) -> float | None:
    """By how much the real times are ahead, if they fit the reference far better without that."""
    ours, theirs = (np.sort([each.exit_time for each in side if each.exit_time]) for side in (reference, real))
    if min(len(ours), len(theirs)) < _FEWEST_FOR_A_CLOCK:
        return None

    def misses(hours: float) -> np.ndarray:
        moved = theirs - int(hours * HOUR)
        after = np.searchsorted(ours, moved).clip(1, len(ours) - 1)
        return np.asarray(np.minimum(np.abs(moved - ours[after]), np.abs(moved - ours[after - 1])))

    def miss(hours: float) -> float:
        return float(misses(hours).mean())

    hours = min((*range(-14, 15), 5.5), key=lambda hours: (miss(hours), abs(hours)))
    # Another strategy's trades may come nearer on some clock too, but they do not fall into step.
    in_step = np.median(misses(hours)) <= max(spacing / 2, 5 * MINUTE)
    return hours if in_step and abs(hours) * HOUR > spacing and miss(hours) < miss(0) / 3 else None
