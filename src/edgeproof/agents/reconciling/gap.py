"""Splits the gap between real and simulated profit into its causes. A negative part cost the real account money."""

import math
from collections.abc import Sequence

from edgeproof.agents.reconciling.pairs import TradePair
from edgeproof.agents.reconciling.trades import WholeTrade

PARTS = ("slippage", "fees", "funding", "size", "missed_trades", "extra_trades", "unexplained")
Parts = dict[str, float | None]


def split_gap(pair: TradePair) -> Parts:
    """The known parts add up to the gap. The others are None, and what they come to is in `unexplained`.

    Size is what the reference would have made at the real size. The rest is measured at that size.
    """
    ours, theirs = pair
    parts: Parts = dict.fromkeys(PARTS, 0.0)
    if not (ours and theirs):
        return parts | ({"missed_trades": -ours.pnl} if ours else {"extra_trades": pair.either.pnl})
    parts |= dict.fromkeys(("slippage", "fees", "funding", "size"))
    if (scale := size_ratio(ours, theirs)) is not None:
        parts["size"] = (scale - 1) * ours.pnl
        if ours.gross is not None and theirs.gross is not None:
            parts["slippage"] = theirs.gross - scale * ours.gross
        if ours.fees is not None and (fees := stated_fees(ours, theirs)) is not None:
            parts["fees"] = scale * ours.fees - fees
        if ours.funding is not None and theirs.funding is not None:
            parts["funding"] = scale * ours.funding - theirs.funding
    rest = theirs.pnl - ours.pnl - math.fsum(filter(None, parts.values()))
    noise = 1e-12 * max(ours.turnover or 0.0, theirs.turnover or 0.0)
    return {
        name: 0.0 if amount and abs(amount) < noise else amount for name, amount in (parts | {PARTS[-1]: rest}).items()
    }


def size_ratio(ours: WholeTrade, theirs: WholeTrade) -> float | None:
    if ours.quantity and theirs.quantity:
        return theirs.quantity / ours.quantity
    return theirs.stake / ours.stake if ours.stake and theirs.stake else None


def stated_fees(ours: WholeTrade, theirs: WholeTrade) -> float | None:
    """Where funding is paid, a profit alone cannot tell it from fees."""
    return None if theirs.fees_implied and ours.funding != 0 else theirs.fees


def total_parts(pairs: Sequence[TradePair], splits: Sequence[Parts]) -> Parts:
    """A part is None if no paired trade shows it."""
    paired = [split for pair, split in zip(pairs, splits, strict=True) if pair.reference and pair.real]
    return {
        name: None
        if paired and all(each[name] is None for each in paired)
        else math.fsum(each[name] or 0.0 for each in splits)
        for name in PARTS
    }
