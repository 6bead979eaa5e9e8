"""Figures that follow from any run's trades and equity."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from edgeproof.market.clock import DAY, Floats, Times, floor_time, parse_time, times_of

FEWEST_DAYS_FOR_RATIOS = 30
_BLOCK = 2048


class Drawdown(NamedTuple):
    pct: float
    peak: int | None  # a row of the equity, or None for the starting cash
    trough: int


@dataclass(frozen=True)
class Statistics:
    """Win rate, expectancy and profit factor count closed trades. None means undefined or withheld."""

    closed_trades: int
    win_rate_pct: float | None
    expectancy_usd: float | None
    profit_factor: float | None
    sharpe: float | None
    sortino: float | None
    costs_usd: float | None
    breakeven_cost_bps: float | None


def worst_drawdown(equity: Floats, cash: float) -> Drawdown:
    if math.isnan(cash):
        return Drawdown(math.nan, None, 0)
    if not len(equity):
        return Drawdown(0.0, None, 0)
    # Most blocks are ruled out by their extremes alone, which is far quicker than a running maximum.
    firsts = np.arange(0, len(equity), _BLOCK)
    highs, lows = np.maximum.reduceat(equity, firsts), np.minimum.reduceat(equity, firsts)
    tops = np.maximum.accumulate(np.append(cash, highs))
    lowest, trough, top = 1.0, 0, max(cash, equity[0])
    for block in np.flatnonzero((lows / tops[1:] <= (lows / tops[:-1]).min()) & (lows < tops[1:])):
        values = equity[firsts[block] : firsts[block] + _BLOCK]
        peaks = np.maximum(np.maximum.accumulate(values), tops[block])
        shares = values / peaks
        if shares[row := int(shares.argmin())] < lowest:
            lowest, trough, top = float(shares[row]), int(firsts[block]) + row, peaks[row]
    at_top = equity[: trough + 1] == top
    return Drawdown(100 * (1 - lowest), int(at_top.argmax()) if at_top.any() else None, trough)


def statistics(trades: pl.DataFrame, equity: pl.DataFrame, cash: float, start: datetime) -> Statistics:
    times, values = times_of(equity["time"]), equity["equity"].to_numpy()
    pnl = trades["pnl"].to_numpy()[trades["exit_time"].is_not_null().to_numpy()]
    lost = -float(pnl[pnl < 0].sum())
    sharpe, sortino = ratios(times, values, cash, parse_time(start, "start"))
    return Statistics(
        closed_trades=len(pnl),
        win_rate_pct=100 * float((pnl > 0).mean()) if len(pnl) else None,
        expectancy_usd=float(pnl.mean()) if len(pnl) else None,
        profit_factor=float(pnl[pnl > 0].sum()) / lost if lost else None,
        sharpe=sharpe,
        sortino=sortino,
        costs_usd=None if trades["costs_usd"].has_nulls() else float(trades["costs_usd"].sum()),
        breakeven_cost_bps=_breakeven_cost_bps(trades, times, values, cash) if can_reprice(trades, cash) else None,
    )


def can_reprice(trades: pl.DataFrame, cash: float) -> bool:
    """Whether enough is known to say what other costs would have done."""
    return not (math.isnan(cash) or trades["costs_usd"].has_nulls() or trades["turnover_usd"].has_nulls())


def share_invested_pct(entries: Times, exits: Times, span: int) -> float:
    """The share of `span` in which any position was open. `entries` are in order."""
    if not len(entries) or span <= 0:
        return 0.0
    covered_until = np.maximum.accumulate(exits)
    starts = np.maximum(entries, np.append(entries[0], covered_until[:-1]))
    return 100 * float((covered_until - starts).sum()) / span


def last_known(moments: Times, times: Times, values: Floats, cash: float) -> Floats:
    rows = np.searchsorted(times, moments, side="right") - 1
    return np.where(rows < 0, cash, values[rows])


def ratios(times: Times, values: Floats, cash: float, start: int) -> tuple[float | None, float | None]:
    """Sharpe and Sortino from the returns of UTC days, on a 365-day year, with no risk-free rate."""
    if not len(times) or math.isnan(cash) or times[-1] - start < FEWEST_DAYS_FOR_RATIOS * DAY:
        return None, None
    midnights = np.arange(floor_time(start, DAY) + DAY, times[-1] + DAY, DAY)
    closes = np.append(cash, last_known(midnights, times, values, cash))
    returns = np.divide(np.diff(closes), closes[:-1], out=np.zeros(len(midnights)), where=closes[:-1] > 0)
    yearly = float(returns.mean()) * math.sqrt(365)
    spread = float(returns.std(ddof=1))
    downside = math.sqrt(float(np.square(np.minimum(returns, 0)).mean()))
    # Rounding noise on a flat curve is not risk to divide by.
    return yearly / spread if spread > 1e-12 else None, yearly / downside if downside > 1e-12 else None


def _breakeven_cost_bps(trades: pl.DataFrame, times: Times, values: Floats, cash: float) -> float | None:
    """The cost on each side, fee and slippage together, at which the same trades compound to nothing.

    None when they lose even for free.
    """
    if trades.is_empty() or values[-1] <= 0:
        return None
    equity_then = equity_after(trades, times, values)
    growth, turnover = 1 + trades["costs_usd"].to_numpy() / equity_then, trades["turnover_usd"].to_numpy() / equity_then
    result = math.log(values[-1] / cash)
    if result + np.log(growth).sum() <= 0:
        return None
    affordable, ruinous = 0.0, float((growth / turnover).min())
    while ruinous - affordable > 1e-8:
        cost = (affordable + ruinous) / 2
        if result + np.log(growth - cost * turnover).sum() > 0:
            affordable = cost
        else:
            ruinous = cost
    return 10_000 * affordable


def equity_after(trades: pl.DataFrame, times: Times, values: Floats) -> Floats:
    """Equity once each trade was booked. A change in its costs scales all that follows by its share of this."""
    exits = times_of(trades["exit_time"].to_physical().fill_null(int(times[-1])))
    # A fill on a candle carries its opening time, and is booked at the next step.
    rows = np.searchsorted(times, exits, side="right")
    return np.maximum(values[np.minimum(rows, len(times) - 1)], 1e-300)
