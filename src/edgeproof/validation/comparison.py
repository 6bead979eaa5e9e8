"""Is a candidate really better than the baseline, or could luck explain the difference?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.market.clock import DAY, Floats, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.run import FEW_TRADES
from edgeproof.validation.curves import Curve, CurveSource, read_curve
from edgeproof.validation.statistics.pairing import Pair, differing_trades, pair
from edgeproof.validation.statistics.significance import BLOCKS, LEAST_STEPS, LEVEL, NOISE, block_sums, estimate

Verdict = Literal["better", "worse", "undecided"]

_LEAST_BLOCKS = 10
_MOST_TRIALS = 10**12
_MOST_DAYS = 3650
_MOST_RATIO = 1e6


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One candidate against the baseline, over the period that they share. Gains are in percentage points."""

    name: str
    baseline: str
    verdict: Verdict
    reason: Notice
    return_pct: float
    baseline_return_pct: float
    gain_pct: float
    interval_low_pct: float | None
    interval_high_pct: float | None
    p_value: float  # of "no better", adjusted for `trials`; 1 where nothing could be tested
    more_days: float | None
    trials: int
    differing_trades: int | None
    steps: int
    start: datetime
    end: datetime
    simulated: bool
    warnings: tuple[Notice, ...]


class _Finding(NamedTuple):
    verdict: Verdict
    reason: Notice
    more_days: float | None = None
    p_value: float = 1.0
    interval: tuple[float | None, float | None] = (None, None)


def compare(
    baseline: CurveSource, candidates: CurveSource | Sequence[CurveSource], prior_trials: int = 0, seed: int = 0
) -> list[Comparison]:
    """Judges each candidate against the baseline. With no edge, at most 5% of calls find any of them better.

    Each is a run, a frame of `time` and `equity`, or the path of a saved run or of a CSV or Parquet curve.
    `prior_trials` counts the other candidates that were tried on this data, however briefly.
    """
    if isinstance(candidates, str) or not isinstance(candidates, Sequence):
        candidates = [candidates]
    if not candidates:
        raise InputError("There is no candidate to compare. Give at least one.")
    if not (isinstance(prior_trials, Integral) and 0 <= prior_trials <= _MOST_TRIALS):
        raise InputError(f"prior_trials: {prior_trials!r} is not allowed. Give a whole number from 0 to a trillion.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed: {seed!r} is not allowed. Give a whole number, 0 or more.")
    base = read_curve(baseline, "the baseline")
    curves = [read_curve(source, f"candidate {number}") for number, source in enumerate(candidates, 1)]
    return [_compare(base, curve, len(curves) + int(prior_trials), int(seed)) for curve in curves]


def _compare(baseline: Curve, candidate: Curve, trials: int, seed: int) -> Comparison:
    shared = pair(baseline, candidate)
    trades = differing_trades(baseline, candidate, shared.times)
    steps = len(shared.times) - 1
    ruined = [curve for curve in (candidate, baseline) if curve.wiped_out and _fell(curve, shared)]
    if ruined:
        finding = _after_ruin(candidate in ruined, baseline in ruined, trades)
    elif steps < LEAST_STEPS:
        raise NotEnoughDataError(
            f"Not enough data: {baseline.name} and {candidate.name} share {steps} of the {LEAST_STEPS} steps that a "
            "comparison needs. Backtest a longer period, or record equity more often."
        )
    else:
        finding = _judge(shared, trades, trials, seed)
    return Comparison(
        name=candidate.name,
        baseline=baseline.name,
        verdict=finding.verdict,
        reason=finding.reason,
        return_pct=100 * float(shared.candidate[-1] - 1),
        baseline_return_pct=100 * float(shared.baseline[-1] - 1),
        gain_pct=100 * float(shared.candidate[-1] - shared.baseline[-1]),
        interval_low_pct=finding.interval[0],
        interval_high_pct=finding.interval[1],
        p_value=finding.p_value,
        more_days=finding.more_days,
        trials=trials,
        differing_trades=None if trades is None else len(trades),
        steps=steps,
        start=to_datetime(shared.start),
        end=to_datetime(shared.times[-1]),
        simulated=baseline.simulated or candidate.simulated,
        warnings=tuple(warning for curve in (baseline, candidate) for warning in _warnings(curve, shared)),
    )


def _fell(curve: Curve, shared: Pair) -> bool:
    """Whether a curve that ends in ruin got there within the shared period."""
    return bool(curve.at(shared.times[-1:])[0] <= max(curve.equity[-1], 0))


