"""The report of a run."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from importlib.metadata import version

import polars as pl

from edgeproof.market.clock import times_of, to_datetime
from edgeproof.reports import blocks as b
from edgeproof.reports.charts import PriceChart
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.reports.views.run_breakdown import excursions, group_table, group_tables, monthly_returns
from edgeproof.reports.views.run_charts import equity_charts, own_charts
from edgeproof.reports.views.run_prices import price_chart, symbol_names
from edgeproof.reports.wording import banners, counted, label, plain, shown
from edgeproof.results.excursions import BEST, WORST
from edgeproof.results.performance import FEWEST_DAYS_FOR_RATIOS, can_reprice
from edgeproof.results.run import IMPORTED, Run

_HINT = (
    "Drag across a chart to zoom, and double-click to go back. Long series are thinned, keeping their highs and lows."
)
_FOOTER = "A backtest replays the past, and is no forecast. All times are UTC."
_OUTCOME = ("symbol", "side", "pnl", "return_pct", "reason")
_MAIN_NUMBERS = ("entry_price", "exit_price", "pnl", "return_pct", "costs_usd", BEST, WORST)
# The excursions say what best_pct and worst_pct do, and allow for the candle of the exit too.
_UNLISTED = ("features", "turnover_usd", "signal_time", "best_pct", "worst_pct")
_NO_CASH = "the starting cash is unknown"
# Columns of the trades, each with the value that goes without saying.
_SHOWN_IF_THEY_VARY = {"tag": None, "entries": 1, "leverage": None, "funding_usd": 0}
_OUTCOME_NAMES = {"added": "Added to a position", "no_slot": "No free slot"}
# These are in a run's funnel, but are not what became of a step at which the strategy was asked.
_OTHER_COUNTS = {
    "scaled_in": ("Ladder fills", "scale_in_pct orders that filled"),
    "cut": ("Orders cut", "made smaller to fit the free cash"),
    "ignored": ("Signals ignored", "the symbol had a position or an order"),
    "ignored_opposite": ("Opposite signals ignored", "those of them for the other side"),
    "manage_warming_up": ("Manage warming up", "calls that lacked candles"),
    "manage_failed": ("Manage failed", "calls that raised an error"),
}


def run_report(run: Run, *, brief: bool = False) -> b.Report:
    """If `brief`, without the charts, the long tables and the recipe. Figures always come from the whole run."""
    groups = [b.section(label(key), values) for key, values in run.figures.items() if isinstance(values, Mapping)]
    blocks: list[b.Block | None] = [b.warnings(run.warnings), b.verdict(run.figures.get("verdict"))]
    if brief:
        counts = b.Row([funnel(run, "Funnel"), group_table(run, "reason")])
        blocks += [b.Figures(run_figures(run), headline(run)), *groups, counts, other_counts(run)]
    else:
        charts, prices = [*equity_charts(run), *own_charts(run)], price_chart(run)
        blocks += [
            b.Section("", [b.Figures(headline=headline(run))]),
            b.Section("", [*charts, b.Note(_HINT, "hint")]) if charts else None,
            b.Section("Figures", [b.Figures(run_figures(run))], anchor="figures"),
            *groups,
            monthly_returns(run),
            b.Row([*group_tables(run), excursions(run), funnel(run, "Funnel"), other_counts(run)]),
            b.Section("", [prices], anchor="prices") if prices else None,
            _trades(run, prices) if run.trades_known else None,
            *(b.frame_table(key, each.rows, each.note) for key, each in run.tables.items()),
            b.Section("Recipe", [b.Note("What it takes to repeat this run.", "aside"), _recipe(run)], anchor="recipe"),
        ]
    return b.Report(
        b.Heading(plain(run.strategy), _context(run)), blocks, banners(run.simulated, run.complete), _FOOTER
    )


def run_figures(run: Run) -> list[b.Figure]:
    own = {key: value for key, value in run.figures.items() if not isinstance(value, Mapping)}
    funding = own.pop("funding_paid_usd", None)
    return [
        *(_trade_figures(run) if run.trades_known else ()),
        *_funding(funding, run.currency),
        *_time_figures(run),
        *b.figures_of(own, run.currency),
    ]


def _funding(paid: float | None, currency: str | None) -> tuple[b.Figure, ...]:
    if paid is None:
        return ()
    key = "funding_paid_usd" if paid >= 0 else "funding_received_usd"
    return (b.figure(key, abs(paid), "in the return, but not in costs paid", currency=currency),)


def funnel(run: Run, title: str) -> b.Bars | None:
    counts = [(_OUTCOME_NAMES.get(key) or label(key), n) for key, n in run.funnel.items() if key not in _OTHER_COUNTS]
    return b.Bars(title, counts) if counts else None


def other_counts(run: Run) -> b.Section | None:
    figures = [
        b.Figure(name, f"{run.funnel[key]:,}", note) for key, (name, note) in _OTHER_COUNTS.items() if key in run.funnel
    ]
    return b.Section("Other counts", [b.Figures(figures)]) if figures else None


def _context(run: Run) -> tuple[str, ...]:
    parts = (
        "Imported result" if run.kind == IMPORTED else f"{label(run.kind)} backtest",
        plain(run.market),
        f"{shown('time', run.start)} to {shown('time', run.end)} UTC",
        shown("length_minutes", (run.end - run.start) / timedelta(minutes=1)),
    )
    return tuple(filter(None, parts))


def headline(run: Run) -> tuple[b.Figure, ...]:
    growth = " to ".join(shown("cash", each, run.currency) for each in (run.cash, run.final_equity)) + ", after costs"
    still_open = len(run.trades) - run.statistics.closed_trades
    return (
        b.figure("return_pct", run.return_pct, _NO_CASH if math.isnan(run.cash) else growth),
        *_benchmark(run),
        b.figure("max_drawdown_pct", run.max_drawdown_pct, _drawdown_dates(run)),
        b.figure(
            "trades", len(run.trades) if run.trades_known else None, f"{still_open:,} still open" if still_open else ""
        ),
    )


def _benchmark(run: Run) -> tuple[b.Figure, ...]:
    if run.benchmark is None or (theirs := run.benchmark_return_pct) is None:
        return ()
    lead = run.return_pct - theirs
    gap = f"{shown('points', abs(lead))} points {'ahead' if lead > 0 else 'behind'}"
    note = f"the strategy is {gap if round(lead, 2) else 'level with it'}"
    return (b.Figure(plain(run.benchmark.name), shown("return_pct", theirs), note),)


def _drawdown_dates(run: Run) -> str:
    pct, peak, trough = run.drawdown
    if not pct > 0:
        return ""
    times = times_of(run.equity["time"])
    top = run.start if peak is None else to_datetime(times[peak])
    return f"{top:%d %b %Y} to {to_datetime(times[trough]):%d %b %Y}"


def _trade_figures(run: Run) -> tuple[b.Figure, ...]:
    stats = run.statistics

    def of_closed(key: str, value: float | None, note: str) -> b.Figure:
        return b.figure(key, value, note if stats.closed_trades else "no closed trades", currency=run.currency)

    factor_note = "no losing trades" if stats.profit_factor is None else "gains over losses"
    return (
        of_closed("win_rate_pct", stats.win_rate_pct, f"of {counted(stats.closed_trades, 'closed trade')}"),
        of_closed("expectancy_usd", stats.expectancy_usd, "per closed trade"),
        of_closed("profit_factor", stats.profit_factor, factor_note),
        _costs(run),
        _breakeven(run),
    )


def _costs(run: Run) -> b.Figure:
    if (costs := run.statistics.costs_usd) is None:
        return b.figure("costs_paid_usd", None, "the file does not state them")
    note = "" if math.isnan(run.cash) else f"{shown('pct', 100 * costs / run.cash)} of starting cash"
    return b.figure("costs_paid_usd", costs, note, currency=run.currency)


def _breakeven(run: Run) -> b.Figure:
    key, cost = "breakeven_cost_bps", run.statistics.breakeven_cost_bps
    if run.trades.is_empty():
        return b.figure(key, None, "no trades")
    if not can_reprice(run.trades, run.cash):
        return b.figure(key, None, "needs the costs and the starting cash")
    if cost is None:
        return b.Figure(label(key), "none", "loses even for free")
    paid = 10_000 * float(run.trades["costs_usd"].sum()) / float(run.trades["turnover_usd"].sum())
    return b.figure(key, cost, f"per side; it paid {shown('bps', paid)}")


def _time_figures(run: Run) -> tuple[b.Figure, ...]:
    def ratio(key: str, value: float | None, undefined: str) -> b.Figure:
        if math.isnan(run.cash):
            return b.figure(key, None, _NO_CASH)
        if value is None and run.end - run.start < timedelta(days=FEWEST_DAYS_FOR_RATIOS):
            return b.figure(key, None, f"withheld: under {FEWEST_DAYS_FOR_RATIOS} days")
        return b.figure(key, value, undefined if value is None else "yearly, from daily returns")

    shares = (
        ("time_in_position_pct", run.time_in_position_pct, "of the period"),
        ("coverage_pct", run.coverage_pct, "of expected steps had data"),
    )
    return (
        ratio("sharpe", run.statistics.sharpe, "daily returns do not vary"),
        ratio("sortino", run.statistics.sortino, "no losing days"),
        *(b.figure(key, value, note) for key, value, note in shares if not math.isnan(value)),
    )


def _trades(run: Run, prices: PriceChart | None) -> b.ReportTable:
    if run.kind == IMPORTED:
        table = trades_table(run.trades, currency=run.currency, valued="at the last close, where candles cover it")
    else:
        table = trades_table(run.trades)
    drawn = {trade["row"] for trade in prices.data["trades"]} if prices else set()
    links = [row if row in drawn else None for row in range(table.omitted, len(run.trades))]
    return replace(table, anchor="trades", links=links if drawn else ())


def trades_table(
    trades: pl.DataFrame,
    most_rows: int = b.MOST_ROWS,
    *,
    currency: str | None = "USD",
    valued: str = "at what closing it would fetch after costs",
) -> b.ReportTable:
    if names := symbol_names(trades):
        trades = trades.with_columns(pl.col("symbol").replace(names), address="symbol").drop("ticker")
    # Words, such as a note, tell trades apart, so they stay in view. Further numbers are detail.
    details = [
        name
        for name, dtype in trades.schema.items()
        if name not in _MAIN_NUMBERS and (dtype.is_numeric() or dtype == pl.Boolean or name == "address")
    ]
    note = f"Figures come from all trades. An open one is valued {valued}."
    same = [name for name in _SHOWN_IF_THEY_VARY if name in trades.columns and trades[name].n_unique() == 1]
    said = [
        f"{label(name).lower()} {shown(name, value, currency)}"
        for name in same
        if (value := trades[name][0]) not in (None, _SHOWN_IF_THEY_VARY[name])
    ]
    if said:
        note += f" The same in every trade: {', '.join(said)}."
    # The outcome comes first, since a phone shows only the first few columns.
    readable = trades.select(*_OUTCOME, pl.exclude(*_OUTCOME, *same, *_UNLISTED))
    note = note if len(trades) else ""
    return b.frame_table(
        "trades",
        readable,
        note,
        most_rows=most_rows,
        rest_in="trades.parquet",
        keep="last",
        details=details,
        currency=currency,
    )


def _recipe(run: Run) -> b.Facts:
    """Names and values as the user would type them, unrounded, since they are there to repeat the run."""
    recipe = run.recipe
    groups: dict[str, Mapping[str, object]] = {
        "Parameters": recipe.params,
        "Settings": recipe.settings,
        "Code": {"edgeproof": version("edgeproof"), "strategy hash": recipe.code_hash},
        "Data hashes": recipe.data_hashes,
    }

    def exact(values: Mapping[str, object]) -> dict[str, str]:
        return {plain(key): "not set" if each is None else plain(str(json_safe(each))) for key, each in values.items()}

    return b.Facts({title: exact(values) for title, values in groups.items() if values})
