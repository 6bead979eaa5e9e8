"""What a report says about a filter trial, worded once for the terminal and HTML."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import polars as pl

from edgeproof.ai_filters.scores import QualityScore, Score
from edgeproof.ai_filters.train import FilterTrial
from edgeproof.ai_filters.variant import Variant
from edgeproof.reports.blocks import Cell, Column, Figure, Grid, Section, figure, grid
from edgeproof.reports.charts import Chart, Colour, line, time_chart
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import UNDEFINED, counted, plain, shown

_COLOURS: tuple[Colour, ...] = ("accent", "teal", "amber", "violet", "rose")


@dataclass(frozen=True)
class VariantView:
    name: str
    verdict: str
    headline: tuple[Figure, ...]
    sections: tuple[Section, ...]
    tables: tuple[Grid, ...]
    answers: Grid


@dataclass(frozen=True)
class TrialView:
    title: str
    context: tuple[str, ...]
    banners: tuple[str, ...]
    warnings: tuple[str, ...]
    comparison: Grid | None
    variants: tuple[VariantView, ...]


def trial_view(trial: FilterTrial, *, most_rows: int) -> TrialView:
    times, count = trial.trades["time"], len(trial.trades)
    comparison = _scores(
        "Side by side",
        "Variant",
        {variant.name: variant.score for variant in trial.variants},
        "Each is tested against chance. The gaps between them are not tested, and may be luck.",
    )
    return TrialView(
        title=plain(f"AI filter on {trial.strategy}"),
        context=(
            counted(count, "trade") + f" of {trial.dataset_rows:,}" * (count < trial.dataset_rows),
            f"{shown('time', times[0])} to {shown('time', times[-1])}",
            f"approved from quality {trial.score.min_quality}",
            plain(trial.dataset.name),
        ),
        banners=(SIMULATED,) * trial.simulated,
        warnings=tuple(map(plain, trial.warnings)),
        comparison=comparison if len(trial.variants) > 1 else None,
        variants=tuple(_variant(variant, most_rows) for variant in trial.variants),
    )


def profit_chart(trial: FilterTrial) -> Chart:
    times, profit = trial.trades["time"], trial.trades["profit"]
    lines = [line("Every trade", times, profit.cum_sum(), "muted")]
    for variant, colour in zip(trial.variants, cycle(_COLOURS)):
        lines.append(line(variant.name, times, (profit * variant.answers["approved"]).fill_null(0).cum_sum(), colour))
    note = (
        "Each trade counts at its signal's time. A veto or a failed answer counts 0, and the model's bill is left out."
    )
    chart = time_chart("Running profit", "usd", lines, note)
    # With the sign before the dollar, since this can be a loss.
    return replace(chart, layout=chart.layout | {"yaxis": {"tickformat": "$,.10~r", "hoverformat": "$,.2f"}})


def _variant(variant: Variant, most_rows: int) -> VariantView:
    score = variant.score
    tables = [
        _scores("By threshold", "Quality", {f"{each.min_quality} and up": each for each in variant.thresholds}),
        _qualities(variant.by_quality),
    ]
    if variant.cutoff_split:
        sides = {side.capitalize(): each for side, each in variant.cutoff_split.items()}
        tables.insert(0, _scores("Either side of the model's cut-off", "Period", sides))
    # The headline's p-value is the one that the verdict rests on.
    tested = variant.cutoff_split.get("after", score)
    basis = "return on the stake" if tested.p_value_basis == "return" else "profit"
    basis += ", after the cut-off" * bool(variant.cutoff_split)
    return VariantView(
        name=plain(variant.name + ", blind" * variant.blind),
        verdict=plain(variant.verdict),
        headline=(
            _money("Expectancy, all", score.expectancy_all, counted(score.answered, "trade")),
            _money("Expectancy, approved", score.expectancy_approved, counted(score.approved, "trade")),
            _money("Expectancy per signal", score.expectancy_per_signal, "a veto counts 0"),
            Figure(
                "Adjusted p-value", _chance(tested.p_value_adjusted), f"{_chance(tested.p_value)} alone, on {basis}"
            ),
        ),
        sections=(_decisions(variant), *_bill(variant)),
        tables=tuple(tables),
        answers=_answers(variant.answers, most_rows),
    )


def _decisions(variant: Variant) -> Section:
    score = variant.score
    figures = [
        Figure("Approved winners", f"{score.tp:,}", "true positives"),
        Figure("Approved losers", f"{score.fp:,}", "false positives"),
        Figure("Vetoed losers", f"{score.tn:,}", "true negatives"),
        Figure("Vetoed winners", f"{score.fn:,}", "false negatives"),
        figure("errors", score.errors, "left out of the figures"),
        figure("approval_rate_pct", score.approval_rate_pct),
        figure("precision_pct", score.precision_pct, f"95% interval: {_interval(score)}"),
        figure("win_rate_pct", score.win_rate_pct, "without the filter"),
        figure("disagreement_rate_pct", score.disagreement_rate_pct, "the opposite direction"),
        figure("abstention_rate_pct", score.abstention_rate_pct, "no direction"),
    ]
    if variant.flip_rate_pct is not None:
        figures.append(figure("flip_rate_pct", variant.flip_rate_pct, "approved in some samples only"))
    return Section("Decisions", tuple(figures))


def _bill(variant: Variant) -> list[Section]:
    if not (bill := variant.bill):
        return []
    figures = (
        figure("calls", bill["calls"], f"{bill['new_calls']:,} new, for {shown('usd', bill['paid_now_usd'])}"),
        _money("Approved profit", variant.score.profit_approved),
        figure(
            "bill_usd", variant.bill_usd, "the price is unknown" if variant.bill_usd is None else "one call a signal"
        ),
        _money("After the bill", variant.profit_after_bill),
        _money("Per signal, after the bill", variant.expectancy_per_signal_after_bill),
    )
    return [Section("The model's bill", figures)]


def _scores(title: str, heading: str, scores: Mapping[str, Score], note: str = "") -> Grid:
    rows = [
        [
            Figure(heading, plain(name)),
            Figure("Approved", f"{score.approved:,} of {score.answered:,}"),
            figure("precision_pct", score.precision_pct),
            _money("Per trade", score.expectancy_approved),
            _money("Per signal", score.expectancy_per_signal),
            Figure("Adjusted p", _chance(score.p_value_adjusted)),
        ]
        for name, score in scores.items()
    ]
    return _table(title, note, rows)


def _qualities(scores: Sequence[QualityScore]) -> Grid:
    rows = [
        [
            figure("quality", score.quality),
            figure("trades", score.trades),
            figure("precision_pct", score.precision_pct),
            Figure("95% interval", _interval(score)),
            _money("Per trade", score.expectancy),
        ]
        for score in scores
    ]
    return _table("By quality", "", rows)


def _table(title: str, note: str, rows: Sequence[Sequence[Figure]]) -> Grid:
    columns = tuple(Column(each.label, "number" if at else "text", False) for at, each in enumerate(rows[0]))
    return Grid(title, note, columns, tuple(tuple(Cell(each.text, each.tone) for each in row) for row in rows), "")


def _answers(answers: pl.DataFrame, most_rows: int) -> Grid:
    ruling = pl.when("approved").then(pl.lit("approved")).when(~pl.col("approved")).then(pl.lit("vetoed"))
    table = answers.select(
        ruling.otherwise(pl.col("outcome").str.replace("_", " ")).alias("ruling"),
        pl.col("profit").alias("pnl"),
        *("symbol", "direction", "answer", "quality", "time", "reason", "signal_id"),
    )
    return grid("answers", table, most_rows=most_rows, rest_in="answers.parquet", keep="last", details=["signal_id"])


def _money(label: str, amount: float | None, note: str = "") -> Figure:
    return replace(figure("pnl", amount, note), label=label)


def _interval(score: Score | QualityScore) -> str:
    low, high = score.precision_low_pct, score.precision_high_pct
    return UNDEFINED if low is None else f"{low:.0f}% to {high:.0f}%"


def _chance(value: float | None) -> str:
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
