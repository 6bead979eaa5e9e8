"""The one record that every kind of strategy yields."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl

from edgeproof.market.clock import times_of, to_datetime
from edgeproof.notices import Notice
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
    trades: pl.DataFrame  # its columns are declared in `schema`
    decisions: pl.DataFrame  # time, symbol, action, reason, detail, code
    funnel: Mapping[str, int]
    time_in_position_pct: float
    coverage_pct: float
    warnings: tuple[Notice, ...]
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
