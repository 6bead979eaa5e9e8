"""Rebuilds profit over time from trades, and from candles where there are some.

Each fill moves cash and a position, and each trade ends by settling at the profit that the file states. A trade that
the candles do not cover holds no position, so it moves the curve only when it realises something.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from edgeproof.interop.results.statement import DIRECTION
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR, Floats, Times
from edgeproof.results.exposure import averages, exposure_clock, exposure_table, market_rows, moves_of, totals

_FEWEST_DAYS_FOR_DAILY_STEPS = 60


@dataclass(frozen=True, eq=False)
class Rebuilt:
    """`trades` gains `valued`, which says whether candles followed the trade, and `paid`, its costs and funding."""

    start: int
    times: Times
    profit: Floats
    trades: pl.DataFrame
    changes: pl.DataFrame  # time, symbol, held, gross, cash


def rebuild(
    trades: pl.DataFrame, fills: pl.DataFrame, candles: Mapping[str, CandleColumns], start: int, end: int, bar: int
) -> Rebuilt:
    """`end` is later than every fill, and `bar` is the length of the tool's own candles, or 0."""
    if candles:
        step = next(iter(candles.values())).interval
        phase = int(fills["time"][0]) % bar if bar > step and bar % step == 0 else None
        origin = int(next(iter(candles.values())).time[0])
        # On finer candles than its own, a tool's fill at the close would be booked before it happened.
        step, origin = (step, origin) if phase is None or (phase - origin) % step else (bar, phase)
        start, end = start - (start - origin) % step, end + (origin - end) % step
    trades = _with_valued(trades, fills, candles, end)
    changes, trades = _changes(trades, fills, candles, end)

    # Where no candle values anything, a point a day is enough.
    spacing = DAY if end - start >= _FEWEST_DAYS_FOR_DAILY_STEPS * DAY else HOUR
    days = np.arange(start - start % spacing + spacing, end, spacing)
    times = np.minimum(np.append(days, changes.filter(pl.col("cash") != 0)["time"].to_numpy() + max(bar, 1)), end)
    if candles:
        closes = np.concatenate([columns.close_time for columns in candles.values()])
        closes = closes[(closes > start) & (closes < end) & ((closes - origin) % step == 0)]
        beyond = (times < closes.min(initial=end) - step) | (times > closes.max(initial=start) + step)
        times = np.append(closes, times[beyond])
    times = np.union1d(times, [end])

    profit = _sums_before(times, changes, "cash")
    for (symbol,), own in changes.filter(pl.col("held") != 0).group_by("symbol"):
        profit += _sums_before(times, own, "held") * closes_at(candles[str(symbol)], times)
    return Rebuilt(start, times, profit, trades, changes)


def closes_at(columns: CandleColumns, times: Times) -> Floats:
    """The last price that was known at each time, or the first that there is."""
    return np.append(columns.open[0], columns.close)[np.searchsorted(columns.close_time, times, side="right")]


def _sums_before(times: Times, changes: pl.DataFrame, name: str) -> Floats:
    sums = np.append(0.0, changes[name].cum_sum().to_numpy())
    return sums[np.searchsorted(changes["time"].to_numpy(), times)]


def _with_valued(
    trades: pl.DataFrame, fills: pl.DataFrame, candles: Mapping[str, CandleColumns], end: int
) -> pl.DataFrame:
    def of_symbol(values: Mapping[str, int]) -> pl.Expr:
        return pl.col("symbol").replace_strict(values, default=None, return_dtype=pl.Int64)

    first = of_symbol({symbol: int(columns.time[0]) for symbol, columns in candles.items()})
    last = of_symbol({symbol: int(columns.close_time[-1]) for symbol, columns in candles.items()})
    vague = fills.filter(pl.any_horizontal(pl.col("price", "quantity").is_null()))["trade"]
    covered = (pl.col("entry_time") >= first) & (pl.col("exit_time").fill_null(end - 1) < last)
    known = pl.col("side").is_not_null() & ~pl.col("trade").is_in(vague.implode())
    return trades.with_columns(valued=(covered & known).fill_null(False))


def _changes(
    trades: pl.DataFrame, fills: pl.DataFrame, candles: Mapping[str, CandleColumns], end: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Also the trades, in which an open one that candles cover now has its profit at the end."""
    held, fee = DIRECTION * pl.col("quantity") * pl.col("point_value"), pl.col("fee").fill_null(0)
    moves = fills.join(trades.select("trade", "valued", facing=DIRECTION), "trade").select(
        "trade",
        "time",
        "symbol",
        "facing",
        fee,
        held=pl.when("valued").then(held).otherwise(0.0),
        cash=pl.when("valued").then(-held * pl.col("price") - fee).otherwise(pl.col("pnl") - fee).fill_null(0),
    )
    last_prices = {symbol: float(closes_at(columns, np.array([end]))[0]) for symbol, columns in candles.items()}
    worth = pl.col("held") * pl.col("symbol").replace_strict(last_prices, default=None, return_dtype=pl.Float64)
    still_held = pl.col("valued") & pl.col("exit_time").is_null()
    now = pl.col("cash") + worth - pl.col("funding_usd").fill_null(0)
    whole = trades.join(
        moves.group_by("trade").agg(pl.sum("held", "cash", "fee")), "trade", "left", maintain_order="left"
    )
    # Where a file states no costs, they are what its profit falls short of the move in price.
    stated = pl.col("costs_usd") + pl.col("funding_usd").fill_null(0)
    whole = whole.with_columns(pnl=pl.when(still_held).then(now).otherwise("pnl")).with_columns(
        paid=stated.fill_null(
            pl.col("cash") + pl.col("fee") + pl.when(still_held).then(worth).otherwise(0) - pl.col("pnl")
        )
    )
    settled = whole.select(
        "trade",
        pl.col("exit_time").fill_null(end - 1).alias("time"),
        "symbol",
        facing=DIRECTION,
        held=-pl.col("held").fill_null(0),
        cash=pl.col("pnl").fill_null(0) - pl.col("cash").fill_null(0),
    )
    changes = pl.concat([moves.drop("fee"), settled]).sort("time", maintain_order=True)
    gross = (pl.col("held") * pl.col("facing")).fill_null(0)
    return changes.select("time", "symbol", "held", "cash", gross=gross), whole.drop("held", "cash", "fee")


def exposure_of(rebuilt: Rebuilt, candles: Mapping[str, CandleColumns]) -> pl.DataFrame | None:
    """None unless candles followed every trade."""
    if not candles or not rebuilt.trades["valued"].all():
        return None
    clock = exposure_clock(rebuilt.start, rebuilt.times)
    trades, markets = rebuilt.trades.partition_by("symbol", as_dict=True), []
    lasts = pl.max_horizontal(pl.col("exit_time").fill_null(clock[-1]), pl.col("entry_time") + 1)
    for (symbol,), own in rebuilt.changes.group_by("symbol", maintain_order=True):
        prices, times, ends = (
            closes_at(candles[str(symbol)], clock),
            own["time"].to_numpy(),
            np.full(len(own), clock[-1]),
        )
        net, gross = (prices[:-1] * averages(times, ends, own[name].to_numpy(), clock) for name in ("held", "gross"))
        entries, exits, costs = trades[symbol,].select("entry_time", lasts, "paid")
        paid = totals(entries.to_numpy(), exits.to_numpy(), (costs / (exits - entries)).to_numpy(), clock)
        markets.append(market_rows(str(symbol), clock, moves_of(prices), net, gross, paid))
    return exposure_table(markets)
