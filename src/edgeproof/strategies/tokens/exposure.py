"""A token filter's exposure. Most tokens live for hours, so all of them together are its one market."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.clock import Floats, Times, times_of
from edgeproof.market.snapshots.series import Indexes, Mask
from edgeproof.results import exposure
from edgeproof.results.schema import Columns, trades_frame

MARKET = "All tokens"
# A price that rises more than tenfold between two snapshots is most likely a bad quote.
_LARGEST_MOVE = 9.0


class TokenPrices(NamedTuple):
    """The part of `Snapshots` that the market's move needs, so that a run does not keep the rest alive."""

    firsts: Indexes
    token: NDArray[np.int32]
    tradable: Mask
    price: Floats


def token_exposure(prices: TokenPrices, times: Times, equity: Floats, cash: float, columns: Columns) -> pl.DataFrame:
    trades = trades_frame(columns)
    if trades.is_empty() or len(times) < 2:
        return exposure.exposure_table([])
    clock = exposure.coarse_times(times)

    closed = trades.drop_nulls("exit_time")
    flows = np.append(-trades["stake_usd"].to_numpy(), (closed["stake_usd"] + closed["pnl"]).to_numpy())
    steps = np.searchsorted(times, np.append(times_of(trades["entry_time"]), times_of(closed["exit_time"])))
    held = equity - cash - np.bincount(steps, flows, len(times)).cumsum()
    position = exposure.averages(times[:-1], times[1:], held[:-1], clock)

    moves = np.multiply.reduceat(1 + _average_moves(prices, len(times)), np.searchsorted(times, clock[:-1])) - 1
    return exposure.market_rows(MARKET, clock, moves, position, position, _costs(trades, clock))


def _costs(trades: pl.DataFrame, clock: Times) -> Floats:
    """Booked at the purchase and at the sale, since equity may be many times larger at one than at the other."""
    buying = (trades["stake_usd"] - trades["quantity"] * trades["quoted_entry_price"]).to_numpy()
    times = np.append(
        times_of(trades["entry_time"]), times_of(trades["exit_time"].to_physical().fill_null(int(clock[-1])))
    )
    steps = np.maximum(np.searchsorted(clock, times) - 1, 0)
    return np.bincount(steps, np.append(buying, trades["costs_usd"].to_numpy() - buying), len(clock) - 1).astype(
        np.float64
    )


def _average_moves(prices: TokenPrices, steps: int) -> Floats:
    """From each snapshot to the next, the average move of the tokens that could be bought and still have a price."""
    moves, before = np.zeros(steps), np.full(int(prices.token.max()) + 1, np.nan)
    earlier = prices.token[:0]
    for step, (first, stop) in enumerate(pairwise(prices.firsts[: steps + 1].tolist())):
        tokens, price = prices.token[first:stop], prices.price[first:stop]
        changes = price / before[tokens] - 1
        if len(changes := changes[np.isfinite(changes)]):
            moves[step] = np.clip(changes, -1, _LARGEST_MOVE).mean()
        before[earlier] = np.nan
        before[tokens], earlier = np.where(prices.tradable[first:stop] & (price > 0), price, np.nan), tokens
    return moves[1:]
