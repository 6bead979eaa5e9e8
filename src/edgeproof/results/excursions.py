"""How far the price went for and against each trade while it was open.

A candle does not tell the order of its prices. So the best excursion counts only prices that surely came while the
trade was open, and the worst counts every price that may have.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import NEVER, Floats, Times, times_of

BEST, WORST = "best_excursion_pct", "worst_excursion_pct"


class Slack(NamedTuple):
    """How long after its stamp each trade's first and last fill may have come.

    It is 0 where no price of the fill's candle can be on the wrong side of it: at the open, or at a stop's own price.
    """

    entry: Times | int
    exit: Times | int


class _Legs(NamedTuple):
    """Each entry, until the trade's next entry or its end. It was surely held from `begun_by` to `end`."""

    start: Times
    begun_by: Times
    end: Times
    ended_by: Times


def with_excursions(
    trades: pl.DataFrame, fills: pl.DataFrame, candles: Mapping[str, CandleColumns], slack: Slack
) -> pl.DataFrame:
    """Both are moves from the average entry price at the time. They are null where the candles miss the trade."""
    trade, price, quantity = (fills[name].to_numpy() for name in ("trade", "price", "quantity"))
    is_entry = quantity > 0
    owner, start = trade[is_entry], times_of(fills["time"])[is_entry]
    is_first, is_last = np.diff(owner, prepend=-1) != 0, np.diff(owner, append=-1) != 0
    late_entry, late_exit = (np.broadcast_to(each, len(trades))[owner] for each in slack)
    late_add = np.maximum(late_entry, 1)
    exits = times_of(trades["exit_time"].to_physical().fill_null(NEVER))
    end = np.where(is_last, exits[owner], np.roll(start, -1))
    begun_by = start + np.where(is_first, late_entry, late_add)
    legs = _Legs(start, begun_by, end, np.where(end == NEVER, end, end + np.where(is_last, late_exit, late_add)))

    # Prices are times the side from here on, so that higher is better.
    sides = np.where((trades["side"] == "short").fill_null(False).to_numpy(), -1, 1)
    side, (best, worst) = sides[owner], np.full((2, len(owner)), np.nan)
    groups = pl.DataFrame({"symbol": trades["symbol"].gather(owner), "side": side}).with_row_index()
    for symbol, direction, listed in groups.group_by("symbol", "side").agg("index").iter_rows():
        if len(candles.get(symbol, ())):
            at = np.array(listed)
            best[at], worst[at] = _reached(candles[symbol], direction, _Legs(*(each[at] for each in legs)))

    # Its own exits are prices that came too. Each belongs to the latest entry before it.
    leg, sold = np.cumsum(is_entry)[~is_entry] - 1, (sides[trade] * price)[~is_entry]
    own = (leg >= 0) & (np.append(owner, -1)[leg] == trade[~is_entry]) & np.isfinite(sold)
    average = _average_entries(owner, is_first, price[is_entry], quantity[is_entry])
    columns = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, prices, further in ((BEST, best, np.maximum), (WORST, worst, np.minimum)):
            further.at(prices, leg[own], sold[own])
            moves = np.where(np.bincount(owner, minlength=len(trades)) > 0, 0.0, np.nan)
            further.at(moves, owner, 100 * (prices / average - side))
            columns[name] = pl.Series(np.where(np.isfinite(moves), moves, np.nan), nan_to_null=True)
    return trades.with_columns(**columns)


def _average_entries(owner: Times, is_first: NDArray[np.bool_], price: Floats, quantity: Floats) -> Floats:
    if is_first.all():
        return price
    frame = pl.DataFrame({"owner": owner, "cost": price * quantity, "quantity": quantity})
    average = frame.select((pl.col("cost").cum_sum() / pl.col("quantity").cum_sum()).over("owner")).to_series()
    return np.where(is_first, price, average.to_numpy())


def _reached(candles: CandleColumns, side: int, legs: _Legs) -> tuple[Floats, Floats]:
    """The best price that surely came, and the worst that may have, each times the side."""
    opens, closes = candles.time, candles.close_time
    ahead, behind = (candles.high, candles.low) if side > 0 else (candles.low, candles.high)
    first, stop = np.searchsorted(opens, legs.begun_by), np.searchsorted(closes, legs.end, side="right")
    if candles.interval:
        best = _furthest(ahead, side, first, stop)
        # Of the candles that it only partly spans, it saw the first one's close and the last one's open.
        # A fill at an open comes after the close of that moment, and may come before a gap to that open.
        before, after = (np.clip(row, 0, len(opens) - 1) for row in (first - 1, stop))
        saw_close = (legs.begun_by < closes[before]) & (closes[before] <= legs.end)
        saw_open = (legs.begun_by <= opens[after]) & (opens[after] <= legs.end) & (opens[after] < legs.ended_by)
        for was_held, price in ((saw_close, candles.close[before]), (saw_open, candles.open[after])):
            best = np.where(was_held, np.maximum(best, side * price), best)
    else:
        best = _furthest(np.where(candles.volume > 0, ahead, 0.0), side, first, stop)
    first, stop = np.searchsorted(closes, legs.start, side="right"), np.searchsorted(opens, legs.ended_by)
    worst = -_furthest(behind, -side, first, stop)
    # A token's snapshots may stop before it is written off. Candles that stop may hide anything.
    is_missed = (legs.start < opens[0]) | ((legs.end > closes[-1]) & (legs.end != NEVER) & (candles.interval > 0))
    return np.where(is_missed, np.nan, best), np.where(is_missed, np.nan, worst)


def _furthest(prices: Floats, side: int, first: Times, stop: Times) -> Floats:
    """The largest of `side * prices[first:stop]` for each pair of rows, or minus infinity if there is none."""
    further = np.maximum if side > 0 else np.minimum
    ends = np.clip(np.column_stack([first, stop - 1]), 0, len(prices) - 1)
    found = further(further.reduceat(prices, ends.ravel())[::2], prices[ends[:, 1]])
    return np.where(first < stop, side * found, -np.inf)
