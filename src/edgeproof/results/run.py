"""The one record that every kind of strategy yields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from edgeproof.execution.account import SIDE_NAMES, Account, Fill, Trade
from edgeproof.market.clock import Floats, time_column, times_of, to_datetime
from edgeproof.results import performance

FEW_TRADES = 30


@dataclass(frozen=True)
class RunTable:
    """Rows that a kind adds to its report. A column's name ends in its unit."""

    rows: pl.DataFrame
    note: str = ""


@dataclass(frozen=True)
class Plot:
    """Series over time that a kind adds to its report: `time`, then a column for each. Its key ends in the unit."""

    rows: pl.DataFrame
    note: str = ""
    stacked: bool = False


@dataclass(frozen=True)
class Benchmark:
    """What the same cash would have done without the strategy."""

    name: str
    equity: pl.DataFrame  # time, equity; may be thinned, but ends where the run ends


@dataclass(frozen=True)
class Recipe:
    """What it takes to repeat a run."""

    params: Mapping[str, Any]
    settings: Mapping[str, Any]
    code_hash: str | None
    data_hashes: Mapping[str, str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run:
    """A backtest's result. Equity values open positions at what closing them would fetch after costs."""

    strategy: str
    kind: str
    cash: float
    start: datetime
    equity: pl.DataFrame  # time, equity: every step, stamped when it was known
    trades: pl.DataFrame
    decisions: pl.DataFrame  # time, symbol, action, reason, detail
    funnel: Mapping[str, int]
    time_in_position_pct: float
    coverage_pct: float
    warnings: tuple[str, ...]
    simulated: bool
    complete: bool
    recipe: Recipe

    # What a kind adds. Reports show these without knowing the kind.
    figures: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, RunTable] = field(default_factory=dict)
    plots: Mapping[str, Plot] = field(default_factory=dict)
    benchmark: Benchmark | None = None
    prices: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # time, price: to mark trades on
    attachments: Callable[[], Iterable[tuple[str, str]]] = tuple  # more files to save: a relative path, and text

    @property
    def end(self) -> datetime:
        return to_datetime(times_of(self.equity["time"])[-1]) if len(self.equity) else self.start

    @property
    def final_equity(self) -> float:
        return float(self.equity["equity"][-1]) if len(self.equity) else self.cash

    @property
    def return_pct(self) -> float:
        return 100 * (self.final_equity / self.cash - 1)

    @property
    def benchmark_return_pct(self) -> float | None:
        return 100 * (float(self.benchmark.equity["equity"][-1]) / self.cash - 1) if self.benchmark else None

    @cached_property
    def drawdown(self) -> performance.Drawdown:
        return performance.worst_drawdown(self.equity["equity"].to_numpy(), self.cash)

    @property
    def max_drawdown_pct(self) -> float:
        return self.drawdown.pct

    @cached_property
    def statistics(self) -> performance.Statistics:
        return performance.statistics(self.trades, self.equity, self.cash, self.start)

    def __repr__(self) -> str:
        return (
            f"<Run {self.strategy}: {self.return_pct:+.2f}%, drawdown {self.max_drawdown_pct:.2f}%, "
            f"{len(self.trades):,} trades{', simulated data' if self.simulated else ''}>"
        )


def trades_frame(trades: Sequence[Trade], closing: Mapping[str, Fill]) -> pl.DataFrame:
    """The columns that every kind's trades have. `closing` is what closing each open one would fetch."""

    def numbers(values: list[float]) -> Floats:
        return np.array(values, dtype=np.float64)

    stake = numbers([trade.stake for trade in trades])
    pnl = numbers([trade.pnl() for trade in trades])
    costs = numbers([trade.costs for trade in trades])
    exit_value = numbers([trade.exit_value for trade in trades])
    quantity = numbers([trade.quantity for trade in trades])
    entry_price = numbers([trade.entry_price for trade in trades])
    exit_price = exit_value / quantity
    for row, trade in enumerate(trades):
        if trade.exit_time is None:
            fill = closing[trade.symbol]
            pnl[row] = trade.pnl(fill.cash)
            costs[row] += fill.costs
            exit_value[row] += fill.price * fill.quantity
            exit_price[row] = np.nan
    return pl.DataFrame(
        [
            pl.Series("symbol", [trade.symbol for trade in trades], pl.String),
            pl.Series("side", [SIDE_NAMES[trade.side] for trade in trades], pl.String),
            time_column("entry_time", [trade.entry_time for trade in trades]),
            pl.Series("entry_price", entry_price),
            time_column("exit_time", [trade.exit_time for trade in trades]),
            pl.Series("exit_price", exit_price, nan_to_null=True),
            pl.Series("pnl", pnl),
            pl.Series("return_pct", 100 * pnl / stake),
            pl.Series("reason", [trade.reason for trade in trades], pl.String),
            pl.Series("quantity", quantity),
            pl.Series("stake_usd", stake),
            pl.Series("costs_usd", costs),
            pl.Series("turnover_usd", entry_price * quantity + exit_value),
        ]
    )


def stale_fills_warning(count: int, haircut: str) -> str:
    return (
        f"Stale fills: {count:,}. These tokens had vanished from the data, and were sold at their last price, "
        f"less {haircut}. Such tokens have often collapsed, so try a higher stale_haircut_pct."
    )


def common_warnings(account: Account, trades: pl.DataFrame, coverage_pct: float) -> list[str]:
    warnings = []
    if account.wiped_out:
        warnings.append("The account was wiped out, which ended the run. Its loss is cut off at zero equity.")
    if coverage_pct < 99:
        warnings.append(f"Only {coverage_pct:.1f}% of the expected steps have data. Nothing happens in the gaps.")
    closed = len(account.trades) - len(account.positions)
    if not account.trades:
        warnings.append("There were no trades. The funnel shows why.")
    elif closed < FEW_TRADES:
        warnings.append(f"Closed trades: {closed}. With under {FEW_TRADES}, luck can explain almost any result.")
    if closed and account.positions:
        pnl, is_open = trades["pnl"].to_numpy(), trades["exit_time"].is_null().to_numpy()
        if (loss := -pnl[is_open].sum()) > max(abs(pnl[~is_open].sum()) / 2, 0.02 * trades["stake_usd"][-1]):
            warnings.append(
                f"Open trades are losing ${loss:,.2f}. The return counts that, but win rate, expectancy and "
                "profit factor count closed trades only, so they flatter this run."
            )
    return warnings
