"""What the ledger keeps of one trial, and what makes two trials the same."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from edgeproof.market.clock import DAY, HOUR, MINUTE, Floats, Times, parse_time, times_of
from edgeproof.results.performance import last_known
from edgeproof.results.run import IMPORTED, Recipe, Run

MOST_POINTS = 1024
# Each divides the next, so that the clocks of any two trials line up.
_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, *(DAY * 2**power for power in range(16)))
# A ruined account has no logarithm, so it counts as this share of its cash.
_RUIN = 1e-4


def digest(value: object) -> str:
    """The same for equal values, so 2 and 2.0 are one."""
    text = json.dumps(to_jsonable_python(value, fallback=repr))
    tidy = json.loads(text, parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
    return hashlib.sha256(json.dumps(tidy, sort_keys=True).encode()).hexdigest()[:24]


def key_from(kind: str, recipe: Recipe, simulated: bool, outcome: tuple[float, float] | None) -> str:
    """`outcome` is the return and the drawdown in percent, or None for a run that is unfinished.

    It stands for the data, and for all that no hash covers: a closure, a notebook's cell, a model's answers. So newer
    candles after the period make no new trial, and two functions with one recipe are still two trials.
    """
    if kind == IMPORTED:
        # Its hash is of its trades, so other cash or candles make no new trial. With no cash it counts as unfinished.
        return digest([kind, recipe.code_hash, bool(outcome and outcome[0] is not None and math.isfinite(outcome[0]))])
    figures = outcome and [f"{figure + 0.0:.9g}" for figure in outcome]
    return digest(
        [kind, recipe.code_hash, recipe.params, recipe.settings, sorted(recipe.data_hashes), simulated, figures]
    )


def trial_key(run: Run) -> str:
    outcome = (run.return_pct, run.max_drawdown_pct) if run.complete else None
    return key_from(run.kind, run.recipe, run.simulated, outcome)


def coarse_step(start: int, end: int, finest: int = 0) -> int:
    return next(step for step in _STEPS if step >= finest and end - start <= MOST_POINTS * step)


def coarse_clock(start: int, end: int, step: int) -> Times:
    """`start`, the UTC multiples of `step` after it, and `end`."""
    return np.concatenate([[start], np.arange(start - start % step + step, end, step), [end]]).astype(np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialRecord:
    """One row of the ledger. One with no returns may stand for several trials."""

    key: str
    origin: str  # what tried it, such as "backtest", "sweep" or "review"
    kind: str
    strategy: str
    start: int
    end: int
    simulated: bool | None  # None if that is unknown: it then counts for both
    count: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    symbols: tuple[str, ...] = ()
    return_pct: float | None = None
    step: int | None = None
    growth: NDArray[np.float32] | None = None  # the logarithm of equity over cash, on the coarse clock
    replaces: tuple[str, ...] = ()  # other keys under which the ledger may already hold this trial

    @classmethod
    def of_run(cls, run: Run, origin: str) -> Self:
        start, end = parse_time(run.start, "start"), parse_time(run.end, "end")
        record = cls(
            key=trial_key(run),
            origin=origin,
            kind=run.kind,
            strategy=run.strategy,
            start=start,
            end=max(end, start + 1),
            simulated=run.simulated,
            params=run.recipe.params,
            symbols=run.recipe.symbols,
        )
        if not run.complete:
            # It is written once, and may be read again as it goes on. So it counts on all the dates that it was given.
            return replace(record, end=max(record.end, parse_time(run.recipe.settings.get("end", run.end), "end")))
        if math.isnan(run.cash):
            return record
        unfinished = key_from(run.kind, run.recipe, run.simulated, None)
        times, equity = times_of(run.equity["time"]), run.equity["equity"].to_numpy()
        return replace(record, return_pct=run.return_pct, replaces=(unfinished,)).with_equity(times, equity, run.cash)

    def with_equity(self, times: Times, equity: Floats, cash: float, finest: int = 0) -> Self:
        """`finest` is the spacing of `times`, if they are already coarse."""
        if not np.isfinite([cash, *equity[-1:]]).all():  # another tool's result may not say what it started with
            return self
        step = coarse_step(self.start, self.end, finest)
        clock = coarse_clock(self.start, self.end, step)
        values = last_known(clock, times, equity, cash) if len(times) else np.full(len(clock), cash)
        values[0], values[-1] = cash, equity[-1] if len(times) else cash
        return replace(self, step=step, growth=np.log(np.maximum(values / cash, _RUIN)).astype(np.float32))
