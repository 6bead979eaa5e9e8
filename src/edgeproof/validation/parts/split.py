"""Splits a gain into size, costs, market and skill.

At each step, a side's return is `passive + timing - costs`. With the baseline scaled by `k` to the candidate's average
exposure, the candidate's return less the scaled baseline's is the market, the skill and the costs saved.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeproof.market.clock import Floats, Times
from edgeproof.notices import Notice
from edgeproof.results.exposure import moves_of
from edgeproof.validation.curves import CRUMBS, Curve
from edgeproof.validation.parts.sides import (
    Side,
    estimated,
    knows_costs,
    log_returns,
    measured,
    shared_benchmark,
    shared_clock,
    slope,
)
from edgeproof.validation.statistics.pairing import Pair
from edgeproof.validation.statistics.significance import LEAST_STEPS, NOISE

# Positions drift with prices and fill inside steps, so the scale is known only to about this share.
_SCALE_ERROR = 0.02
# A baseline that seldom trades is scaled up only until it swings this many times as much as the candidate.
_MOST_SWING = 2.0
_NO_EXPOSURE, _MOST_LOG_GROWTH = 1e-9, 20


@dataclass(frozen=True, eq=False, kw_only=True)
class GainSplit:
    """The parts are in points, and those that are known add up to the gain. An unknown one is None, and is in `skill`.

    `skill` and `costs` are the series to test, with a value for each of the pair's steps. They are None where there is
    nothing to test: after a ruin, or on too short a period. Each adds up to no more than the data shows for sure.
    """

    size_pct: float
    costs_pct: float | None
    market_pct: float | None
    skill_pct: float
    scale: float | None  # what the baseline was multiplied by, or None if it held nothing
    baseline_exposure_pct: float | None  # average positions over equity. None if the scale came from volatility
    exposure_pct: float | None
    skill: Floats | None
    costs: Floats | None
    warnings: tuple[Notice, ...]

    @property
    def parts_pct(self) -> dict[str, float | None]:
        return {"size": self.size_pct, "costs": self.costs_pct, "market": self.market_pct, "skill": self.skill_pct}


def split(baseline: Curve, candidate: Curve, shared: Pair) -> GainSplit:
    clock = shared_clock(shared.times, baseline, candidate)
    # After a ruin one side holds nothing, so whatever the other still does is a matter of size.
    rows = np.searchsorted(shared.times, clock)
    alive = np.minimum(shared.baseline[rows], shared.candidate[rows]) > CRUMBS
    clock = clock if alive.all() else clock[: alive.argmin() + 1]
    gain_pct = 100 * float(shared.candidate[-1] - shared.baseline[-1])
    if len(clock) < 2:  # one was ruined at once
        clock = shared.times[0] + np.arange(2)

    if baseline.exposure is not None and candidate.exposure is not None:
        old, new = measured(baseline, baseline.exposure, clock), measured(candidate, candidate.exposure, clock)
        is_measured = has_costs = has_market = True
    else:
        benchmark = shared_benchmark(baseline, candidate)
        moves = None if benchmark is None else moves_of(benchmark.at(clock))
        is_measured, has_costs, has_market = False, knows_costs(baseline) and knows_costs(candidate), moves is not None
        old, new = (estimated(curve, clock, moves, with_costs=has_costs) for curve in (baseline, candidate))
    scale = _scale(old, new, is_measured)
    k = 1.0 if scale is None else scale

    costs, market, skill = k * old.costs - new.costs, new.passive - k * old.passive, new.timing - k * old.timing
    stages = np.cumsum([k * old.returns, costs, market, skill], axis=0)
    costs_log, market_log, skill_log = np.diff(log_returns(stages).sum(axis=1)).tolist()
    # Swings cost a compounding account. Skill pays for any that it adds, and gets no credit for calming them.
    skill_total = min(skill_log, float(skill.sum()))
    if not is_measured:
        skill_total = _nearest_zero([skill_total, *_at_other_sizes(old, new, k)])
    logs, final = (costs_log, market_log, skill_total), float(shared.candidate[-1])
    points = _points_for_each(sum(logs), final if final > CRUMBS else math.exp(log_returns(new.returns).sum()))
    costs_pct, market_pct, skill_pct = (points * part + 0.0 for part in logs)

    readings = [skill_log, *_other_readings(old, new, k, is_measured)]
    costs_error = _SCALE_ERROR * k * float(np.abs(old.costs).sum())
    testable = alive.all() and len(clock) > LEAST_STEPS
    skill, costs = _surest(skill, readings), _surest(costs, [costs.sum() - costs_error, costs.sum() + costs_error])
    return GainSplit(
        size_pct=gain_pct - costs_pct - market_pct - skill_pct,
        costs_pct=costs_pct if has_costs else None,
        market_pct=market_pct if has_market else None,
        skill_pct=skill_pct,
        scale=scale,
        baseline_exposure_pct=100 * old.exposure if is_measured else None,
        exposure_pct=100 * new.exposure if is_measured else None,
        skill=_on_steps(skill, clock, shared.times) if testable else None,
        costs=_on_steps(costs, clock, shared.times) if testable and has_costs else None,
        warnings=() if is_measured else (_estimated_warning(has_costs, has_market),),
    )


def _scale(old: Side, new: Side, is_measured: bool) -> float | None:
    # Around zero and not around the mean, since a yield has a size but hardly varies.
    old_swing, new_swing = (float(np.linalg.norm(side.returns + side.costs)) for side in (old, new))
    if not is_measured:
        return new_swing / old_swing if old_swing > NOISE else None
    if old.exposure < _NO_EXPOSURE:
        return None
    return min(max(new.exposure, 0) / old.exposure, max(1, _MOST_SWING * new_swing / max(old_swing, NOISE)))


def _points_for_each(parts: float, candidate: float) -> float:
    """Points for each unit of log growth, between the candidate without these parts and the candidate with them."""
    return 100 * candidate * (-math.expm1(min(-parts, _MOST_LOG_GROWTH)) / parts if parts else 1)


def _other_readings(old: Side, new: Side, k: float, is_measured: bool) -> list[float]:
    """The total skill, measured in other ways that are as reasonable."""
    ours, theirs = float(new.timing.sum()), float(old.timing.sum())
    error = _SCALE_ERROR * k * (abs(theirs) + float(np.linalg.norm(old.returns)))
    readings = [ours - k * theirs - error, ours - k * theirs + error]
    if is_measured:
        # Whoever buys dips holds more where prices ended lower. An average over the whole period knows that end, and
        # shows skill in a random walk (Stambaugh 1999, "Predictive regressions"). An average so far does not.
        hindsight = (new.passive - new.passive_so_far) - k * (old.passive - old.passive_so_far)
        return [*readings, ours - k * theirs + float(hindsight.sum())]
    return [*readings, *_at_other_sizes(old, new, k), ours - slope(new.timing, old.timing) * theirs]


def _at_other_sizes(old: Side, new: Side, k: float) -> list[float]:
    """The total skill, if `k` times the volatility came from the number of trades, or from scaling log returns."""
    ours, theirs = float(new.timing.sum()), float(old.timing.sum())
    our_drag, their_drag = (float((log_returns(side.returns) - side.returns).sum()) for side in (new, old))
    return [ours - k * k * theirs, ours + our_drag - k * (theirs + their_drag)]


def _nearest_zero(readings: Sequence[float]) -> float:
    """Zero if they differ in sign."""
    return min(max(0, min(readings)), max(readings))


def _surest(series: Floats, readings: Sequence[float]) -> Floats:
    """`series`, changed to add up to whichever is nearest zero of its own total and the other readings."""
    total = float(series.sum())
    size: Floats = np.abs(series)
    if size.max() < NOISE:
        return np.zeros(len(series))
    return series - (total - _nearest_zero([total, *readings])) * size / float(size.sum())


def _on_steps(series: Floats, clock: Times, times: Times) -> Floats:
    steps = np.zeros(len(times) - 1)
    steps[np.searchsorted(times, clock[1:]) - 1] = np.where(np.abs(series) < NOISE, 0, series)
    return steps


def _estimated_warning(has_costs: bool, has_market: bool) -> Notice:
    unknown = [
        name for name, known in (("saved costs", has_costs), ("the market's rise or fall", has_market)) if not known
    ]
    rest = f" What is called skill may be {' or '.join(unknown)}." if unknown else ""
    return Notice(
        "parts_estimated",
        f"The positions of one side are unknown, so the parts of the gain are estimated from the curves.{rest}",
    )
