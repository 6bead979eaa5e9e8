"""Comparisons, for the terminal and as plain data."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from edgeproof.reports.blocks import Figure, figure
from edgeproof.reports.documents.comparison import comparison_warnings
from edgeproof.reports.terminal import figures_block
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import UNDEFINED, counted, plain, shown
from edgeproof.validation.comparison import Comparison

_STYLES = {"better": "bold green", "worse": "bold red", "undecided": "bold"}


def comparison_summary(results: Sequence[Comparison]) -> RenderableType:
    return Group(
        Text(plain(f"Compared with {results[0].baseline}"), "bold"),
        *[Text(SIMULATED, "bold black on yellow")] * any(result.simulated for result in results),
        *(Text.assemble(("Warning: ", "bold yellow"), plain(warning)) for warning in comparison_warnings(results)),
        *map(_candidate, results),
    )


def comparison_figures(result: Comparison) -> list[Figure]:
    """The evidence behind a verdict."""
    low, high, trades = result.interval_low_pct, result.interval_high_pct, result.differing_trades
    interval = UNDEFINED if low is None else f"{_points(low)} to {_points(high)}"
    figures = [
        Figure("Gain", _points(result.gain_pct), "percentage points"),
        Figure("Interval", interval, "each end at 95%"),
        Figure("p-value", f"{result.p_value:.2g}", f"adjusted for {counted(result.trials, 'trial')}"),
        figure("differing_trades", trades, "a bare curve has none to count" if trades is None else ""),
    ]
    if result.more_days is not None:
        figures.append(Figure("More data", f"about {counted(round(result.more_days), 'day')}", "if the gap is real"))
    return figures


def _candidate(result: Comparison) -> RenderableType:
    returns = [figure("return_pct", result.return_pct), figure("baseline_return_pct", result.baseline_return_pct)]
    period = f"{shown('time', result.start)} to {shown('time', result.end)} UTC | {counted(result.steps, 'step')}"
    return Group(
        "",
        Text.assemble((f"{plain(result.name)}: ", "bold"), (result.verdict, _STYLES[result.verdict])),
        Text(result.reason),
        Text(period, "dim"),
        figures_block([*returns, *comparison_figures(result)]),
    )


def _points(value: float | None) -> str:
    return shown("difference", value)
