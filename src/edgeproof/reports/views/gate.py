"""The report of a gate. It reads only the gate's document, so a stored proposal shows as well as a fresh result."""

from dataclasses import replace
from datetime import datetime
from itertools import cycle, pairwise

import polars as pl

from edgeproof.reports import blocks as b
from edgeproof.reports.charts import Chart, Colour, Series, line, time_chart
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.views.comparison import answer_blocks, evidence_blocks
from edgeproof.reports.wording import banners, counted, label, plain, shown, value_text, when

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

FOOTER = "In-sample means that the fix was chosen with this data in view. A pass is not a forecast. All times are UTC."


def gate_report(gate: Document) -> b.Report:
    heading = b.Heading(plain(f"The gate: {gate['current']['name']}"), gate_context(gate))
    return b.Report(heading, [*gate_answer(gate), *gate_details(gate)], banners(gate["simulated"]), FOOTER)


def calibration_report(result: Document) -> b.Report:
    repetitions = f"{counted(result['trials'], 'trial')} of {counted(result['fixes_per_trial'], 'placebo')}"
    rates = [
        b.Figure("Standard policy", shown("pct", result["standard_pass_pct"]), "of trials passed a placebo"),
        b.Figure("Strict policy", shown("pct", result["strict_pass_pct"]), "of trials passed a placebo"),
        b.Figure("Single placebos", shown("pct", result["placebo_pass_pct"]), "passed the checks"),
        b.figure("current_return_pct", result["current_return_pct"]),
    ]
    heading = b.Heading("How often luck passes the gate", [repetitions, "each drops entries at random"])
    return b.Report(heading, [b.verdict(result["verdict"]), b.Figures(rates)], banners(result["simulated"]))


def gate_context(gate: Document) -> list[str]:
    period = f"{when(gate['window_edges'][0])} to {when(gate['window_edges'][-1])} UTC"
    return [
        label(gate["kind"]),
        # A proposal that the first release stored does not name its market.
        *([plain(gate["market"])] if gate.get("market") else []),
        period,
        f"{gate['policy']} policy",
        f"the gate's cash is {shown('cash', gate['cash'])}",
    ]


def gate_details(gate: Document) -> b.Blocks:
    """The leading fix, the backtests, and then the other fixes."""
    fixes = [_fix(*pair, answered=at == gate["leading"]) for at, pair in enumerate(_labelled(gate).items())]
    leading = fixes.pop(gate["leading"])
    return [leading, *gate_backtests(gate), *fixes]


def gate_backtests(gate: Document) -> b.Blocks:
    return [
        b.Section("", [gate_chart(gate)]),
        b.Row([_backtests(gate), _windows(gate)]),
        b.warnings(gate_warnings(gate)),
    ]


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
    general = {plain(warning): list(runs) for warning in gate.get("warnings", ())}
    return tuple(
        text if len(names) == len(runs) else f"{', '.join(names)}: {text}" for text, names in (about | general).items()
    )


def strength(evidence: Document) -> str:
    return _STRENGTH[evidence["verdict"]]


def evidence_sentence(evidence: Document) -> str:
    return plain(f"The {_evidence_noun(evidence)} is {strength(evidence)}. {evidence['reason']}")


def _evidence_noun(evidence: Document) -> str:
    return "in-sample evidence" if evidence["in_sample"] else "evidence"


def outcome(fix: Document) -> b.Note:
    return b.Note(_outcome_text(fix), _passed(fix).tone)


def _outcome_text(fix: Document) -> str:
    if fix["passed"]:
        return "Passed every check."
    if not fix["checks"]["valid"]["passed"]:
        return plain(f"Refused as not valid. {fix['checks']['valid']['value']}")
    if failed := [label(name).lower() for name, check in fix["checks"].items() if not check["passed"]]:
        return f"Refused. It failed: {', '.join(failed)}."
    return "Refused. It passed the checks, but the strict policy also needs it to be better on the windows."


def _labelled(gate: Document) -> dict[str, Document]:
    several = len(gate["fixes"]) > 1
    return {f"Fix {number}" if several else "The fix": fix for number, fix in enumerate(gate["fixes"], 1)}


def _runs(gate: Document) -> dict[str, Document]:
    return {"Current": gate["current"]} | {name: fix for name, fix in _labelled(gate).items() if fix["equity_curve"]}


