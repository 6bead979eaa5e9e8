"""Better, worse or undecided: for the whole gain, and for any part of it."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from edgeproof.errors import NotEnoughDataError
from edgeproof.market.clock import DAY, Floats
from edgeproof.notices import Notice
from edgeproof.results.run import FEW_TRADES
from edgeproof.validation.curves import Curve
from edgeproof.validation.statistics.pairing import Pair
from edgeproof.validation.statistics.significance import BLOCKS, LEAST_STEPS, LEVEL, NOISE, block_sums, estimate
from edgeproof.validation.verdict.result import Verdict

_LEAST_BLOCKS = 10
_LEAST_LOSSES = 10
_MOST_DAYS = 3650
_MOST_RATIO = 1e6


class Assessment(NamedTuple):
    verdict: Verdict
    reason: Notice
    more_days: float | None = None
    p_value: float = 1.0
    lone_p_value: float = 1.0  # had it been the only trial
    interval: tuple[float | None, float | None] = (None, None)
    needed_pct: float | None = None


def settled_by_ruin(baseline: Curve, candidate: Curve, shared: Pair, trades: pl.DataFrame | None) -> Assessment | None:
    """The assessment if either was wiped out. Otherwise they must share enough steps for a test."""
    ruined = [curve.wiped_out and fell(curve, shared) for curve in (candidate, baseline)]
    if any(ruined):
        return _after_ruin(ruined[0], ruined[1], trades)
    if (steps := len(shared.times) - 1) < LEAST_STEPS:
        raise NotEnoughDataError(
            f"Not enough data: {baseline.name} and {candidate.name} share {steps} of the {LEAST_STEPS} steps that a "
            "comparison needs. Backtest a longer period, or record equity more often."
        )
    return None


def fell(curve: Curve, shared: Pair) -> bool:
    """Whether a curve that ends in ruin got there within the shared period."""
    return bool(curve.at(shared.times[-1:])[0] <= max(curve.equity[-1], 0))


def _after_ruin(candidate: bool, baseline: bool, trades: pl.DataFrame | None) -> Assessment:
    if candidate and baseline:
        return Assessment("undecided", Notice("both_wiped_out", "Both were wiped out."))
    if baseline:
        return Assessment(
            "undecided",
            Notice("baseline_wiped_out", "The baseline was wiped out, and outlasting it once does not show an edge."),
        )
    if trades is not None and len(trades) < FEW_TRADES:
        return Assessment(
            "undecided",
            Notice("wiped_out_on_few_trades", "It was wiped out, though too few trades differ to rule out bad luck."),
        )
    return Assessment("worse", Notice("candidate_wiped_out", "It was wiped out, and the baseline was not."))


def allowing_for_hidden_losses(found: Assessment, baseline: Curve, candidate: Curve) -> Assessment:
    """Equity that moves only at exits shows no risk until a loss is closed, so whichever is ahead must have some."""
    ahead = candidate if found.verdict == "better" else baseline
    if found.reason.code not in ("ahead", "behind") or ahead.trades is None:
        return found
    losses = int((ahead.trades.drop_nulls("exit_time")["pnl"] < 0).sum())
    if losses >= _LEAST_LOSSES or not moves_only_at_exits(ahead):
        return found
    reason = (
        f"The equity of {ahead.name} moves only at exits, and it closed only {losses} losing trades, where "
        f"{_LEAST_LOSSES} are needed to show its risk. Give candles with --data."
    )
    return Assessment("undecided", Notice("losses_unseen", reason))


def log_gains(shared: Pair) -> Floats:
    """Log returns add up to the ratio of the final equities, so their test and the gain always agree in sign."""
    return np.diff(np.log(shared.candidate / shared.baseline))


def moves_only_at_exits(curve: Curve) -> bool:
    return any(doubt.code == "equity_at_exits" for doubt in curve.doubts)


def hidden_by_open_trades(baseline: Curve, candidate: Curve, shared: Pair) -> Assessment | None:
    """Where equity moves only at exits, a strategy that never closes a loser seems never to lose.

    A trade that is shorter than a block only moves its result a little in time, which the test allows for.
    """
    first, last = shared.times[[0, -1]].tolist()
    entry, exit_ = (pl.col(name).to_physical() for name in ("entry_time", "exit_time"))
    is_hidden = (entry < last - (last - first) // BLOCKS) & (exit_.is_null() | (exit_ > last))
    for curve in (candidate, baseline):
        if moves_only_at_exits(curve) and curve.trades is not None and len(curve.trades.filter(is_hidden)):
            text = (
                f"{curve.name} has long held a trade whose result is not in its equity. Give its candles as the data."
            )
            return Assessment("undecided", Notice("open_trade_hidden", text))
    return None


def assess(
    gains: Floats, shared: Pair, trades: pl.DataFrame | None, trials: float, seed: int, *, asking_again: float = 1
) -> Assessment:
    """Tests the sum of `gains`, one for each step, as the best of so many independent `trials`.

    The trials will cost `asking_again` times as much when there is more data.
    """
    differences = np.where(np.abs(gains) < NOISE, 0, gains)
    if not differences.any():
        return Assessment("undecided", Notice("same_returns", "The two curves have the same return at every step."))

    found = estimate(differences, seed)
    low, high = found.interval(trials)
    days = int(shared.times[-1] - shared.times[0]) / DAY
    # The error grows with the root of time, and a real gain grows with time itself.
    bound = found.interval(trials * asking_again)[0 if found.total > 0 else 1]
    growth = ((found.total - bound) / (abs(found.total) + NOISE)) ** 2
    if shortage := _shortage(differences, trades):
        reason, least_growth = shortage
        return Assessment("undecided", reason, _more_days(days, max(growth, least_growth)))

    interval = (_in_points(low, shared), _in_points(high, shared))
    p_value = found.p_value(trials)
    figures = (p_value, found.p_value(1), interval, _in_points(found.total - low, shared))
    if p_value < LEVEL:
        return Assessment("better", Notice("ahead", "It is ahead by more than luck explains."), None, *figures)
    if high < 0:
        return Assessment("worse", Notice("behind", "It is behind by more than luck explains."), None, *figures)
    reason = Notice("within_luck", "The difference is no more than luck could explain.")
    return Assessment("undecided", reason, _more_days(days, growth), *figures)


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
