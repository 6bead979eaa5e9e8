"""A gate's document as blocks. It reads nothing else, so a stored proposal shows as well as a fresh result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import cycle, pairwise

import polars as pl

from edgeproof.reports.blocks import Cell, Figure, Grid, Section, Tone, figure
from edgeproof.reports.charts import Chart, Colour, Series, line, time_chart
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.parts import cell, changes_grid, table, when
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import counted, label, plain, shown

_COLOURS: tuple[Colour, ...] = ("accent", "amber", "teal", "violet", "rose", "ink")
_STRENGTH = {"better": "strong", "undecided": "weak", "worse": "against it"}
# For each check: how its figure must stand to its bar, and a key that gives the unit of both.
_CHECKS = {
    "valid": ("at least", "changes"),
    "profitable": ("above", "return_pct"),
    "still_trading": ("at least", "trades"),
    "windows": ("at least", "windows"),
    "margin": ("at least", "difference"),
    "drawdown": ("at most", "drawdown_pct"),
    "return_per_drawdown": ("at least", "ratio"),
}
_UNITS = {"valid": "change", "still_trading": "trade"}
_SUFFIXES = {"windows": " won", "margin": " points"}


@dataclass(frozen=True)
class FixView:
    """A fix that could not be run has no evidence, changes or checks. Its `outcome` says why."""

    label: str
    name: str
    outcome: str
    tone: Tone
    evidence: Section | None
    convincing: bool
    changes: Grid | None
    checks: Grid | None


@dataclass(frozen=True)
class GateView:
    title: str
    context: tuple[str, ...]
    banners: tuple[str, ...]
    verdict: str
    convincing: bool
    fixes: tuple[FixView, ...]  # the best first
    backtests: Grid
    windows: Grid
    warnings: tuple[str, ...]


def gate_view(gate: Document) -> GateView:
    fixes, best, edges = _labelled(gate), gate["best"], gate["window_edges"]
    views = [_fix_view(name, fix) for name, fix in fixes.items()]
    if best is not None:
        views.insert(0, views.pop(best))
    return GateView(
        title=plain(f"The gate: {gate['current']['name']}"),
        context=(
            label(gate["kind"]),
            f"{when(edges[0])} to {when(edges[-1])} UTC",
            f"{gate['policy']} policy",
            f"from {shown('cash', gate['cash'])}",
        ),
        banners=(SIMULATED,) * gate["simulated"],
        verdict=_verdict(gate),
        convincing=best is not None and views[0].convincing,
        fixes=tuple(views),
        backtests=_backtests(gate),
        windows=_windows(gate),
        warnings=gate_warnings(gate),
    )


def gate_chart(gate: Document) -> Chart:
    """Every curve, over the four windows."""

    def curve(name: str, side: Document, colour: Colour) -> Series:
        times, equity = zip(*side["equity_curve"], strict=True)
        return line(name, pl.Series(map(datetime.fromisoformat, times)), pl.Series(equity, dtype=pl.Float64), colour)

    current, *fixes = _runs(gate).items()
    curves = [curve(*current, "muted"), *(curve(*fix, colour) for fix, colour in zip(fixes, cycle(_COLOURS)))]
    chart = time_chart("Equity", "usd", curves, "The numbered bands are the windows. Curves are thinned for drawing.")
    edges = [datetime.fromisoformat(edge).strftime("%Y-%m-%d %H:%M:%S") for edge in gate["window_edges"]]
    bands = [
        {
            "type": "rect",
            "layer": "below",
            "x0": start,
            "x1": end,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "fillcolor": "--muted-wash" if number % 2 else "transparent",
            "line": {"width": 0},
            "label": {"text": str(number), "textposition": "top center"},
        }
        for number, (start, end) in enumerate(pairwise(edges), 1)
    ]
    return replace(chart, layout=chart.layout | {"shapes": bands})


def gate_warnings(gate: Document) -> tuple[str, ...]:
    """Each once, with the runs that it is about."""
    runs, about = _runs(gate), dict[str, list[str]]()
    for name, side in runs.items():
        for warning in side["warnings"]:
            about.setdefault(plain(warning), []).append(name)
    return tuple(text if len(names) == len(runs) else f"{', '.join(names)}: {text}" for text, names in about.items())


def strength(evidence: Document) -> str:
    return _STRENGTH[evidence["verdict"]]


def evidence_sentence(evidence: Document) -> str:
    sample = "in-sample " * evidence["in_sample"]
    return plain(f"The {sample}evidence is {strength(evidence)}. {evidence['reason']}")


def outcome(fix: Document) -> str:
    if fix["passed"]:
        return "Passed every check."
    if not fix["checks"]["valid"]["passed"]:
        return plain(f"Refused as not valid. {fix['checks']['valid']['value']}")
    if failed := [label(name).lower() for name, check in fix["checks"].items() if not check["passed"]]:
        return f"Refused. It failed: {', '.join(failed)}."
    return "Refused. It passed the checks, but the strict policy also needs strong evidence."


def _labelled(gate: Document) -> dict[str, Document]:
    several = len(gate["fixes"]) > 1
    return {f"Fix {number}" if several else "The fix": fix for number, fix in enumerate(gate["fixes"], 1)}


def _runs(gate: Document) -> dict[str, Document]:
    return {"Current": gate["current"]} | {name: fix for name, fix in _labelled(gate).items() if fix["equity_curve"]}


def _verdict(gate: Document) -> str:
    if gate["best"] is None:
        return "No fix passed. Nothing here is a reason to change the current rules."
    name, fix = list(_labelled(gate).items())[gate["best"]]
    evidence, passes = fix["evidence"], sum(each["passed"] for each in gate["fixes"])
    sample, among = "in-sample " * evidence["in_sample"], f", the best of {passes} that do" * (passes > 1)
    opening = f"The {sample}evidence for {name.lower()} is {strength(evidence)}"
    if evidence["verdict"] == "better":
        return f"{opening}, and it passes the checks{among}. Only later data can confirm it."
    return f"{opening}. It passes the checks{among}, but luck often does too. Try it on later data before you trust it."


def _fix_view(name: str, fix: Document) -> FixView:
    evidence = fix["evidence"]
    return FixView(
        label=name,
        name=plain(fix["name"]),
        outcome=outcome(fix),
        tone=_passed(fix).tone,
        evidence=evidence and _evidence(evidence),
        convincing=bool(evidence) and evidence["verdict"] == "better",
        changes=evidence and changes_grid(fix["changes"]),
        checks=evidence and _checks(fix["checks"]),
    )


def _evidence(evidence: Document) -> Section:
    def points(title: str, key: str, note: str = "points") -> Figure:
        return replace(figure("difference", evidence[key], note), label=title)

    low, high, p_value = evidence["interval_low_pct"], evidence["interval_high_pct"], evidence["p_value"]
    figures = [points("Gain", "gain_pct", "percentage points")]
    if low is not None and high is not None:
        figures.append(Figure("Interval", f"{shown('difference', low)} to {shown('difference', high)}", "points"))
    if p_value is not None:
        figures.append(Figure("p-value", f"{p_value:.2g}", f"adjusted for {counted(evidence['trials'], 'trial')}"))
    left_out = f"points, without the {evidence['inspiring_trades']:,} that inspired it"
    figures += [
        points("Without key losses", "gain_without_inspiring_trades_pct", left_out),
        points("At doubled costs", "gain_at_doubled_costs_pct"),
    ]
    if (days := evidence["more_days"]) is not None:
        figures.append(Figure("More data needed", f"about {counted(round(days), 'day')}", "if the gap is real"))
    return Section("Evidence" + ", in-sample" * evidence["in_sample"], tuple(figures), evidence_sentence(evidence))


def _checks(checks: Document) -> Grid:
    rows = [(label(name), _passed(check), *_figure_and_bar(name, check)) for name, check in checks.items()]
    return table("Checks", ("Check", "Result", "Figure", "Bar"), rows, numbers=2)


def _figure_and_bar(name: str, check: Document) -> tuple[str, str]:
    relation, key = _CHECKS[name]
    value, bar = (shown(key, float(check[part]) if name == "margin" else check[part]) for part in ("value", "bar"))
    if value == bar and not check["passed"] and check["value"] != check["bar"]:
        # Rounded, a near miss would seem to be on its bar.
        value, bar = (f"{check[part]:,.10g}{'%' * key.endswith('_pct')}" for part in ("value", "bar"))
    if name in _UNITS:
        value = counted(check["value"], _UNITS[name])
    return value + _SUFFIXES.get(name, ""), f"{relation} {bar}"


def _passed(judged: Document) -> Cell:
    return Cell("pass", "gain") if judged["passed"] else Cell("FAIL", "loss")


def _backtests(gate: Document) -> Grid:
    keys = ("return_pct", "max_drawdown_pct", "closed_trades")
    rows = [
        (name, _passed(side) if "passed" in side else "", *(cell(key, side[key]) for key in keys))
        for name, side in ({"Current": gate["current"]} | _labelled(gate)).items()
    ]
    return table("Backtests", ("Rules", "Gate", *map(label, keys)), rows, numbers=len(keys))


def _windows(gate: Document) -> Grid:
    runs, days = _runs(gate), gate["window_days"]
    rows: list[tuple[str | Cell, ...]] = [
        (f"{at + 1}: {when(end)}", *(cell("return_pct", side["window_returns_pct"][at]) for side in runs.values()))
        for at, end in enumerate(gate["window_edges"][1:])
    ]
    title = f"Four windows of {days:g} day{'s' * (days != 1)}"
    return table(title, ("Window, and its end", *runs), rows, numbers=len(runs))
