"""What a filter's rulings on past trades come to."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from edgeproof.ai_filters.judge import QUALITIES
from edgeproof.ai_filters.luck import shift_test, wilson_interval_pct
from edgeproof.llm.bill import TOLERATED_FAILURES_PCT
from edgeproof.market.clock import Floats
from edgeproof.results.run import FEW_TRADES

SIGNIFICANCE = 0.05
FEWEST_APPROVED = 10


@dataclass(frozen=True)
class Score:
    """A filter at one threshold. Rows that it failed to answer count in `errors`, and in nothing else."""

    min_quality: int
    answered: int
    errors: int
    approved: int
    tp: int
    fp: int
    tn: int
    fn: int
    approval_rate_pct: float | None
    precision_pct: float | None
    precision_low_pct: float | None
    precision_high_pct: float | None
    win_rate_pct: float | None
    disagreement_rate_pct: float | None
    abstention_rate_pct: float | None
    profit_all: float
    profit_approved: float
    expectancy_all: float | None
    expectancy_approved: float | None
    expectancy_per_signal: float | None
    p_value: float | None
    p_value_adjusted: float | None  # allows for the thresholds and the variants tried
    p_value_basis: str

    @property
    def unreliable(self) -> bool:
        return 100 * self.errors > TOLERATED_FAILURES_PCT * (self.answered + self.errors)


@dataclass(frozen=True)
class QualityScore:
    """The trades that got exactly this quality, in the signal's direction."""

    quality: int
    trades: int
    wins: int
    precision_pct: float | None
    precision_low_pct: float | None
    precision_high_pct: float | None
    expectancy: float | None


def agrees() -> pl.Expr:
    return pl.col("answer") == pl.col("direction")


def scores(answers: pl.DataFrame, variants: int = 1) -> tuple[Score, ...]:
    """A score for each threshold. `answers` is in order of time."""
    rows = answers.filter(pl.col("outcome") == "ok")
    count, profit = len(rows), rows["profit"].to_numpy()
    wins, abstentions = profit > 0, int((rows["answer"] == "NONE").sum())
    opposed = count - abstentions - len(rows.filter(agrees()))
    grades = rows.select(pl.when(agrees()).then("quality").otherwise(0)).to_series().to_numpy()
    approvals = grades >= np.array(QUALITIES)[:, None]
    # In money, a filter could look good just for approving while the account was large.
    staked = not rows["stake"].has_nulls()
    results = profit / rows["stake"].to_numpy() if staked else profit
    raw, adjusted = shift_test(results, approvals) if count else ([1.0] * len(QUALITIES),) * 2

    def score(at: int) -> Score:
        approved = approvals[at]
        taken, tp, fn = int(approved.sum()), int((approved & wins).sum()), int((~approved & wins).sum())
        low, high = wilson_interval_pct(tp, taken)
        return Score(
            min_quality=QUALITIES[at],
            answered=count,
            errors=len(answers) - count,
            approved=taken,
            tp=tp,
            fp=taken - tp,
            tn=count - taken - fn,
            fn=fn,
            approval_rate_pct=_pct(taken, count),
            precision_pct=_pct(tp, taken),
            precision_low_pct=low,
            precision_high_pct=high,
            win_rate_pct=_pct(tp + fn, count),
            disagreement_rate_pct=_pct(opposed, count),
            abstention_rate_pct=_pct(abstentions, count),
            profit_all=float(profit.sum()),
            profit_approved=float(profit[approved].sum()),
            expectancy_all=_mean(profit),
            expectancy_approved=_mean(profit[approved]),
            expectancy_per_signal=_mean(np.where(approved, profit, 0.0)),
            p_value=float(raw[at]) if count else None,
            p_value_adjusted=min(1.0, variants * float(adjusted[at])) if count else None,
            p_value_basis="return" if staked else "profit",
        )

    return tuple(map(score, range(len(QUALITIES))))


def by_quality(answers: pl.DataFrame) -> tuple[QualityScore, ...]:
    def score(quality: int) -> QualityScore:
        profit = answers.filter(agrees(), pl.col("quality") == quality)["profit"].to_numpy()
        count, wins = len(profit), int((profit > 0).sum())
        low, high = wilson_interval_pct(wins, count)
        return QualityScore(quality, count, wins, _pct(wins, count), low, high, _mean(profit))

    return tuple(map(score, QUALITIES))


def verdict(score: Score, variants: int, bill_usd: float | None) -> tuple[bool, str]:
    """Whether the filter is shown to beat chance, and that in words."""
    count, approved, adjusted = score.answered, score.approved, score.p_value_adjusted
    if score.unreliable or score.p_value is None or adjusted is None:
        return (
            False,
            f"Unreliable: {score.errors:,} of {count + score.errors:,} answers failed, so there is no verdict.",
        )
    if approved in (0, count):
        return False, f"Not enough evidence: the filter approves {'every' if approved else 'no'} trade."
    tried = "the five thresholds" + (f" and {variants} variants" if variants > 1 else "")
    odds = (
        f"A random filter that approves {approved:,} of {count:,} trades does as well {_often(score.p_value)} of the "
        f"time, or {_often(adjusted)} allowing for {tried} tried."
    )
    if count < FEW_TRADES or approved < FEWEST_APPROVED:
        return False, f"Not enough evidence: it takes {FEW_TRADES} trades with {FEWEST_APPROVED} approved. {odds}"
    if adjusted > SIGNIFICANCE:
        return False, f"Not enough evidence that the filter beats chance. {odds}"
    if score.profit_approved <= 0:
        catch = ", but the trades that it approves still make no money"
    elif score.profit_approved <= (bill_usd or 0):
        catch = ", but the model's bill takes all the profit"
    elif score.profit_approved - (bill_usd or 0) < score.profit_all:
        catch = ", but taking every trade made more in all"
    else:
        catch = ""
    return True, f"The filter picks better than chance{catch}. {odds}"


def _often(chance: float) -> str:
    return "under 0.1%" if chance < 0.001 else f"{100 * chance:.1f}%" if chance < 0.1 else f"{100 * chance:.0f}%"


def _pct(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
