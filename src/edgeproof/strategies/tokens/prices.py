"""The prices of the tokens that a run traded, to draw its trades on."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.snapshots.series import Snapshots


def token_candles(snapshots: Snapshots, steps: int, tokens: Iterable[str]) -> dict[str, CandleColumns]:
    """Each snapshot is a candle of no length. Its volume is 1 if the token could be traded then, and otherwise 0."""
    rows, seen = snapshots.rows, int(snapshots.firsts[steps])
    is_wanted = np.zeros(len(rows.names), np.bool_)
    is_wanted[[bisect_left(rows.names, token) for token in tokens]] = True
    found = np.flatnonzero(is_wanted[rows.token[:seen]])
    found = found[np.isfinite(rows.fields["price_usd"][found]) & (rows.fields["price_usd"][found] >= 0)]
    found = found[np.argsort(rows.token[found], kind="stable")]
    times = snapshots.times[np.searchsorted(snapshots.firsts, found, side="right") - 1]
    prices, tradable = rows.fields["price_usd"][found], rows.tradable[found].astype(np.float64)
    codes, firsts, counts = np.unique(rows.token[found], return_index=True, return_counts=True)
    candles = {}
    for code, first, count in zip(codes, firsts, counts, strict=True):
        name, own = rows.names[code], slice(first, first + count)
        price = prices[own]
        candles[name] = CandleColumns(name, 0, times[own], price, price, price, price, tradable[own])
    return candles
