"""A run's summary for the terminal. Every string goes in as `Text`, which Rich never reads as markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from edgeproof.reports.blocks import Figure, Grid, Section, grid
from edgeproof.reports.view import SIMULATED, run_view
from edgeproof.reports.wording import label
from edgeproof.results.run import Run

_STYLES = {"": "", "gain": "green", "loss": "red"}


def summary(run: Run) -> RenderableType:
    view = run_view(run, most_rows=0)
    funnel = Section("Funnel", tuple(Figure(bar.label, bar.text) for bar in view.funnel))
    counts = [section_block(funnel)] * bool(view.funnel) + [grid_block(view.exits)] * bool(view.exits.rows)
    parts: list[RenderableType | None] = [
        Group(Text(view.title, "bold"), Text(" | ".join(view.context), "dim")),
        *(Text(banner, "bold black on yellow") for banner in view.banners),
        _warnings(view.warnings) if view.warnings else None,
        Text(view.verdict, "bold") if view.verdict else None,
        figures_block(view.figures, headline=view.headline),
        *map(section_block, view.sections),
        Columns(counts, padding=(1, 6)) if counts else None,
    ]
    return Group(*(Group("", part) for part in parts if part is not None))


def overview(runs: Sequence[Run]) -> RenderableType:
    """Several runs, a line each."""
    rows = {
        "kind": [label(run.kind) for run in runs],
        "return_pct": [run.return_pct for run in runs],
        "max_drawdown_pct": [run.max_drawdown_pct for run in runs],
        "trades": [len(run.trades) for run in runs],
        "costs_usd": [run.statistics.costs_usd for run in runs],
    }
    banner = [Text(SIMULATED, "bold black on yellow"), Text()] * any(run.simulated for run in runs)
    return Group(*banner, grid_block(grid("backtests", pl.DataFrame(rows), most_rows=len(runs))))


def figures_block(figures: Iterable[Figure], *, headline: Iterable[Figure] = ()) -> Table:
    table = Table.grid(padding=(0, 2))
    # On a narrow screen a figure folds onto the next line. Cut short, it would be another figure.
    table.add_column(overflow="fold")
    table.add_column(justify="right", overflow="fold")
    rows = [(item, "bold") for item in headline] + [(item, "") for item in figures]
    if any(item.note for item, _ in rows):
        table.add_column(style="dim", overflow="fold")
    for item, style in rows:
        note = [Text(item.note)] if item.note else []
        table.add_row(Text(item.label, style), Text(item.text, f"{style} {_STYLES[item.tone]}"), *note)
    return table


def section_block(section: Section) -> RenderableType:
    verdict = [Text(section.verdict)] if section.verdict else []
    return Group(Text(section.title, "bold"), *verdict, figures_block(section.figures))


def grid_block(grid: Grid) -> RenderableType:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for column in grid.columns:
        table.add_column(Text(column.label), justify="right" if column.holds == "number" else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(cell.text, _STYLES[cell.tone]) for cell in row))
    return Group(Text(grid.title, "bold"), table, *([Text(grid.cut, "dim")] if grid.cut else []))


def _warnings(warnings: Iterable[str]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="bold yellow", no_wrap=True)
    table.add_column(overflow="fold")
    for warning in warnings:
        table.add_row("Warning:", Text(warning))
    return table
