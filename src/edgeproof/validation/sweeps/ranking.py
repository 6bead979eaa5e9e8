"""Picks the winner over the whole period, and says how much of it is luck."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
import polars as pl

from edgeproof.errors import NotEnoughDataError
from edgeproof.market.clock import Floats
from edgeproof.notices import Notice
from edgeproof.results.builder import equity_frame
from edgeproof.results.run import FEW_TRADES, Run
from edgeproof.validation.statistics import overfitting
from edgeproof.validation.sweeps.grid import Axes, Combination, is_ordered
from edgeproof.validation.sweeps.results import CONFIDENCE_PCT, Ranking, SweepRow, Verdict, WalkForward
from edgeproof.validation.sweeps.trials import Clock, SweepTerms, Trial
from edgeproof.validation.sweeps.winners import in_full

_SAMPLED_NEIGHBOURS = 4


class Tried(NamedTuple):
    combination: Combination
    trial: Trial


@dataclass(frozen=True)
class SweepFinding:
    winner: Combination
    run: Run | None  # the winner's, over the whole period
    verdict: Verdict
    explanation: str
    figures: Ranking | WalkForward
    equity: pl.DataFrame
    warnings: Sequence[Notice]


def rank(
    tried: Sequence[Tried], sharpes: Floats, trials: int, axes: Axes, terms: SweepTerms, clock: Clock, *, sampled: bool
) -> SweepFinding:
    """`trials` counts those of earlier sweeps too, and `sharpes` has those that ran on the same terms as these."""
    # An account that was wiped out can still have a good mean return.
    ordered = sorted(tried, key=lambda each: (each.trial.sharpe is None, each.trial.equity[-1] <= 0, -_sharpe(each)))
    winner, best = ordered[0]
    if best.sharpe is None:
        raise NotEnoughDataError("No combination made a trade. Backtest one of them: its funnel shows why.")
    run, cash = in_full(winner, terms), terms.setup().settings.cash
    whole = Trial.of_run(run, clock.marks) if run else best
    moving = {each.key: trial.equity for each, trial in tried if trial.sharpe is not None}
    returns = np.column_stack([overfitting.returns_of(equity, cash) for equity in moving.values()])
    hurdle = overfitting.luck_sharpe(sharpes, trials, len(returns))
    probability = overfitting.overfitting_probability(returns)
    near = _neighbours(winner, ordered, axes, sampled)

    def row(each: Tried) -> SweepRow:
        trial = each.trial
        sharpe = None if trial.sharpe is None else clock.yearly(trial.sharpe)
        return SweepRow(each.combination.params, sharpe, trial.return_pct, trial.max_drawdown_pct, trial.trades)

    ranking = Ranking(
        rows=tuple(map(row, ordered)),
        neighbours=tuple(map(row, near)),
        neighbours_sharpe=clock.yearly(median(map(_sharpe, near))) if near else None,
        luck_sharpe=clock.yearly(hurdle),
        deflated_sharpe_pct=100 * overfitting.chance_above(overfitting.returns_of(best.equity, cash), hurdle),
        overfitting_pct=None if probability is None else 100 * probability,
        benchmark=whole.benchmark,
        chunk=best.chunk,
    )
    verdict, explanation = _verdict(ranking, trials, winner.strategy.has_entries)
    curve = equity_frame(np.append(clock.first, np.minimum(clock.marks, clock.last)), np.append(cash, best.equity))
    return SweepFinding(winner, run, verdict, explanation, ranking, curve, whole.warnings or ())


def _sharpe(each: Tried) -> float:
    return each.trial.sharpe or 0.0


def _neighbours(winner: Combination, tried: Sequence[Tried], axes: Axes, sampled: bool) -> list[Tried]:
    """Those that are one step away in one parameter. A sample may lack them, so its nearest stand in."""
    ordered = [is_ordered(values) for values in axes.values()]

    def steps(each: Tried) -> int:
        places = zip(each.combination.place, winner.place, ordered, strict=True)
        return sum(abs(own - best) if in_order else own != best for own, best, in_order in places)

    distances = sorted(filter(None, map(steps, tried)))
    # All at the same distance are taken, so that the choice cannot favour the better ones.
    reach = max(distances[:_SAMPLED_NEIGHBOURS], default=1) if sampled else 1
    return [each for each in tried if 0 < steps(each) <= reach]


def _verdict(ranking: Ranking, trials: int, has_entries: bool) -> tuple[Verdict, str]:
    best = ranking.rows[0]
    sharpe = best.sharpe or 0.0
    if best.return_pct <= 0:
        return "luck", "No edge over cash was found: even the winner lost money."
    if ranking.deflated_sharpe_pct < CONFIDENCE_PCT:
        return "luck", (
            f"The winner's edge over cash is not proven. The best of {trials:,} unrelated trials with no edge would "
            f"have a Sharpe ratio near {ranking.luck_sharpe:.2f}, and its {sharpe:.2f} is not clearly above that."
        )
    doubts = []
    if (ranking.overfitting_pct or 0) >= 50:
        doubts.append("the best on one half of the data is usually no better than the median on the other")
    if ranking.neighbours_sharpe is None:
        doubts.append("it has no neighbours to compare with")
    elif ranking.neighbours_sharpe < sharpe / 2:
        doubts.append("its neighbours keep less than half of its Sharpe ratio")
    if has_entries and best.trades < FEW_TRADES:
        doubts.append(f"it made fewer than {FEW_TRADES} trades")
    clear = f"Against cash, the winner is clearly above what luck would give the best of {trials:,} trials"
    if doubts:
        return "fragile", f"{clear}, but these exact values are fragile: {'; '.join(doubts)}."
    return "holds", f"{clear}, and its neighbours do well too. It was chosen on this data, so expect less from it."
