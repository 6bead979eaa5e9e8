"""Every fill of a run's trades. A trade's own prices are averages, which no candle need have shown.

It is a table, in order of trade and then of time:

    trade        a row of the run's trades
    time, price
    quantity     above zero for an entry and below for an exit, on either side
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from edgeproof.market.clock import TIME_TYPE, time_column, times_of

FILL_COLUMNS: dict[str, pl.DataType] = {
    "trade": pl.Int64(),
    "time": TIME_TYPE,
    **dict.fromkeys(("price", "quantity"), pl.Float64()),
}


class Resize(NamedTuple):
    """A position grew or shrank after its entry, and stayed open."""

    trade: int  # a row of the run's trades
    time: int
    quantity: float  # above zero for an add and below for a part exit, on either side
    price: float


def no_fills() -> pl.DataFrame:
    return pl.DataFrame(schema=FILL_COLUMNS)


def fills_of(trades: pl.DataFrame, resizes: Sequence[Resize] = ()) -> pl.DataFrame:
    """A trade's first and last fills are what is left of its averages without its resizes."""
    table = np.array(resizes, np.float64).reshape(-1, 4).T
    (owners, times), (changes, prices) = table[:2].astype(np.int64), table[2:]
    rows, whole = np.arange(len(trades)), trades["quantity"].to_numpy()
    ends = []
    for end, sign in (("entry", 1), ("exit", -1)):
        parts = np.maximum(sign * changes, 0)
        rest, average = whole - np.bincount(owners, parts, len(rows)), trades[f"{end}_price"].to_numpy()
        ahead = np.bincount(owners, parts * (average[owners] - prices), len(rows))
        price = average + np.divide(ahead, rest, out=np.zeros(len(rows)), where=rest > 0)
        known = trades[f"{end}_time"].is_not_null().to_numpy()
        ends.append((rows[known], times_of(trades[f"{end}_time"].drop_nulls()), price[known], sign * rest[known]))
    resized = owners, times, prices, changes
    trade, time, price, quantity = map(np.concatenate, zip(ends[0], resized, ends[1], strict=True))
    order = np.argsort(trade, kind="stable")
    columns = trade[order], time_column("time", time[order]), price[order], quantity[order]
    return pl.DataFrame(dict(zip(FILL_COLUMNS, columns, strict=True)))
