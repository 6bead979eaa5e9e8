"""What a report says about a run, worded once for the terminal, Markdown and HTML."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version

import polars as pl

from edgeproof.market.clock import times_of, to_datetime
from edgeproof.reports.blocks import Bar, Figure, Grid, Section, bars, figure, grid, section
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.reports.wording import counted, label, plain, shown
from edgeproof.results.performance import FEWEST_DAYS_FOR_RATIOS
from edgeproof.results.run import Run

SIMULATED = "Simulated data. These prices are made up, so the figures say nothing about a real market."
UNFINISHED = "Unfinished run. The figures cover only the part that was replayed."

_OUTCOME = ("symbol", "side", "pnl", "return_pct", "reason")
_MAIN_NUMBERS = ("entry_price", "exit_price", "pnl", "return_pct", "costs_usd")
_MOST_SYMBOLS_NAMED = 4


@dataclass(frozen=True)
class RunView:
    title: str
    context: tuple[str, ...]  # kind, symbols, period
    banners: tuple[str, ...]
    warnings: tuple[str, ...]
    verdict: str
    headline: tuple[Figure, ...]
    figures: tuple[Figure, ...]
    sections: tuple[Section, ...]
    funnel: tuple[Bar, ...]
    exits: Grid
    tables: tuple[Grid, ...]
    recipe: tuple[Section, ...]


def run_view(run: Run, *, most_rows: int) -> RunView:
    """`most_rows` cuts the long tables. Figures always come from the whole run."""
    groups = {key: value for key, value in run.figures.items() if isinstance(value, Mapping)}
    own = section("", {key: value for key, value in run.figures.items() if key not in groups})
    tables = [grid(key, table.rows, table.note, most_rows=most_rows) for key, table in run.tables.items()]
    return RunView(
        title=plain(run.strategy),
        context=_context(run),
        banners=(SIMULATED,) * run.simulated + (UNFINISHED,) * (not run.complete),
        warnings=tuple(map(plain, run.warnings)),
        verdict=own.verdict,
        headline=_headline(run),
        figures=(*_trade_figures(run), *_time_figures(run), *own.figures),
        sections=tuple(section(key, values) for key, values in groups.items()),
        funnel=bars(run.funnel),
        exits=_exits(run.trades),
        tables=(_trades(run.trades, most_rows), *tables),
        recipe=_recipe(run),
    )


def _context(run: Run) -> tuple[str, ...]:
    symbols = sorted({*run.prices, *run.trades["symbol"].unique()})
    few = len(symbols) <= _MOST_SYMBOLS_NAMED
    parts = (
        f"{label(run.kind)} backtest",
        ", ".join(map(plain, symbols)) if few else counted(len(symbols), "symbol"),
        f"{shown('time', run.start)} to {shown('time', run.end)} UTC",
        shown("length_minutes", (run.end - run.start) / timedelta(minutes=1)),
    )
    return tuple(filter(None, parts))


def _headline(run: Run) -> tuple[Figure, ...]:
    growth = f"{shown('cash', run.cash)} to {shown('equity', run.final_equity)}, after costs"
    still_open = len(run.trades) - run.statistics.closed_trades
    return (
        figure("return_pct", run.return_pct, growth),
        *_benchmark(run),
        figure("max_drawdown_pct", run.max_drawdown_pct, _drawdown_dates(run)),
        figure("trades", len(run.trades), f"{still_open:,} still open" if still_open else ""),
    )


def _benchmark(run: Run) -> tuple[Figure, ...]:
    if run.benchmark is None or (theirs := run.benchmark_return_pct) is None:
        return ()
    lead = run.return_pct - theirs
    gap = f"{shown('points', abs(lead))} points {'ahead' if lead > 0 else 'behind'}"
    note = f"the strategy is {gap if round(lead, 2) else 'level with it'}"
    return (Figure(plain(run.benchmark.name), shown("return_pct", theirs), note),)


def _drawdown_dates(run: Run) -> str:
    pct, peak, trough = run.drawdown
    if not pct:
        return ""
    times = times_of(run.equity["time"])
    top = run.start if peak is None else to_datetime(times[peak])
    return f"{top:%d %b %Y} to {to_datetime(times[trough]):%d %b %Y}"


def _trade_figures(run: Run) -> tuple[Figure, ...]:
    stats = run.statistics

    def of_closed(key: str, value: float | None, note: str) -> Figure:
        return figure(key, value, note if stats.closed_trades else "no closed trades")

    factor_note = "no losing trades" if stats.profit_factor is None else "gains over losses"
    return (
        of_closed("win_rate_pct", stats.win_rate_pct, f"of {counted(stats.closed_trades, 'closed trade')}"),
        of_closed("expectancy_usd", stats.expectancy_usd, "per closed trade"),
        of_closed("profit_factor", stats.profit_factor, factor_note),
        figure(
            "costs_paid_usd",
            stats.costs_usd,
            f"{shown('pct', 100 * stats.costs_usd / run.cash)} of starting cash",
        ),
        _breakeven(run),
    )


def _breakeven(run: Run) -> Figure:
    key, cost = "breakeven_cost_bps", run.statistics.breakeven_cost_bps
    if run.trades.is_empty():
        return figure(key, None, "no trades")
    if cost is None:
        return Figure(label(key), "none", "loses even for free")
    paid = 10_000 * run.statistics.costs_usd / float(run.trades["turnover_usd"].sum())
    return figure(key, cost, f"per side; it paid {shown('bps', paid)}")


def _time_figures(run: Run) -> tuple[Figure, ...]:
    def ratio(key: str, value: float | None, undefined: str) -> Figure:
        if value is None and run.end - run.start < timedelta(days=FEWEST_DAYS_FOR_RATIOS):
            return figure(key, None, f"withheld: under {FEWEST_DAYS_FOR_RATIOS} days")
        return figure(key, value, undefined if value is None else "yearly, from daily returns")

    return (
        ratio("sharpe", run.statistics.sharpe, "daily returns do not vary"),
        ratio("sortino", run.statistics.sortino, "no losing days"),
        figure("time_in_position_pct", run.time_in_position_pct, "of the period"),
        figure("coverage_pct", run.coverage_pct, "of expected steps had data"),
    )


def _exits(trades: pl.DataFrame) -> Grid:
    reasons = (
        trades.group_by("reason")
        .agg(trades=pl.len(), average_pnl=pl.col("pnl").mean(), total_pnl=pl.col("pnl").sum())
        .sort("trades", "reason", descending=[True, False])
    )
    return grid("exits_by_reason", reasons, most_rows=20, rest_in="trades.parquet")


def _trades(trades: pl.DataFrame, most_rows: int) -> Grid:
    # Words (a ticker, a note) tell trades apart, so they stay in view. Further numbers are detail.
    details = [
        name
        for name, dtype in trades.schema.items()
        if name not in _MAIN_NUMBERS and (dtype.is_numeric() or dtype == pl.Boolean)
    ]
    note = "Figures come from all trades. An open one is valued at what closing it would fetch after costs."
    # The outcome comes first, since a phone shows only the first few columns.
    readable = trades.select(*_OUTCOME, pl.exclude(*_OUTCOME, "features", "turnover_usd", "signal_time"))
    return grid(
        "trades",
        readable,
        note if len(trades) else "",
        most_rows=most_rows,
        rest_in="trades.parquet",
        keep="last",
        details=details,
    )


def _recipe(run: Run) -> tuple[Section, ...]:
    """Names and values as the user would type them, unrounded, since they are there to repeat the run."""
    recipe = run.recipe
    groups: dict[str, Mapping[str, object]] = {
        "Parameters": recipe.params,
        "Settings": recipe.settings,
        "Code": {"edgeproof": version("edgeproof"), "strategy hash": recipe.code_hash},
        "Data hashes": recipe.data_hashes,
    }

    def exact(key: str, value: object) -> Figure:
        return Figure(plain(key), "not set" if value is None else plain(str(json_safe(value))))

    return tuple(
        Section(title, tuple(exact(*item) for item in values.items())) for title, values in groups.items() if values
    )
