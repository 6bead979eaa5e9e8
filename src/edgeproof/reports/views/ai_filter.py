"""The report of AI filters that were replayed on past trades."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import polars as pl

from edgeproof.ai_filters.scores import QualityScore, Score
from edgeproof.ai_filters.train import FilterResult
from edgeproof.ai_filters.variant import Variant
from edgeproof.reports import blocks as b
from edgeproof.reports.charts import Chart, Colour, line, time_chart
from edgeproof.reports.wording import UNDEFINED, banners, counted, label, plain, shown

_COLOURS: tuple[Colour, ...] = ("accent", "teal", "amber", "violet", "rose")
_FOOTER = (
    "A veto frees the account for other trades, which this replay cannot see. "
    "Confirm a filter with backtest --ai-filter, on later data. All times are UTC."
)


def filter_report(result: FilterResult, *, brief: bool = False) -> b.Report:
    """If `brief`, without the chart and the answers, and with the comparison last, where a terminal shows it."""
    chart = None if brief else b.Section("", [_profit_chart(result)])
    blocks = [block for variant in result.variants for block in _variant(variant, brief=brief)]
    if len(result.variants) > 1:
        note = "Each is tested against chance. The gaps between them are not tested, and may be luck."
        comparison = _scores("Side by side", "Variant", {each.name: each.score for each in result.variants}, note)
        blocks = [*blocks, comparison] if brief else [comparison, chart, *blocks]
    else:
        blocks.insert(1, chart)
    times, count = result.trades["time"], len(result.trades)
    context = [
        counted(count, "trade") + (f" of {result.dataset_rows:,}" if count < result.dataset_rows else ""),
        f"{shown('time', times[0])} to {shown('time', times[-1])}",
        f"approved from quality {result.score.min_quality}",
        plain(result.dataset.name),
    ]
    heading = b.Heading(plain(f"AI filter on {result.strategy}"), context)
    return b.Report(heading, [b.warnings(result.warnings), *blocks], banners(result.simulated), _FOOTER)


def _profit_chart(result: FilterResult) -> Chart:
    times, profit = result.trades["time"], result.trades["profit"]
    lines = [line("Every trade", times, profit.cum_sum(), "muted")]
    for variant, colour in zip(result.variants, cycle(_COLOURS)):
        lines.append(line(variant.name, times, (profit * variant.answers["approved"]).fill_null(0).cum_sum(), colour))
    note = (
        "Each trade counts at its signal's time. A veto or a failed answer counts 0, and the model's bill is left out."
    )
    chart = time_chart("Running profit", "usd", lines, note)
    # With the sign before the dollar, since this can be a loss.
    return replace(chart, layout=chart.layout | {"yaxis": {"tickformat": "$,.10~r", "hoverformat": "$,.2f"}})


def _variant(variant: Variant, *, brief: bool) -> b.Blocks:
    sides = {side.capitalize(): each for side, each in variant.cutoff_split.items()}
    thresholds = {f"{each.min_quality} and up": each for each in variant.thresholds}
    title = plain(f"Filter: {variant.name}{', blind' if variant.blind else ''}")
    return [
        b.Section(title, [b.verdict(variant.verdict), _headline(variant)]),
        _decisions(variant),
        _bill(variant),
        _scores("Either side of the model's cut-off", "Period", sides) if sides else None,
        b.Row([_scores("By threshold", "Quality", thresholds), _qualities(variant.by_quality)]),
        None if brief else _answers(variant.answers),
    ]


def _headline(variant: Variant) -> b.Figures:
    score = variant.score
    tested = variant.cutoff_split.get("after", score)  # the p-value that the verdict rests on
    basis = "return on the stake" if tested.p_value_basis == "return" else "profit"
    if variant.cutoff_split:
        basis += ", after the cut-off"
    figures = [
        _money("Expectancy, all", score.expectancy_all, counted(score.answered, "trade")),
        _money("Expectancy, approved", score.expectancy_approved, counted(score.approved, "trade")),
        _money("Expectancy per signal", score.expectancy_per_signal, "a veto counts 0"),
        b.Figure("Adjusted p-value", _chance(tested.p_value_adjusted), f"{_chance(tested.p_value)} alone, on {basis}"),
    ]
    return b.Figures(headline=figures)


def _decisions(variant: Variant) -> b.Section:
    score = variant.score
    figures = [
        b.Figure("Approved winners", f"{score.tp:,}", "true positives"),
        b.Figure("Approved losers", f"{score.fp:,}", "false positives"),
        b.Figure("Vetoed losers", f"{score.tn:,}", "true negatives"),
        b.Figure("Vetoed winners", f"{score.fn:,}", "false negatives"),
        b.figure("errors", score.errors, "left out of the figures"),
        b.figure("approval_rate_pct", score.approval_rate_pct),
        b.figure("precision_pct", score.precision_pct, f"95% interval: {_interval(score)}"),
        b.figure("win_rate_pct", score.win_rate_pct, "without the filter"),
        b.figure("disagreement_rate_pct", score.disagreement_rate_pct, "the opposite direction"),
        b.figure("abstention_rate_pct", score.abstention_rate_pct, "no direction"),
    ]
    if variant.flip_rate_pct is not None:
        figures.append(b.figure("flip_rate_pct", variant.flip_rate_pct, "approved in some samples only"))
    return b.Section("Decisions", [b.Figures(figures)])


def _bill(variant: Variant) -> b.Section | None:
    if not (bill := variant.bill):
        return None
    figures = (
        b.figure("calls", bill["calls"], f"{bill['new_calls']:,} new, for {shown('usd', bill['paid_now_usd'])}"),
        _money("Approved profit", variant.score.profit_approved),
        b.figure(
            "bill_usd", variant.bill_usd, "the price is unknown" if variant.bill_usd is None else "one call a signal"
        ),
        _money("After the bill", variant.profit_after_bill),
        _money("Per signal, after the bill", variant.expectancy_per_signal_after_bill),
    )
    return b.Section("The model's bill", [b.Figures(figures)])


def _scores(title: str, heading: str, scores: Mapping[str, Score], note: str = "") -> b.ReportTable:
    rows = [
        (
            name,
            f"{score.approved:,} of {score.answered:,}",
            b.cell("precision_pct", score.precision_pct),
            b.cell("pnl", score.expectancy_approved),
            b.cell("pnl", score.expectancy_per_signal),
            _chance(score.p_value_adjusted),
        )
        for name, score in scores.items()
    ]
    headings = (heading, "Approved", "Precision", "Per trade", "Per signal", "Adjusted p")
    return b.table(title, headings, rows, note, numbers=5)


def _qualities(scores: Sequence[QualityScore]) -> b.ReportTable:
    keys = ("quality", "trades", "precision_pct")
    rows: list[list[str | b.Cell]] = [
        [*(b.cell(key, getattr(score, key)) for key in keys), _interval(score), b.cell("pnl", score.expectancy)]
        for score in scores
    ]
    return b.table("By quality", [*map(label, keys), "95% interval", "Per trade"], rows, numbers=4)


def _answers(answers: pl.DataFrame) -> b.ReportTable:
    ruling = pl.when("approved").then(pl.lit("approved")).when(~pl.col("approved")).then(pl.lit("vetoed"))
    frame = answers.select(
        ruling.otherwise(pl.col("outcome").str.replace("_", " ")).alias("ruling"),
        pl.col("profit").alias("pnl"),
        *("symbol", "direction", "answer", "quality", "time", "reason", "signal_id"),
    )
    listed = b.frame_table("answers", frame, rest_in="answers.parquet", keep="last", details=["signal_id"])
    return replace(listed, page_rows=10, wordy=True)


def _money(name: str, amount: float | None, note: str = "") -> b.Figure:
    return b.figure("pnl", amount, note, name=name)


def _interval(score: Score | QualityScore) -> str:
    low, high = score.precision_low_pct, score.precision_high_pct
    return UNDEFINED if low is None else f"{low:.0f}% to {high:.0f}%"


def _chance(value: float | None) -> str:
    return UNDEFINED if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
