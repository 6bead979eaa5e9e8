"""One prompt, model or function, with its figures and what may be concluded from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from edgeproof.ai_filters.dataset import DatasetRow
from edgeproof.ai_filters.judge import Judge, Ruling, blind_warnings
from edgeproof.ai_filters.replay import Replayed
from edgeproof.ai_filters.scores import QualityScore, Score, agrees, by_quality, scores, verdict
from edgeproof.llm.bill import bill, bill_warnings, unknown_cutoff_warning
from edgeproof.market.clock import iso, to_datetime
from edgeproof.notices import Notice

_RULING = {"answer": pl.String, "quality": pl.Int64, "reason": pl.String, "outcome": pl.String}


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    name: str
    model: str | None
    blind: bool
    score: Score  # at the chosen threshold
    thresholds: tuple[Score, ...]
    by_quality: tuple[QualityScore, ...]
    beats_chance: bool
    verdict: str
    answers: pl.DataFrame  # the trades, with answer, quality, reason, outcome and approved
    warnings: tuple[Notice, ...]
    flip_rate_pct: float | None
    cutoff: int | None
    cutoff_split: Mapping[str, Score]  # "before" and "after"
    bill: Mapping[str, Any] | None  # every sample
    bill_usd: float | None  # one call for each signal, as it would be live

    @property
    def profit_after_bill(self) -> float | None:
        return None if self.bill_usd is None else self.score.profit_approved - self.bill_usd

    @property
    def expectancy_per_signal_after_bill(self) -> float | None:
        profit = self.profit_after_bill
        return profit / self.score.answered if profit is not None and self.score.answered else None

    def __repr__(self) -> str:
        return f"<Variant {self.name}: {self.verdict}>"


def assess(
    judge: Judge, rows: Sequence[DatasetRow], trades: pl.DataFrame, replayed: Replayed, min_quality: int, variants: int
) -> Variant:
    """Only each row's first sample is scored, since a live check gets one."""
    model = judge.model
    firsts = zip(*(samples[0] for samples in replayed.rulings), strict=True)
    columns = (pl.Series(name, values, kind) for (name, kind), values in zip(_RULING.items(), firsts, strict=True))
    answers = trades.with_columns(columns).with_columns(approved=agrees() & (pl.col("quality") >= min_quality))
    thresholds = scores(answers, variants)
    score = thresholds[min_quality - 1]
    calls = [call for samples in replayed.calls for call in samples]
    bill_usd = bill(samples[0] for samples in replayed.calls)["cost_usd"]
    beats_chance, words = verdict(score, variants, bill_usd)
    warnings = [*bill_warnings(calls), *blind_warnings(replayed.withheld)]

    split = {}
    cutoff = model.cutoff if model else None
    unproven = " Blind prompts make that less likely, and prove nothing." if model and model.blind else ""
    if cutoff is not None:
        early = pl.col("time") < to_datetime(cutoff)
        sides = {"before": answers.filter(early), "after": answers.filter(~early)}
        split = {side: scores(part, variants)[min_quality - 1] for side, part in sides.items()}
        if before := len(sides["before"]):
            warnings.append(
                Notice(
                    "trades_before_cutoff",
                    f"{before:,} of {len(rows):,} trades are from before the model's cut-off, {iso(cutoff)[:10]}, so "
                    f"it may remember how they ended. The totals include them, and the verdict does not.{unproven}",
                )
            )
            if before == len(rows):
                beats_chance, words = False, "Not enough evidence: every trade is from before the model's cut-off."
            elif not score.unreliable:
                share = bill_usd and bill_usd * (1 - before / len(rows))
                beats_chance, later = verdict(split["after"], variants, share)
                words = f"Only trades after the model's cut-off can count. {later}"
    elif model and not all(row.simulated for row in rows):
        warnings.append(unknown_cutoff_warning("filter", unproven))
        if beats_chance:
            words += " The model may remember this period."

    return Variant(
        name=judge.name,
        model=model.name if model else None,
        blind=bool(model and model.blind),
        score=score,
        thresholds=thresholds,
        by_quality=by_quality(answers),
        beats_chance=beats_chance,
        verdict=words,
        answers=answers,
        warnings=tuple(warnings),
        flip_rate_pct=_flip_rate_pct(rows, replayed.rulings, min_quality),
        cutoff=cutoff,
        cutoff_split=split,
        bill=bill(calls) if model else None,
        bill_usd=bill_usd,
    )


def _flip_rate_pct(rows: Sequence[DatasetRow], rulings: Sequence[Sequence[Ruling]], min_quality: int) -> float | None:
    """Of the rows answered more than once, the share that were both approved and vetoed."""
    flips = []
    for row, samples in zip(rows, rulings, strict=True):
        if len(votes := [each.approves(row.direction, min_quality) for each in samples if each.outcome == "ok"]) > 1:
            flips.append(len(set(votes)) > 1)
    return 100 * sum(flips) / len(flips) if flips else None
