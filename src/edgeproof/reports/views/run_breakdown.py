"""Where a run's result came from: its months, its groups of trades, and how far they went on the way."""

import calendar
from dataclasses import replace

import polars as pl

from edgeproof.reports import blocks as b
from edgeproof.reports.charts import HeatMap, Tile
from edgeproof.reports.views.run_prices import symbol_names
from edgeproof.reports.wording import shown
from edgeproof.results.breakdown import GROUPS, run_returns, trade_groups
from edgeproof.results.excursions import BEST, WORST
from edgeproof.results.run import Run

MOST_GROUPS = 12
_TITLES = {"reason": "exit reason"}
_UNNAMED = {"tag": "no tag"}


def monthly_returns(run: Run) -> HeatMap | None:
    """None for a run within one month, where it would only repeat the return."""
    months, years = ({name: rest for name, *rest in run_returns(run, length).iter_rows()} for length in (1, 12))
    if len(months) < 2:
        return None

    def tile(periods: dict[str, list[float]], name: str) -> Tile:
        if name not in periods:
            return Tile("", "muted", 0, False)
        (value, is_whole), scale = periods[name], max(abs(each) for each, _ in periods.values()) or 1
        text = shown("return_pct", value) + ("" if is_whole else "*")
        return Tile(text, "gain" if value > 0 else "loss", round(40 * abs(value) / scale), False)

    note = "The change in equity, after costs."
    if not all(is_whole for _, is_whole in years.values()):
        note += " A star marks a month or year that the run covers only in part."
    rows = [(year, [*(tile(months, f"{year}-{n:02}") for n in range(1, 13)), tile(years, year)]) for year in years]
    return HeatMap("Monthly returns", "", "", [*calendar.month_abbr[1:], "Year"], rows, note, is_calendar=True)


def group_tables(run: Run) -> list[b.ReportTable]:
    """A table of one row would only repeat the run's figures. That of the exits still says how its trades ended."""
    tables = {key: group_table(run, key) for key in GROUPS}
    return [table for key, table in tables.items() if table and (len(table.rows) > 1 or key == "reason")]


def group_table(run: Run, key: str) -> b.ReportTable | None:
    if key not in run.trades.columns or not run.trades[key].count():
        return None
    names = pl.col("name").replace(symbol_names(run.trades) if key == "symbol" else {})
    groups = trade_groups(run.trades, key, MOST_GROUPS).with_columns(names.fill_null(_UNNAMED.get(key, "not stated")))
    is_cut = run.trades[key].n_unique() > MOST_GROUPS
    note = "The rest are those that made or lost least. run.json lists them all." if is_cut else ""
    table = b.frame_table(key, groups.rename({"name": key}), note, currency=run.currency)
    return replace(table, title=f"By {_TITLES.get(key, key)}")


def excursions(run: Run) -> b.ReportTable | None:
    if WORST not in run.trades.columns or (closed := run.trades.drop_nulls(["exit_time", "pnl", WORST])).is_empty():
        return None
    rows: list[list[str | b.Cell]] = [
        [name, b.cell("trades", len(own)), *(b.cell(BEST, value) for value in _typical(own))]
        for name, own in (("Won", closed.filter(pl.col("pnl") > 0)), ("Lost", closed.filter(pl.col("pnl") <= 0)))
        if len(own)
    ]
    note = "How far the price went for and against closed trades. "
    if all(each.interval for each in run.candles.values()):
        note += "Where a candle cannot tell, the worse case is taken."
    else:
        note += "Prices between snapshots are unseen, so the true worst may be deeper."
    headings = ["Outcome", "Trades", "Median best", "Median worst", "Deepest"]
    return b.table("Excursions", headings, rows, note, numbers=4)


def _typical(trades: pl.DataFrame) -> tuple[object, ...]:
    return trades[BEST].median(), trades[WORST].median(), trades[WORST].min()