def _after_ruin(candidate: bool, baseline: bool, trades: pl.DataFrame | None) -> _Finding:
    if candidate and baseline:
        return _Finding("undecided", Notice("both_wiped_out", "Both were wiped out."))
    if baseline:
        return _Finding(
            "undecided",
            Notice("baseline_wiped_out", "The baseline was wiped out, and outlasting it once does not show an edge."),
        )
    if trades is not None and len(trades) < FEW_TRADES:
        return _Finding(
            "undecided",
            Notice("wiped_out_on_few_trades", "It was wiped out, though too few trades differ to rule out bad luck."),
        )
    return _Finding("worse", Notice("candidate_wiped_out", "It was wiped out, and the baseline was not."))


def _judge(shared: Pair, trades: pl.DataFrame | None, trials: int, seed: int) -> _Finding:
    # Log returns add up to the ratio of the final equities, so the test and the gain always agree in sign.
    differences = np.diff(np.log(shared.candidate / shared.baseline))
    differences[np.abs(differences) < NOISE] = 0
    if not differences.any():
        return _Finding("undecided", Notice("same_returns", "The two curves have the same return at every step."))

    found = estimate(differences, seed)
    low, high = found.interval(trials)
    days = int(shared.times[-1] - shared.times[0]) / DAY
    # The error grows with the root of time, and a real gain grows with time itself.
    growth = ((found.total - (low if found.total > 0 else high)) / (abs(found.total) + NOISE)) ** 2
    if shortage := _shortage(differences, trades):
        reason, least_growth = shortage
        return _Finding("undecided", reason, _more_days(days, max(growth, least_growth)))

    interval = (_in_points(low, shared), _in_points(high, shared))
    p_value, luck = found.p_value(trials), "luck" if trials == 1 else f"luck in {trials:,} trials"
    if p_value < LEVEL:
        return _Finding(
            "better", Notice("ahead", f"It is ahead by more than {luck} explains."), None, p_value, interval
        )
    if high < 0:
        return _Finding(
            "worse", Notice("behind", f"It is behind by more than {luck} explains."), None, p_value, interval
        )
    reason = Notice("within_luck", f"The difference is no more than {luck} could explain.")
    return _Finding("undecided", reason, _more_days(days, growth), p_value, interval)


def _in_points(log_ratio: float, shared: Pair) -> float | None:
    """A bound on the gain, given the baseline's return. One that is absurdly far above the gain bounds nothing."""
    if log_ratio > math.log(_MOST_RATIO * max(1, shared.candidate[-1] / shared.baseline[-1])):
        return None
    return 100 * float(shared.baseline[-1]) * math.expm1(log_ratio)


def _shortage(differences: Floats, trades: pl.DataFrame | None) -> tuple[Notice, float] | None:
    """Why the two differ too seldom to judge, and how many times the data would mend that."""
    if trades is not None and len(trades) < FEW_TRADES:
        # Positions that are never closed do not multiply with time.
        closed = int(trades["closed"].sum())
        growth = 1 + (FEW_TRADES - len(trades)) / closed if closed else math.inf
        reason = f"Too few trades differ: {len(trades)}, where a verdict needs {FEW_TRADES}."
        return Notice("few_differing_trades", reason), growth
    if (steps := int(np.count_nonzero(differences))) < FEW_TRADES:
        reason = f"Too few steps differ: {steps}, where a verdict needs {FEW_TRADES}."
        return Notice("few_differing_steps", reason), FEW_TRADES / steps
    if (blocks := int(np.count_nonzero(block_sums(np.abs(differences))))) < _LEAST_BLOCKS:
        reason = f"The curves differ in only {blocks} of {BLOCKS} parts of the period, where a verdict needs"
        return Notice("few_differing_blocks", f"{reason} {_LEAST_BLOCKS}."), _LEAST_BLOCKS / blocks
    return None


def _more_days(days: float, growth: float) -> float | None:
    more = days * (growth - 1)
    return float(max(1, math.ceil(float(f"{more:.2g}")))) if more <= _MOST_DAYS else None


def _warnings(curve: Curve, shared: Pair) -> Iterator[Notice]:
    yield from (doubt.about(curve.name) for doubt in curve.doubts)
    if not curve.complete:
        yield Notice("unfinished_run", f"{curve.name} is an unfinished run.")
    first, last = shared.times[[0, -1]]
    if curve.wiped_out and not _fell(curve, shared):
        yield Notice("wiped_out_later", f"{curve.name} was wiped out after the period compared.")
    elif np.count_nonzero((curve.times < first) | (curve.times > last)) > 1:
        yield Notice(
            "partly_shared_period",
            f"{curve.name} runs from {iso(curve.start)} to {iso(curve.times[-1])}, "
            f"but only {iso(shared.start)} to {iso(last)} is shared and compared.",
        )
