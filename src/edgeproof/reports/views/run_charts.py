"""The charts of a run: equity, drawdown, and those of its kind."""

import math
from itertools import cycle

import polars as pl

from edgeproof.market.clock import TIME_TYPE
from edgeproof.reports.charts import Chart, Colour, Series, Unit, band, line, time_chart
from edgeproof.reports.wording import label
from edgeproof.results.run import Run

_PALETTE: tuple[Colour, ...] = ("muted", "accent", "teal", "amber", "violet", "rose", "gain", "ink")


def equity_charts(run: Run) -> list[Chart]:
    if run.equity.is_empty() or math.isnan(run.cash):
        return []
    opening = pl.DataFrame([pl.Series("time", [run.start], TIME_TYPE), pl.Series("equity", [float(run.cash)])])
    times, equity = pl.concat([opening, run.equity.select("time", "equity")])
    lines = [line("Strategy", times, equity, "accent")]
    if benchmark := run.benchmark:
        lines.insert(0, line(benchmark.name, benchmark.equity["time"], benchmark.equity["equity"], "muted"))
    drawdown = line("Drawdown", times, 100 * (equity / equity.cum_max() - 1), "loss", filled=True)
    return [_money_chart(run, "Equity", lines), time_chart("Drawdown", "pct", [drawdown], short=True)]


def _money_chart(run: Run, title: str, series: list[Series], note: str = "", *, short: bool = False) -> Chart:
    if run.currency == "USD":
        return time_chart(title, "usd", series, note, short=short)
    return time_chart(f"{title} in {run.currency}" if run.currency else title, "price", series, note, short=short)


def own_charts(run: Run) -> list[Chart]:
    charts = []
    for key, plot in run.plots.items():
        times, *columns = plot.rows
        draw = band if plot.stacked else line
        series = [draw(column.name, times, column, colour) for column, colour in zip(columns, cycle(_PALETTE))]
        unit: Unit = "usd" if key.endswith("_usd") else "pct" if key.endswith("_pct") else "count"
        if len(times) and unit == "usd":
            charts.append(_money_chart(run, label(key), series, plot.note, short=not plot.stacked))
        elif len(times):
            charts.append(time_chart(label(key), unit, series, plot.note, short=not plot.stacked))
    return charts
