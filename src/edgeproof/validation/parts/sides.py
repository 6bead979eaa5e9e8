"""One side of a comparison, step by step: what it returned, what it paid, and what the market alone gave it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from edgeproof.market.clock import Floats, Times, times_of
from edgeproof.results.exposure import coarse_times, has_costs, moves_of, trade_costs
from edgeproof.validation.curves import CRUMBS, Curve


@dataclass(frozen=True, eq=False, kw_only=True)
class Side:
    """Each array has a value for each step, as a share of the equity at its start. What is unknown is zero."""

    returns: Floats
    costs: Floats
    passive: Floats  # what its average positions would have made, held throughout
    passive_so_far: Floats  # the same, with the averages as they stood before each step
    exposure: float = 0.0  # its average positions, long and short together

    @property
    def timing(self) -> Floats:
        return self.returns + self.costs - self.passive


def shared_clock(times: Times, *curves: Curve) -> Times:
    """Those of `times` on the coarsest clock that any of the curves' exposures has."""
    clocks = [coarse_times(times)]
    for curve in curves:
        if curve.exposure is not None and len(curve.exposure):
            marks = coarse_times(curve.times)
            rows = np.searchsorted(times, marks[marks >= times[0]], side="right") - 1
            clocks.append(times[np.unique([0, *rows, len(times) - 1])])
    return min(clocks, key=len)


def shared_benchmark(baseline: Curve, candidate: Curve) -> Curve | None:
    """The candidate's, unless it has none or was wiped out, which ends its benchmark too."""
    first, second = (baseline, candidate) if candidate.wiped_out else (candidate, baseline)
    return first.benchmark or second.benchmark


def measured(curve: Curve, exposure: pl.DataFrame, clock: Times) -> Side:
    """Positions enter only as averages. So nothing is assumed about when, inside a step, a stop or a target filled."""
    equity, lengths = curve.at(clock), np.diff(clock)
    costs, gross, passive, passive_so_far = np.zeros((4, len(lengths)))
    for rows in exposure.partition_by("symbol"):
        times = np.append(times_of(rows["start"])[0], times_of(rows["end"]))
        listed = np.diff(np.clip(clock, times[0], times[-1]))
        if not listed.any():
            continue
        net, held = (_onto(clock, times, rows[name].to_numpy() * np.diff(times)) for name in ("net_usd", "gross_usd"))
        costs += _onto(clock, times, rows["costs_usd"].to_numpy())
        gross += held
        # A symbol's average is taken over the time in which it could be held.
        averages = np.cumsum(net / equity[:-1]) / np.maximum(np.cumsum(listed), 1)
        moves = np.expm1(_onto(clock, times, log_returns(rows["move_pct"].to_numpy() / 100)))
        passive += averages[-1] * moves
        passive_so_far += np.where(np.cumsum(listed) > listed, np.roll(averages, 1), averages) * moves
    return Side(
        returns=moves_of(np.maximum(equity, 0)),
        costs=costs / equity[:-1],
        passive=passive,
        passive_so_far=passive_so_far,
        exposure=float((gross / equity[:-1]).sum() / lengths.sum()),
    )


def estimated(curve: Curve, clock: Times, market: Floats | None, *, with_costs: bool) -> Side:
    """For a curve whose positions are unknown. Its average position in `market` is found by regression."""
    equity = curve.at(clock)
    returns = moves_of(np.maximum(equity, 0))
    costs = passive = np.zeros(len(returns))
    if with_costs and curve.trades is not None:
        costs = trade_costs(curve.trades, np.append(clock, max(clock[-1] + 1, curve.times[-1])))[:-1] / equity[:-1]
    if market is not None:
        passive = slope(returns - returns.mean(), market - market.mean()) * market
    return Side(returns=returns, costs=costs, passive=passive, passive_so_far=passive)


def knows_costs(curve: Curve) -> bool:
    return curve.trades is not None and has_costs(curve.trades)


def slope(values: Floats, on: Floats) -> float:
    return float(values @ on / (on @ on)) if on.any() else 0.0


def log_returns(returns: Floats) -> Floats:
    """A step that loses everything counts as leaving crumbs."""
    logs: Floats = np.log(np.maximum(1 + returns, CRUMBS))
    return logs


def _onto(clock: Times, times: Times, amounts: Floats) -> Floats:
    """Amounts in the steps between `times`, as amounts in the steps of `clock`."""
    so_far: Floats = np.interp(clock, times, np.append(0, np.cumsum(amounts)))
    return np.diff(so_far)
