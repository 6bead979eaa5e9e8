"""Reads equity curves: our runs, in memory or saved, and any other tool's results."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import NoneType

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.reading import ResultReader
from edgeproof.interop.results.saved import load_run
from edgeproof.market.clock import Floats, Times, parse_time, times_of
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice
from edgeproof.results.run import Recipe, Run
from edgeproof.trials.ledger import Folder
from edgeproof.trials.record import trial_key
from edgeproof.validation.doubts import doubts_about

CurveSource = Run | Source
HOLD, CASH = "hold", "cash"  # the kinds of the two curves that are made from a candidate

# A ruined account may keep a few crumbs: this share of its start, or a cent.
CRUMBS, _CENT = 1e-4, 0.01


@dataclass(frozen=True, eq=False)
class Curve:
    """Times rise strictly. A run's first point is its cash, and only a run has trades and all that follows them."""

    name: str
    start: int
    times: Times
    equity: Floats
    trades: pl.DataFrame | None = None
    simulated: bool = False
    complete: bool = True
    doubts: tuple[Notice, ...] = ()  # the warnings that every verdict on it repeats
    unreliable: tuple[Notice, ...] = ()  # those of them that no verdict should be acted on with
    strategy: str = ""
    market: str = ""
    kind: str | None = None
    currency: str | None = None
    recipe: Recipe | None = None
    trial_key: str | None = None
    other_fills_return_pct: float | None = None  # a freqtrade strategy's, under freqtrade's own fills
    benchmark: "Curve | None" = None
    measure_exposure: Callable[[], pl.DataFrame | None] = NoneType

    @cached_property
    def exposure(self) -> pl.DataFrame | None:
        return self.measure_exposure()

    @property
    def wiped_out(self) -> bool:
        return bool(self.equity[-1] <= max(CRUMBS * self.equity[0], 0 if self.trades is None else _CENT))

    def at(self, times: Times) -> Floats:
        """The last equity known at each time, none of which may come before the first point."""
        return self.equity[np.searchsorted(self.times, times, side="right") - 1]


def read_curve(source: CurveSource, role: str, reader: ResultReader | None = None, home: Folder | None = None) -> Curve:
    """`role` names a frame, which has no name of its own. With `home`, all the results in a tool's file are trials."""
    if isinstance(source, Run):
        return _of_run(source, source.strategy)
    reader = reader or ResultReader()
    contents = reader.contents(source, role=role)
    if contents.saved:
        return _of_run(contents.saved, contents.name)
    is_file = isinstance(source, str | os.PathLike)
    name, statement = os.fspath(source) if isinstance(source, str | os.PathLike) else role, contents.chosen
    if statement.trades is not None or statement.curve is None:
        return _of_run(reader.run(contents, home), name)
    times, equity = statement.curve
    curve = Curve(name, int(times[0]), times, equity, simulated=statement.simulated)
    path = Path(contents.name)
    if is_file and path.name == "equity.parquet" and path.with_name("run.json").is_file():
        return _as_part_of(curve, load_run(path.parent))
    return curve


def _of_run(run: Run, name: str) -> Curve:
    if math.isnan(run.cash):
        raise InputError(f"{name}: its starting cash is unknown, so it has no return. Read its file with --cash.")
    return replace(
        _as_part_of(_from_cash(name, run, run.equity), run),
        trades=run.trades if run.trades_known else None,
        complete=run.complete,
        strategy=run.strategy,
        market=run.market,
        kind=run.kind or None,
        currency=run.currency,
        recipe=run.recipe,
        other_fills_return_pct=run.figures.get("freqtrade_fills_return_pct"),
        benchmark=_from_cash(run.benchmark.name, run, run.benchmark.equity) if run.benchmark else None,
        measure_exposure=lambda: run.exposure,
    )


def _from_cash(name: str, run: Run, points: pl.DataFrame) -> Curve:
    start, times = parse_time(run.start, "start"), times_of(points["time"])
    # A step stamped at the start may already have paid costs, so the cash comes just before it.
    opening = min(start, int(times[0]) - 1) if len(times) else start
    return Curve(name, start, np.append(opening, times), np.append(run.cash, points["equity"].to_numpy()))


def _as_part_of(curve: Curve, run: Run) -> Curve:
    """With what the run says of any curve of its own: which trial it is, and how far to trust it."""
    serious, unreliable = doubts_about(run.warnings, run.coverage_pct, run.funnel)
    key = trial_key(run) if run.kind else None
    return replace(curve, simulated=run.simulated, doubts=serious, unreliable=unreliable, trial_key=key)