def gate_answer(gate: Document) -> b.Blocks:
    """The answer for the leading fix, and what the checks made of it."""
    labels, passes = list(_labelled(gate)), sum(fix["passed"] for fix in gate["fixes"])
    about = f"This is about {labels[gate['leading']].lower()}. " if len(labels) > 1 else ""
    if not passes:
        checks = "No fix passed the gate." if about else _outcome_text(gate["fixes"][0])
    else:
        checks = f"It passes the gate's checks{f', the best of {passes} that do' if passes > 1 else ''}."
        checks += "" if gate["next_step"] == "confirm" else " That alone shows little, since luck often passes too."
    if whole := gate["fixes"][gate["leading"]].get("whole_period"):
        days = (len(gate["window_edges"]) - 1) * gate["window_days"]
        about += f"That answer uses the data from {when(whole['start'])}. "
        about += f"The gate's checks are a separate test, on the last {days:g} {'day' if days == 1 else 'days'}. "
    return [*answer_blocks(gate), b.Note(plain(about + checks))]


def _fix(name: str, fix: Document, *, answered: bool) -> b.Part:
    """The answer for one fix has already led the report."""
    blocks: list[b.Block | None] = [outcome(fix)]
    if fix["evidence"]:  # a fix that could not be run has none
        blocks = [
            *([] if answered else answer_blocks(fix)),
            *fix_evidence(fix),
            outcome(fix),
            b.Row([checks_table(fix), changes_table(fix)]),
        ]
    return b.Part(plain(f"{name}: {fix['name']}"), blocks)


def fix_evidence(fix: Document) -> b.Blocks:
    """On all the data, and on the windows. One verdict is enough, so the windows give theirs only if it is alone."""
    whole, evidence = fix.get("whole_period"), fix["evidence"]

    def points(name: str, key: str, note: str = "points") -> b.Figure:
        return b.figure("difference", evidence[key], note, name=name)

    left_out = f"points, without the {evidence['inspiring_trades']:,} that inspired it"
    figures = [
        points("Gain", "gain_pct", "percentage points"),
        points("Without key losses", "gain_without_inspiring_trades_pct", left_out),
        points("At doubled costs", "gain_at_doubled_costs_pct"),
    ]
    said = None if whole else b.verdict(evidence_sentence(evidence), convincing=evidence["verdict"] == "better")
    windows = b.Section("On the four windows, in-sample", [said, b.Figures(figures, compact=True)])
    return [*(evidence_blocks(whole) if whole else ()), windows]


def changes_table(fix: Document) -> b.ReportTable:
    rows = [(name, value_text(change["from"]), value_text(change["to"])) for name, change in fix["changes"].items()]
    return replace(b.table("The change", ("Field", "From", "To"), rows), page_rows=b.MOST_ROWS)


def checks_table(fix: Document) -> b.ReportTable:
    rows = [(label(name), _passed(check), *_figure_and_bar(name, check)) for name, check in fix["checks"].items()]
    return b.table("Checks", ("Check", "Result", "Figure", "Bar"), rows, numbers=2)


def _figure_and_bar(name: str, check: Document) -> tuple[str, str]:
    relation, key = _CHECKS[name]
    value, bar = (shown(key, float(check[part]) if name == "margin" else check[part]) for part in ("value", "bar"))
    if value == bar and not check["passed"] and check["value"] != check["bar"]:
        # Rounded, a near miss would seem to be on its bar.
        value, bar = (f"{check[part]:,.10g}{'%' if key.endswith('_pct') else ''}" for part in ("value", "bar"))
    if name in _UNITS:
        value = counted(check["value"], _UNITS[name])
    return value + _SUFFIXES.get(name, ""), f"{relation} {bar}"


def _passed(judged: Document) -> b.Cell:
    return b.Cell("pass", "gain") if judged["passed"] else b.Cell("FAIL", "loss")


def _backtests(gate: Document) -> b.ReportTable:
    keys = ("return_pct", "max_drawdown_pct", "closed_trades")
    rows = [
        (name, _passed(side) if "passed" in side else "", *(b.cell(key, side[key]) for key in keys))
        for name, side in ({"Current": gate["current"]} | _labelled(gate)).items()
    ]
    note = f"Each starts with {shown('cash', gate['cash'])}, whatever your own cash is. To change that, set gate_cash."
    return b.table("Backtests", ("Rules", "Gate", *map(label, keys)), rows, note, numbers=len(keys))


def _windows(gate: Document) -> b.ReportTable:
    runs, days = _runs(gate), gate["window_days"]
    rows: list[tuple[str | b.Cell, ...]] = [
        (f"{at + 1}: {when(end)}", *(b.cell("return_pct", side["window_returns_pct"][at]) for side in runs.values()))
        for at, end in enumerate(gate["window_edges"][1:])
    ]
    title = f"Four windows of {days:g} {'day' if days == 1 else 'days'}"
    return b.table(title, ("Window, and its end", *runs), rows, numbers=len(runs))
