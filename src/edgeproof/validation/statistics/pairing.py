"""Sets two curves side by side: one period, one clock, and the trades in which they differ."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import NEVER, Floats, Times, iso, times_of
from edgeproof.validation.curves import Curve

# After one different trade, compounding changes every later stake a little, and its price impact with it.
_SAME_SIZE, _SAME_RETURN_PCT = 0.1, 0.05


@dataclass(frozen=True, eq=False)
class Pair:
    """Both equities at each of `times`, as multiples of what they were at the first."""

    start: int
    times: Times
    baseline: Floats
    candidate: Floats


def pair(baseline: Curve, candidate: Curve) -> Pair:
    curves = (baseline, candidate)
    first = max(int(curve.times[0]) for curve in curves)
    apart = max(curve.start for curve in curves) >= min(curve.times[-1] for curve in curves)
    if apart and all(len(curve.times) > 1 for curve in curves):
        spans = " and ".join(f"{curve.name} from {iso(curve.start)} to {iso(curve.times[-1])}" for curve in curves)
        raise InputError(f"The curves do not overlap: they run {spans}. Backtest both on the same period.")

    # A curve that was wiped out stays where it fell for as long as the other goes on.
    alive = [curve for curve in curves if not curve.wiped_out] or [max(curves, key=lambda curve: curve.times[-1])]
    last = min(curve.times[-1] for curve in alive)
    # On the finer clock, the coarser curve would seem to stand still and then jump.
    times = min((curve.times[(curve.times >= first) & (curve.times <= last)] for curve in alive), key=len)
    if not len(times) or any(curve.at(times[:1])[0] <= 0 for curve in curves):
        times = np.append(first, times[times > first])
    start = max(int(times[0]), baseline.start, candidate.start)
    before, after = baseline.at(times), candidate.at(times)
    if min(before[0], after[0]) <= 0:
        raise InputError(
            f"The curves do not overlap: {curves[int(before[0] > 0)].name} was wiped out before {iso(start)}, "
            "when the other starts. Backtest both on the same period."
        )
    return Pair(start, times, before / before[0], after / after[0])


def differing_trades(baseline: Curve, candidate: Curve, times: Times) -> pl.DataFrame | None:
    """Entries that only one side made, or that differ in exit, result or size. `closed` says whether each has ended."""
    if baseline.trades is None or candidate.trades is None:
        return None

    def same(name: str, within: pl.Expr | float) -> pl.Expr:
        return (pl.col(name) - pl.col(f"{name}_right")).abs() <= within

    same_size = same("stake", _SAME_SIZE * pl.col("stake")) | same("share", _SAME_SIZE * pl.col("share"))
    # Another tool's trade may state no stake, and then its profit stands for both its size and its return.
    same_pnl = same("pnl", _SAME_SIZE * pl.col("pnl").abs()).fill_null(True)
    alike = same("exit", 0) & (same("return_pct", _SAME_RETURN_PCT) & same_size).fill_null(same_pnl)
    ours, theirs = _within(baseline, baseline.trades, times), _within(candidate, candidate.trades, times)
    both = ours.join(theirs, on=["symbol", "side", "entry", "part"], how="full", nulls_equal=True)
    return both.filter(~alike.fill_null(False)).select(closed=pl.min_horizontal("exit", "exit_right") < NEVER)


def _within(curve: Curve, trades: pl.DataFrame, times: Times) -> pl.DataFrame:
    exits = trades["exit_time"].to_physical()
    entries = times_of(trades["entry_time"].to_physical().fill_null(exits).fill_null(int(times[0])))
    return trades.select(
        "symbol",
        "side",
        "return_pct",
        pnl=pl.col("pnl") / curve.at(times[:1])[0],
        entry=entries,
        # Some tools list each part exit as a trade.
        part=pl.int_range(pl.len()).over("symbol", "side", pl.coalesce("entry_time", "exit_time")),
        exit=exits.fill_null(NEVER),
        stake=pl.col("stake_usd") / curve.at(times[:1])[0],
        share=pl.col("stake_usd") / pl.Series(curve.at(np.maximum(entries - 1, curve.times[0]))),
    ).filter(pl.col("entry") <= times[-1], pl.col("exit") > times[0])
