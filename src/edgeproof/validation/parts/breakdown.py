"""The figures that stand beside a verdict: both sides, cash and buy-and-hold, and where the gain fell."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from edgeproof.market.clock import times_of
from edgeproof.results.breakdown import calendar_returns
from edgeproof.results.performance import ratios, worst_drawdown
from edgeproof.validation.curves import HOLD, Curve
from edgeproof.validation.parts.sides import log_returns, shared_benchmark
from edgeproof.validation.statistics.pairing import Pair

BEST_TRADES = 5
_MOST_GROUPS = 20


@dataclass(frozen=True)
class Standing:
    """How one curve did in the period compared."""

    name: str
    return_pct: float
    max_drawdown_pct: float
    sharpe: float | None


@dataclass(frozen=True)
class GainShare:
    """What each side made in one symbol, quarter or side of the market."""

    name: str
    baseline_return_pct: float
    return_pct: float
    gain_pct: float


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """What needs both sides' trades is empty or None without them."""

    baseline: Standing
    candidate: Standing
    cash: Standing
    hold: Standing | None
    by_quarter: tuple[GainShare, ...]  # each quarter's own returns, which compound
    by_symbol: tuple[GainShare, ...]  # these add up to the gain
    by_side: tuple[GainShare, ...]  # and so do these
    gain_without_best_trades_pct: float | None  # without the five trades that did most for the gain


def breakdown(baseline: Curve, candidate: Curve, shared: Pair) -> Breakdown:
    hold, trades = shared_benchmark(baseline, candidate), _both_trades(baseline, candidate, shared)
    return Breakdown(
        baseline=_standing(baseline, shared),
        candidate=_standing(candidate, shared),
        cash=Standing("Cash", 0.0, 0.0, None),
        hold=_standing(hold, shared) if hold else None,
        by_quarter=_by_quarter(shared),
        by_symbol=() if trades is None else _by("symbol", trades, shared),
        by_side=() if trades is None else _by("side", trades, shared),
        gain_without_best_trades_pct=None if trades is None else _without_best(trades, shared),
    )


def _standing(curve: Curve, shared: Pair) -> Standing:
    """On the curve's own clock, which may be finer than the pair's."""
    first, last = shared.times[[0, -1]]
    times = np.append(curve.times[(curve.times > first) & (curve.times < last)], last)
    growth = curve.at(times) / curve.at(shared.times[:1])[0]
    sharpe, _ = ratios(times, growth, 1.0, shared.start)
    return Standing(curve.name, 100 * float(growth[-1] - 1), worst_drawdown(growth, 1.0).pct, sharpe)


def _share(name: str, baseline: float, candidate: float) -> GainShare:
    return GainShare(name, 100 * baseline, 100 * candidate, 100 * (candidate - baseline))


def _by_quarter(shared: Pair) -> tuple[GainShare, ...]:
    old, new = (
        calendar_returns(shared.start, shared.times, growth, growth[0], 3)
        for growth in (shared.baseline, shared.candidate)
    )
    names = [f"{1970 + month // 12} Q{month % 12 // 3 + 1}" for month in new.months]
    return tuple(map(_share, names, old.returns.tolist(), new.returns.tolist()))


def _both_trades(baseline: Curve, candidate: Curve, shared: Pair) -> pl.DataFrame | None:
    """The trades within the period. `made` is a share of the equity at its start, and `growth` is a log return."""
    frames, (first, last) = [], shared.times[[0, -1]]
    for is_new, curve in enumerate((baseline, candidate)):
        if curve.trades is None or curve.kind == HOLD:
            return None
        exits = pl.col("exit_time").to_physical().fill_null(int(curve.times[-1]))
        trades = curve.trades.drop_nulls("pnl").with_columns(
            entry=pl.col("entry_time").to_physical().fill_null(exits), exit=exits
        )
        trades = trades.filter(pl.col("entry") >= first, pl.col("exit") <= last)
        pnl, before = trades["pnl"].to_numpy(), curve.at(np.maximum(times_of(trades["entry"]) - 1, first))
        frames.append(
            trades.select(
                pl.col("symbol", "side").cast(pl.String).fill_null("unknown"),
                "entry",
                is_new=pl.lit(bool(is_new)),
                made=pl.Series(pnl / curve.at(shared.times[:1])[0]),
                growth=pl.Series(log_returns(np.divide(pnl, before, out=np.zeros(len(pnl)), where=before > 0))),
            )
        )
    return pl.concat(frames)


def _sums(trades: pl.DataFrame, column: str, *keys: str) -> pl.DataFrame:
    old, new = pl.col(column).filter(~pl.col("is_new")).sum(), pl.col(column).filter("is_new").sum()
    return (
        trades.group_by(*keys, maintain_order=True)
        .agg(old=old, new=new)
        .with_columns(gain=pl.col("new") - pl.col("old"))
    )


def _by(key: str, trades: pl.DataFrame, shared: Pair) -> tuple[GainShare, ...]:
    """The rest is that of the groups that matter least, and of trades that reach outside the period."""
    groups = _sums(trades, "made", key).sort(pl.col("gain").abs(), descending=True, maintain_order=True)
    groups = groups.head(_MOST_GROUPS).sort("gain", descending=True, maintain_order=True)
    shares = [_share(name, old, new) for name, old, new, _ in groups.iter_rows()]
    old, new = shared.baseline[-1] - 1 - groups["old"].sum(), shared.candidate[-1] - 1 - groups["new"].sum()
    if max(abs(old), abs(new)) > 1e-6:
        shares.append(_share("The rest", float(old), float(new)))
    return tuple(shares)


def _without_best(trades: pl.DataFrame, shared: Pair) -> float:
    """A trade does much for the gain if the candidate won it, or if the baseline lost it. Both sides go without it."""
    best = _sums(trades, "growth", "symbol", "side", "entry").filter(pl.col("gain") > 0).top_k(BEST_TRADES, by="gain")
    old, new = np.exp(-best.select("old", "new").to_numpy().sum(axis=0))
    return 100 * float(shared.candidate[-1] * new - shared.baseline[-1] * old)
