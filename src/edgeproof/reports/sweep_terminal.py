"""A sweep for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from edgeproof.reports.sweep_view import sweep_view
from edgeproof.reports.terminal import figures_block, grid_block
from edgeproof.validation.sweeps.results import Sweep

_MOST_ROWS = 8


def sweep_summary(sweep: Sweep) -> RenderableType:
    view = sweep_view(sweep, most_rows=_MOST_ROWS)
    parts: list[RenderableType] = [
        Group(Text(view.title, "bold"), Text(" | ".join(view.context), "dim")),
        *(Text(banner, "bold black on yellow") for banner in view.banners),
        *(Text.assemble(("Warning: ", "bold yellow"), warning) for warning in view.warnings),
        Text(view.verdict, "bold"),
        figures_block(view.figures, headline=view.headline),
        Text(view.winner),
        *map(grid_block, view.tables),
    ]
    return Group(*(Group("", part) for part in parts))
