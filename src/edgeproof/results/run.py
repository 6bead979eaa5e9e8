"""The one record that every kind of strategy yields."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from types import NoneType
from typing import Any

import polars as pl

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import times_of, to_datetime
from edgeproof.notices import Notice, abridged
from edgeproof.results import performance
from edgeproof.results.fills import no_fills
from edgeproof.results.showing import Showable

FEW_TRADES = 30
IMPORTED = "imported"  # the kind of another tool's result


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

    @property
    def symbols(self) -> tuple[str, ...]:
        """The names of its data: for a signal strategy, its symbols."""
        return tuple(sorted(name for name in self.data_hashes if not name.endswith(" funding")))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Showable):
    """A backtest's result. Equity values open positions at what closing them would fetch after costs.

    What another tool's result does not state is null in `trades`, and NaN in `cash`, `equity` and the percentages.
    """

    strategy: str
    kind: str
    cash: float  # at the start
    start: datetime
    equity: pl.DataFrame  # a frame of `time` and `equity` at every step, stamped when it was known
    trades: pl.DataFrame  # a frame with a row for each trade, open ones too
    decisions: pl.DataFrame  # a frame of `time`, `symbol`, `action`, `reason`, `detail` and `code`
    funnel: Mapping[str, int]  # counts that explain why it did or did not trade
    time_in_position_pct: float
    coverage_pct: float  # the share of expected steps that had data
    warnings: tuple[Notice, ...]  # what to know before trusting it. Each is a string with a `.code`
    simulated: bool
    complete: bool  # False if it was cancelled, or is still going
    recipe: Recipe  # what it takes to repeat it

    currency: str | None = "USD"  # that of every amount, even one named `_usd`. None if it is unknown
    trades_known: bool = True  # False for a bare equity curve

    # What a kind adds. Reports show these without knowing the kind.
    figures: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, RunTable] = field(default_factory=dict)
    plots: Mapping[str, Plot] = field(default_factory=dict)
    benchmark: Benchmark | None = None
    prices: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # each symbol's closes, as `time` and `price`
    candles: Mapping[str, CandleColumns] = field(default_factory=dict)  # the report draws its trades on these
    fills: pl.DataFrame = field(default_factory=no_fills)  # every fill: `trade`, `time`, `price`, `quantity`
    universe: str = ""  # what it chose from, where its symbols do not say that
    attachments: Callable[[], Iterable[tuple[str, str]]] = tuple  # gives more files to save, as path and text
    measure_exposure: Callable[[], pl.DataFrame | None] = NoneType

    @property
    def end(self) -> datetime:
        return to_datetime(times_of(self.equity["time"])[-1]) if len(self.equity) else self.start

    @property
    def market(self) -> str:
        """What it ran on, in a few words."""
        symbols = {*self.prices, *self.candles, *self.trades["symbol"].drop_nulls().unique()}
        return self.universe or market_name(symbols)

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
    def exposure(self) -> pl.DataFrame | None:
        """A frame of what it held in each market over time, and what that cost. None if that is not known."""
        return self.measure_exposure()

    @cached_property
    def drawdown(self) -> performance.Drawdown:
        """The largest fall from a peak: its size, and where it began and ended."""
        return performance.worst_drawdown(self.equity["equity"].to_numpy(), self.cash)

    @property
    def max_drawdown_pct(self) -> float:
        return self.drawdown.pct

    @cached_property
    def statistics(self) -> performance.Statistics:
        """The other figures of its report, such as `sharpe`, `win_rate_pct` and `profit_factor`."""
        return performance.statistics(self.trades, self.equity, self.cash, self.start)

    def __repr__(self) -> str:
        result = f"{self.return_pct:+.2f}%, drawdown {self.max_drawdown_pct:.2f}%"
        return (
            f"<Run {self.strategy}: {'cash unknown' if math.isnan(self.cash) else result}, "
            f"{f'{len(self.trades):,} trades' if self.trades_known else 'trades unknown'}"
            f"{', simulated data' if self.simulated else ''}>"
        )


def market_name(symbols: Iterable[str]) -> str:
    return abridged(sorted(symbols), 4)
