"""Runs one combination, and keeps the little of it that a sweep needs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.errors import (
    EdgeproofError,
    ExitCalledError,
    InputError,
    NotEnoughDataError,
    ServiceError,
    exit_as_error,
)
from edgeproof.execution.loop import Loop, Summary
from edgeproof.llm.model import Model
from edgeproof.market.clock import DAY, HOUR, Floats, Period, Times, floor_time, iso, times_of
from edgeproof.notices import Notice
from edgeproof.results.performance import last_known
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.trials.record import key_from
from edgeproof.validation.statistics.overfitting import BLOCKS, returns_of, sharpe_of
from edgeproof.validation.sweeps.grid import Params

SHORT_RUN_DAYS = 90
FEWEST_PERIODS = 2 * BLOCKS


class Clock(NamedTuple):
    """The first and last steps that all combinations share, and the length of one return."""

    first: int
    last: int

    @property
    def step(self) -> int:
        return HOUR if self.last - self.first < SHORT_RUN_DAYS * DAY else DAY

    @property
    def marks(self) -> Times:
        """The end of each return."""
        return np.arange(floor_time(self.first, self.step) + self.step, self.last + self.step, self.step)

    def yearly(self, sharpe: float) -> float:
        return sharpe * math.sqrt(365 * DAY / self.step)

    def require(self, periods: int, mend: str) -> None:
        if (found := len(self.marks)) < periods:
            unit = "hours" if self.step == HOUR else "days"
            raise NotEnoughDataError(f"Not enough data: this needs {periods:,} {unit}, and there are {found:,}. {mend}")


@dataclass(frozen=True)
class Trial:
    equity: Floats  # at the clock's marks
    sharpe: float | None  # of one period
    return_pct: float
    max_drawdown_pct: float
    trades: int
    simulated: bool
    trial_key: str | None = None  # in the ledger. One that was saved before there was a ledger has none
    symbols: Sequence[str] = ()
    # Only a whole run has these.
    benchmark: tuple[str, float] | None = None  # its name and its return
    warnings: Sequence[Notice] | None = None
    chunk: str | None = None

    @classmethod
    def of(cls, kind: str, summary: Summary, cash: float) -> Trial:
        equity, return_pct, drawdown_pct, trades, simulated, recipe = summary
        key = key_from(kind, recipe, simulated, (return_pct, drawdown_pct))
        sharpe = sharpe_of(returns_of(equity, cash))
        return cls(equity, sharpe, return_pct, drawdown_pct, trades, simulated, key, recipe.symbols)

    @classmethod
    def of_run(cls, run: Run, marks: Times) -> Trial:
        summary = Summary(
            equity_at(run, marks), run.return_pct, run.max_drawdown_pct, len(run.trades), run.simulated, run.recipe
        )
        benchmark = (run.benchmark.name, run.benchmark_return_pct or 0.0) if run.benchmark else None
        return replace(cls.of(run.kind, summary, run.cash), benchmark=benchmark, warnings=run.warnings)


# Combinations by their keys, and for each its trial or what went wrong.
Batch = Mapping[str, Params]
Outcomes = Mapping[str, Trial | str]


@dataclass(frozen=True)
class SweepTerms:
    """What all the runs of a sweep have in common."""

    data: Any  # frozen
    period: Period
    settings: Mapping[str, Any]
    model: Model | None = None
    export_dir: Path | None = None

    def setup(self, log: EntryLog | None = None) -> Setup:
        return Setup.of(self.data, model=self.model, entry_gate=log, **self.settings).over(self.period)

    def run(self, strategy: Strategy) -> Run:
        setup = self.setup()
        return Loop(strategy.replay(setup), finish=setup.completed).run()


@dataclass(frozen=True)
class Runner:
    base: Strategy
    terms: SweepTerms
    clock: Clock

    def run(self, batch: Batch) -> Outcomes:
        outcomes: dict[str, Trial | str] = {}
        for key, params in batch.items():
            try:
                with exit_as_error():
                    outcomes[key] = self._trial(params)
            except (ServiceError, ExitCalledError):
                raise  # a spent budget would fail all the others too, and sys.exit() means stop
            except Exception as error:
                outcomes[key] = str(error) if isinstance(error, EdgeproofError) else repr(error)
        return outcomes

    def _trial(self, params: Params) -> Trial:
        folder, clock = self.terms.export_dir, self.clock
        setup = self.terms.setup(log := EntryLog() if folder else None)
        replay = self.base.with_params(params).replay(setup)
        if max(abs(replay.first - clock.first), abs(replay.last - clock.last)) >= clock.step:
            raise InputError(
                f"It runs from {iso(replay.first)} to {iso(replay.last)}, and the sweep from {iso(clock.first)} to "
                f"{iso(clock.last)}. Choose a period that all combinations share, with --start and --end."
            )
        # A chunk is made from a whole run. With a model, running the winner again could spend more.
        if not (folder or self.terms.model) and (summary := replay.summary(clock.marks)):
            return Trial.of(self.base.kind, summary, setup.settings.cash)
        run = Loop(replay, finish=setup.completed).run()
        chunk = str(write_chunk(run, log, folder)) if log and folder else None
        return replace(Trial.of_run(run, clock.marks), chunk=chunk)


def equity_at(run: Run, marks: Times) -> Floats:
    """The last equity that was known at each mark."""
    if run.equity.is_empty():
        return np.full(len(marks), run.cash)
    return last_known(marks, times_of(run.equity["time"]), run.equity["equity"].to_numpy(), run.cash)
