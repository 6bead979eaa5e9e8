"""What a sweep found."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

from edgeproof.notices import Notice
from edgeproof.strategies.base import Definition, Strategy
from edgeproof.validation.sweeps.grid import Axes, Failure, Params

Verdict = Literal["luck", "fragile", "holds"]
CONFIDENCE_PCT = 95


@dataclass(frozen=True)
class SweepRow:
    """One combination over the whole period. Sharpe ratios are yearly."""

    params: Params
    sharpe: float | None
    return_pct: float
    max_drawdown_pct: float
    trades: int


@dataclass(frozen=True)
class Ranking:
    """All the combinations, best first, and how far the first can be trusted."""

    rows: tuple[SweepRow, ...]
    neighbours: tuple[SweepRow, ...]
    neighbours_sharpe: float | None  # their median
    luck_sharpe: float  # what the best of this many trials would reach with no edge
    deflated_sharpe_pct: float
    overfitting_pct: float | None
    benchmark: tuple[str, float] | None  # its name and its return
    chunk: str | None  # the winner's, with `ai_export_dir`


@dataclass(frozen=True)
class Window:
    """A period, traded from cash by the combination that was best in the one before."""

    start: datetime
    end: datetime
    params: Params
    return_pct: float
    trades: int


@dataclass(frozen=True)
class WalkForward:
    """The joined windows. Every figure is out of sample."""

    windows: tuple[Window, ...]
    sharpe: float | None
    return_pct: float
    max_drawdown_pct: float
    trades: int
    probabilistic_sharpe_pct: float
    benchmark: tuple[str, float] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep:
    """It has a `ranking` or a `walk_forward`, never both.

    `winner` has the best Sharpe ratio: over the whole period, or in a walk forward over the last window.
    """

    verdict: Verdict
    explanation: str
    winner: Strategy
    params: Params
    definition: Definition | None  # the winner's, if it came from a file
    ranking: Ranking | None
    walk_forward: WalkForward | None
    equity: pl.DataFrame  # time, equity: the winner's, or that of the joined windows
    grid: Axes
    combinations: int  # in this sweep, failures included
    resumed: int  # of those, how many were saved already
    trials: int  # of this strategy on these dates, in earlier sweeps too
    failures: tuple[Failure, ...]
    returns: Literal["hourly", "daily"]
    simulated: bool
    warnings: tuple[Notice, ...]

    def __repr__(self) -> str:
        return f"<Sweep {self.winner.name}: {self.verdict}, {self.trials:,} trials, winner {dict(self.params)}>"
