"""The gate's checks on a fix, from its figures and those of the current rules."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeproof.market.clock import Times, times_of
from edgeproof.results.run import Run

WINDOWS = 4
WINDOWS_TO_WIN = 3
CHECKS = ("valid", "profitable", "still_trading", "windows", "margin", "drawdown", "return_per_drawdown")

# Figures this close are equal: one exactly on its bar is judged so, and float noise wins no window.
_SAME = 1e-9


@dataclass(frozen=True)
class GateFigures:
    return_pct: float
    window_returns_pct: tuple[float, ...]
    max_drawdown_pct: float
    closed_trades: int

    @classmethod
    def of(cls, run: Run, window_ends: Times) -> Self:
        """A step on a window's end belongs to that window, and returns compound."""
        rows = np.searchsorted(times_of(run.equity["time"]), window_ends, side="right")
        ends = np.append(run.cash, run.equity["equity"].to_numpy())[rows]
        starts = np.append(run.cash, ends[:-1])
        returns = 100 * (np.divide(ends, starts, out=np.ones(len(ends)), where=starts > 0) - 1)
        return cls(run.return_pct, tuple(returns.tolist()), run.max_drawdown_pct, run.statistics.closed_trades)

    @property
    def return_per_drawdown(self) -> float:
        return self.return_pct / max(self.max_drawdown_pct, 0.1)


@dataclass(frozen=True)
class Check:
    passed: bool
    value: float | str | None
    bar: float | str | None


def run_checks(current: GateFigures, fix: GateFigures, *, margin_pct: float, must_trade: bool) -> dict[str, Check]:
    """Every check but `valid`."""

    def at_least(value: float, bar: float) -> Check:
        return Check(value >= bar - _SAME, value, bar)

    pairs = zip(fix.window_returns_pct, current.window_returns_pct, strict=True)
    deepest = current.max_drawdown_pct + max(1.0, 0.2 * current.max_drawdown_pct)
    fewest_trades = max(3, math.ceil(3 * current.closed_trades / 10)) if must_trade else 0
    return {
        "profitable": Check(fix.return_pct > _SAME, fix.return_pct, 0.0),
        "still_trading": at_least(fix.closed_trades, fewest_trades),
        "windows": at_least(sum(ours > theirs + _SAME for ours, theirs in pairs), WINDOWS_TO_WIN),
        "margin": at_least(fix.return_pct - current.return_pct, margin_pct),
        "drawdown": Check(fix.max_drawdown_pct <= deepest + _SAME, fix.max_drawdown_pct, deepest),
        "return_per_drawdown": at_least(fix.return_per_drawdown, current.return_per_drawdown),
    }
