"""Where a result came from: its calendar periods, and its groups of trades."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.clock import Floats, Times, month_starts, parse_time, times_of
from edgeproof.results.exposure import moves_of
from edgeproof.results.performance import last_known
from edgeproof.results.run import Run

GROUPS = ("symbol", "side", "reason", "tag")


class CalendarReturns(NamedTuple):
    months: Times  # each period's first, counted from January 1970
    returns: Floats  # as shares, which compound to the whole return
    is_whole: NDArray[np.bool_]  # whether the curve spans all of the period


def calendar_returns(start: int, times: Times, values: Floats, opening: float, months: int) -> CalendarReturns:
    """The return in each UTC period of so many `months`. Equity stamped at its first instant ends the one before."""
    ends = np.array([start, max(times[-1] - 1, start)], "datetime64[ms]")
    first, last = ends.astype("datetime64[M]").astype(np.int64) // months
    numbers = months * np.arange(first, last + 2)
    edges = month_starts(numbers)
    returns = moves_of(np.append(opening, last_known(edges[1:], times, values, opening)))
    return CalendarReturns(numbers[:-1], returns, (edges[:-1] >= start) & (edges[1:] <= times[-1]))


def run_returns(run: Run, months: int) -> pl.DataFrame:
    """A row for each month or year: `name`, `return_pct` and `whole`. There is none if the starting cash is unknown."""
    schema = {"name": pl.String(), "return_pct": pl.Float64(), "whole": pl.Boolean()}
    if run.equity.is_empty() or math.isnan(run.cash):
        return pl.DataFrame(schema=schema)
    times, equity = times_of(run.equity["time"]), run.equity["equity"].to_numpy()
    found = calendar_returns(parse_time(run.start, "start"), times, equity, run.cash, months)
    names = np.datetime_as_string(found.months.astype("datetime64[M]"), "Y" if months == 12 else "M")
    return pl.DataFrame([names.tolist(), 100 * found.returns, found.is_whole], schema, orient="col")


def trade_groups(trades: pl.DataFrame, key: str, most: int | None = None) -> pl.DataFrame:
    """A row for each value of `key`, the best first. Open trades count in all but the win rate, so the totals add up.

    Past `most` rows, the groups that matter least share a last row, "The rest".
    """
    names = trades[key] if key in trades.columns else pl.repeat(None, len(trades), dtype=pl.String, eager=True)
    pnl, is_closed = pl.col("pnl"), pl.col("exit_time").is_not_null()
    named = trades.select("pnl", "exit_time", name=names, is_rest=False)
    if most is not None and names.n_unique() > most:
        sizes = named.group_by("name", maintain_order=True).agg(pnl.sum().abs())
        kept = sizes.sort("pnl", descending=True, maintain_order=True)["name"].head(most - 1)
        is_rest = ~pl.col("name").is_in(kept.implode(), nulls_equal=True)
        named = named.with_columns(is_rest=is_rest, name=pl.when(is_rest).then(pl.lit("The rest")).otherwise("name"))
    return (
        named.group_by("is_rest", "name")
        .agg(
            trades=pl.len(),
            total_pnl=pl.when(pnl.count() > 0).then(pnl.sum()),
            average_pnl=pnl.mean(),
            win_rate_pct=100 * (pnl > 0).filter(is_closed).mean(),
        )
        .sort("is_rest", "total_pnl", "name", descending=[False, True, False], nulls_last=True)
        .drop("is_rest")
    )
