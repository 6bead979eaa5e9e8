"""The charts of a run: equity, drawdown, and prices with the trades marked."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any

import polars as pl

from edgeproof.market.clock import TIME_TYPE
from edgeproof.reports.charts import Chart, Colour, Series, Shape, Unit, band, line, markers, time_chart
from edgeproof.reports.thinning import extreme_rows
from edgeproof.reports.wording import label, shown
from edgeproof.results.run import Run

MOST_PRICE_CHARTS = 6
MOST_TRADES_MARKED = 500

_PALETTE: tuple[Colour, ...] = ("muted", "accent", "teal", "amber", "violet", "rose", "gain", "ink")


def equity_charts(run: Run) -> list[Chart]:
    if run.equity.is_empty():
        return []
    opening = pl.DataFrame([pl.Series("time", [run.start], TIME_TYPE), pl.Series("equity", [float(run.cash)])])
    times, equity = pl.concat([opening, run.equity.select("time", "equity")])
    lines = [line("Strategy", times, equity, "accent")]
    if benchmark := run.benchmark:
        lines.insert(0, line(benchmark.name, benchmark.equity["time"], benchmark.equity["equity"], "muted"))
    drawdown = line("Drawdown", times, 100 * (equity / equity.cum_max() - 1), "loss", filled=True)
    return [time_chart("Equity", "usd", lines), time_chart("Drawdown", "pct", [drawdown], short=True)]


def own_charts(run: Run) -> list[Chart]:
    charts = []
    for key, plot in run.plots.items():
        times, *columns = plot.rows
        draw = band if plot.stacked else line
        series = [draw(column.name, times, column, colour) for column, colour in zip(columns, cycle(_PALETTE))]
        unit: Unit = "usd" if key.endswith("_usd") else "pct" if key.endswith("_pct") else "count"
        if len(times):
            charts.append(time_chart(label(key), unit, series, plot.note, short=not plot.stacked))
    return charts


def price_charts(run: Run) -> list[Chart]:
    counts = Counter(run.trades["symbol"].to_list())
    priced = [symbol for symbol, prices in run.prices.items() if len(prices)]
    symbols = sorted(priced, key=lambda symbol: (-counts[symbol], symbol))[:MOST_PRICE_CHARTS]
    charts = [_price_chart(run, symbol) for symbol in symbols]
    if len(symbols) < len(priced):
        cut = f"Only the {len(symbols)} most traded of {len(priced):,} symbols are charted."
        charts[-1] = replace(charts[-1], note=f"{charts[-1].note} {cut}".strip())
    return charts


def _price_chart(run: Run, symbol: str) -> Chart:
    trades = run.trades.filter(pl.col("symbol") == symbol)
    marked = trades[extreme_rows(trades["pnl"].to_numpy(), MOST_TRADES_MARKED)] if len(trades) else trades
    closed = marked.filter(pl.col("exit_time").is_not_null())
    series = [
        line("Price", run.prices[symbol]["time"], run.prices[symbol]["price"], "muted"),
        _marks("Long entry", marked.filter(pl.col("side") != "short"), "entry", "accent", "arrow-up"),
        _marks("Short entry", marked.filter(pl.col("side") == "short"), "entry", "ink", "arrow-down"),
        _marks("Winning exit", closed.filter(pl.col("pnl") > 0), "exit", "gain", "circle"),
        _marks("Losing exit", closed.filter(pl.col("pnl") <= 0), "exit", "loss", "x"),
    ]
    cut = f"{len(marked):,} of {len(trades):,} trades are marked: the best and the worst of each stretch."
    return time_chart(symbol, "price", series, cut if len(marked) < len(trades) else "")


def _marks(name: str, trades: pl.DataFrame, end: str, colour: Colour, shape: Shape) -> Series:
    hovers = map(_story, trades.iter_rows(named=True))
    return markers(name, trades[f"{end}_time"], trades[f"{end}_price"], colour, shape, hovers)


def _story(trade: Mapping[str, Any]) -> list[str]:
    result = f"{shown('pnl', trade['pnl'])} ({shown('return_pct', trade['return_pct'])})"
    fills = [
        f"{label(end)} {shown('time', trade[f'{end}_time'])} at {shown('price', trade[f'{end}_price'])}"
        for end in ("entry", "exit")
        if trade[f"{end}_time"]
    ]
    if (entries := trade.get("entries") or 1) > 1:
        fills[0] += f", the average of {entries} entries"
    return [f"{label(trade['side'])}, {trade['reason']}: {result}", *fills]
