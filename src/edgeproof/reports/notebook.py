"""What each result shows in a notebook, and what its `plot` draws."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import time_column
from edgeproof.reports.blocks import Report
from edgeproof.reports.charts import Colour, line, time_chart
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.render.figure import plotly_figure
from edgeproof.reports.render.fragment import html_fragment
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.reports.views.gate import gate_answer, gate_backtests, gate_chart, gate_report
from edgeproof.reports.views.run import run_report
from edgeproof.reports.views.run_charts import equity_charts
from edgeproof.reports.views.run_prices import price_charts
from edgeproof.reports.views.sweep import sweep_chart, sweep_report
from edgeproof.reports.wording import banners
from edgeproof.results.run import Run
from edgeproof.results.showing import figure_of, html_of
from edgeproof.validation.gate.results import GateResult
from edgeproof.validation.statistics.pairing import Pair
from edgeproof.validation.sweeps.results import Sweep
from edgeproof.validation.verdict.result import Comparison, Comparisons

_COLOURS: tuple[Colour, ...] = ("accent", "amber", "teal", "violet", "rose", "ink")


@html_of.register(Run)
@html_of.register(Comparison)
@html_of.register(Comparisons)
@html_of.register(GateResult)
@html_of.register(Sweep)
def _html(result: Run | Comparison | Comparisons | GateResult | Sweep) -> str:
    return html_fragment(_brief(result))


def _brief(result: Run | Comparison | Comparisons | GateResult | Sweep) -> Report:
    match result:
        case Run():
            return run_report(result, brief=True)
        case Sweep():
            return sweep_report(result, brief=True)
        case GateResult():
            gate = gate_document(result)
            return replace(gate_report(gate), blocks=[*gate_answer(gate), *gate_backtests(gate)])
    return comparison_report(_listed(result), brief=True)


@figure_of.register
def _run(run: Run) -> Any:
    if not (charts := [*equity_charts(run), *price_charts(run)[:1]]):
        raise InputError(f"{run.strategy} has no equity to draw. If it is another tool's result, read it with cash=.")
    return plotly_figure(charts, banners(run.simulated, run.complete))


@figure_of.register
def _gate(result: GateResult) -> Any:
    return plotly_figure([gate_chart(gate_document(result))], banners(result.current_run.simulated))


@figure_of.register
def _sweep(sweep: Sweep) -> Any:
    return plotly_figure([sweep_chart(sweep)], banners(sweep.simulated))


@figure_of.register(Comparison)
@figure_of.register(Comparisons)
def _comparison(result: Comparison | Comparisons) -> Any:
    returns, gains, drawn = [], [], set()
    for each, colour in zip(_listed(result), cycle(_COLOURS)):
        curves: Pair = vars(each)["curves"]
        times = time_column("time", curves.times)
        before, after = (pl.Series(100 * (values - 1)) for values in (curves.baseline, curves.candidate))
        # Each candidate has a baseline of its own where their periods differ, or where that is buy-and-hold.
        if (key := (each.start, each.end, each.baseline_return_pct)) not in drawn:
            returns.append(line(f"Baseline: {each.baseline}", times, before, "muted"))
            drawn.add(key)
        returns.append(line(each.name, times, after, colour))
        gains.append(line(each.name, times, after - before, colour))
    charts = [time_chart("Return", "pct", returns), time_chart("Gain over the baseline", "pct", gains, short=True)]
    return plotly_figure(charts, banners(any(each.simulated for each in _listed(result))))


def _listed(result: Comparison | Comparisons) -> Sequence[Comparison]:
    return [result] if isinstance(result, Comparison) else result
