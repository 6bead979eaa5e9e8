"""The report of comparisons with one baseline."""

from collections.abc import Sequence

from edgeproof.reports import blocks as b
from edgeproof.reports.documents.comparison import comparison_warnings
from edgeproof.reports.wording import UNDEFINED, banners, counted, plain, shown
from edgeproof.validation.comparison import Comparison

_STYLES: dict[str, b.NoteStyle] = {"better": "gain", "worse": "loss", "undecided": "verdict"}


def comparison_report(results: Sequence[Comparison]) -> b.Report:
    blocks = [b.warnings(comparison_warnings(results)), *map(_candidate, results)]
    simulated = any(result.simulated for result in results)
    return b.Report(b.Heading(plain(f"Compared with {results[0].baseline}")), blocks, banners(simulated))


def _candidate(result: Comparison) -> b.Section:
    period = f"{shown('time', result.start)} to {shown('time', result.end)} UTC | {counted(result.steps, 'step')}"
    said = b.Note(f"{plain(result.name)}: {result.verdict}", _STYLES[result.verdict])
    return b.Section("", [said, b.Note(result.reason), b.Note(period, "aside"), _figures(result)])


def _figures(result: Comparison) -> b.Figures:
    low, high, trades = result.interval_low_pct, result.interval_high_pct, result.differing_trades
    interval = UNDEFINED if low is None else f"{_points(low)} to {_points(high)}"
    figures = [
        b.figure("return_pct", result.return_pct),
        b.figure("baseline_return_pct", result.baseline_return_pct),
        b.Figure("Gain", _points(result.gain_pct), "percentage points"),
        b.Figure("Interval", interval, "each end at 95%"),
        b.Figure("p-value", f"{result.p_value:.2g}", f"adjusted for {counted(result.trials, 'trial')}"),
        b.figure("differing_trades", trades, "a bare curve has none to count" if trades is None else ""),
    ]
    if result.more_days is not None:
        figures.append(b.Figure("More data", f"about {counted(round(result.more_days), 'day')}", "if the gap is real"))
    return b.Figures(figures)


def _points(value: float | None) -> str:
    return shown("difference", value)
