"""A filter trial for the terminal."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from edgeproof.ai_filters.train import FilterTrial
from edgeproof.reports.filter_view import trial_view
from edgeproof.reports.terminal import figures_block, grid_block, section_block


def trial_summary(trial: FilterTrial, *, brief: bool = False) -> RenderableType:
    """If `brief`, only each variant's verdict and main figures."""
    view = trial_view(trial, most_rows=0)
    parts: list[RenderableType] = [
        Group(Text(view.title, "bold"), Text(" | ".join(view.context), "dim")),
        *(Text(banner, "bold black on yellow") for banner in view.banners),
        *(Text.assemble(("Warning: ", "bold yellow"), warning) for warning in view.warnings),
    ]
    for variant in view.variants:
        parts += [Group(Text(f"Filter: {variant.name}", "dim"), Text(variant.verdict, "bold"))]
        parts += [figures_block((), headline=variant.headline)]
        if not brief:
            parts += [*map(section_block, variant.sections), *map(grid_block, variant.tables)]
    if view.comparison:
        parts.append(Group(grid_block(view.comparison), Text(view.comparison.note, "dim")))
    return Group(*(Group("", part) for part in parts))
