"""What a sweep found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Self

import polars as pl

from edgeproof.notices import Notice
from edgeproof.results.showing import Showable
from edgeproof.strategies.base import Definition, Strategy
from edgeproof.validation.curves import CASH
from edgeproof.validation.sweeps.grid import Axes, Failure, Params
from edgeproof.validation.verdict.commands import confirm_command
from edgeproof.validation.verdict.result import Comparison, NextStep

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
class Sweep(Showable):
    """What `sweep` found. It has a `ranking` or a `walk_forward`, never both.

    `winner` has the best Sharpe ratio: over the whole period, or in a walk forward over the last window.
    `comparison` judges it against the strategy's current values, over the whole period. `verdict` and `explanation`
    answer another question: whether the grid has an edge over cash.
    """

    next_step: NextStep
    answer: str
    comparison: Comparison | None  # None if the period is too short for one
    verdict: Verdict
    explanation: str
    winner: Strategy
    params: Params  # the winner's values
    definition: Definition | None  # the winner's rules and code, if it came from a file
    ranking: Ranking | None
    walk_forward: WalkForward | None
    equity: pl.DataFrame  # a frame of the winner's `time` and `equity`, or those of the joined windows
    grid: Axes
    combinations: int  # how many this sweep has, failures included
    resumed: int  # how many of those were saved already
    trials: int  # all tries of this kind of strategy on these dates, earlier ones too
    failures: tuple[Failure, ...]
    returns: Literal["hourly", "daily"]
    simulated: bool
    warnings: tuple[Notice, ...]
    market: str = ""

    def with_confirm_command(self, file: str, fixed: Params, flags: Mapping[str, Any]) -> Self:
        """If the answer calls for one: the command that confirms the winner of the strategy in `file`."""
        if not (self.comparison and self.comparison.confirm_command):
            return self
        rules = [CASH, file] if self.comparison.baseline == CASH else [file]
        command = confirm_command(*rules, params={**fixed, **self.params}, **flags)
        return replace(self, comparison=replace(self.comparison, confirm_command=command))

    def __repr__(self) -> str:
        return f"<Sweep {self.winner.name}: {self.verdict}, {self.trials:,} trials, winner {dict(self.params)}>"
