"""How much of a fix's gain could be luck, and whether it survives two unkind changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeproof.market.clock import times_of
from edgeproof.notices import Notice
from edgeproof.results.performance import equity_after
from edgeproof.results.run import Run
from edgeproof.validation.comparison import Comparison

MOST_INSPIRING = 5

Span = tuple[int, int]  # a trade's entry and exit


@dataclass(frozen=True)
class Evidence:
    verdict: str  # better, worse or undecided
    reason: Notice
    gain_pct: float
    interval_low_pct: float | None
    interval_high_pct: float | None
    p_value: float | None
    trials: int
    more_days: float | None
    gain_without_inspiring_trades_pct: float
    inspiring_trades: int
    gain_at_doubled_costs_pct: float
    in_sample: bool


def evidence_of(
    current: Run, fix: Run, comparison: Comparison | Notice, trials: int, inspiring: Sequence[Span], in_sample: bool
) -> Evidence:
    """In place of a comparison, there may be the reason that none could be made."""
    # Leaving out trades from before or after the run would test nothing.
    inspiring = _booked(current, inspiring) or _booked(current, worst_trades(current))
    made = None if isinstance(comparison, str) else comparison
    return Evidence(
        verdict=made.verdict if made else "undecided",
        reason=comparison if isinstance(comparison, str) else comparison.reason,
        gain_pct=fix.return_pct - current.return_pct,
        interval_low_pct=made.interval_low_pct if made else None,
        interval_high_pct=made.interval_high_pct if made else None,
        p_value=made.p_value if made else None,
        trials=trials,
        more_days=made.more_days if made else None,
        gain_without_inspiring_trades_pct=return_outside(fix, inspiring) - return_outside(current, inspiring),
        inspiring_trades=len(inspiring),
        gain_at_doubled_costs_pct=return_at_doubled_costs(fix) - return_at_doubled_costs(current),
        in_sample=in_sample,
    )


def worst_trades(run: Run) -> list[Span]:
    """What most likely inspired a fix whose author did not say."""
    closed = run.trades.drop_nulls("exit_time")
    losers = closed.filter(closed["pnl"] < 0).sort("pnl").head(MOST_INSPIRING)
    return list(zip(times_of(losers["entry_time"]).tolist(), times_of(losers["exit_time"]).tolist(), strict=True))


def _booked(run: Run, spans: Sequence[Span]) -> list[Span]:
    """Those that touch the run, each up to the step at which its exit reached equity."""
    times = times_of(run.equity["time"])
    # A fill on a candle is stamped with its opening, and is booked at the step after that.
    return [
        (start, int(times[min(int(np.searchsorted(times, end, side="right")), len(times) - 1)]))
        for start, end in spans
        if start <= times[-1] and end >= times[0]
    ]


def return_outside(run: Run, spans: Sequence[Span]) -> float:
    """The run's return with the steps in these spans left out."""
    times, equity = times_of(run.equity["time"]), run.equity["equity"].to_numpy()
    before = np.append(run.cash, equity[:-1])
    kept = before > 0
    for start, end in spans:
        kept[np.searchsorted(times, start) : np.searchsorted(times, end, side="right")] = False
    return 100 * (float(np.prod(equity[kept] / before[kept])) - 1)


def return_at_doubled_costs(run: Run) -> float:
    """The same trades, each paying its costs once more. Funding is a market's rate, and stays as it was."""
    equity = equity_after(run.trades, times_of(run.equity["time"]), run.equity["equity"].to_numpy())
    costs = run.trades["costs_usd"].to_numpy()
    if "leverage" in run.trades.columns:
        # Isolated margin is the most that can be lost, so a liquidated trade has nothing left to pay with.
        left = np.maximum((run.trades["stake_usd"] + run.trades["pnl"]).to_numpy(), 0)
        costs = np.where(run.trades["leverage"].is_null().to_numpy(), costs, np.minimum(costs, left))
    kept = np.maximum(1 - costs / equity, 0)
    return 100 * (run.final_equity / run.cash * float(np.prod(kept)) - 1)
