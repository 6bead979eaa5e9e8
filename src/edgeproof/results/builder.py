"""The one builder of a `Run`. It takes plain data, so it need not know who traded."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import polars as pl

from edgeproof.market.clock import Floats, Times, time_column, times_of, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.performance import share_invested_pct
from edgeproof.results.run import Benchmark, Plot, Recipe, Run, RunTable
from edgeproof.results.schema import Columns, decisions_frame, trades_frame
from edgeproof.results.warnings import common_warnings


class Additions(TypedDict, total=False):
    """What a kind adds to its run."""

    figures: Mapping[str, Any]
    tables: Mapping[str, RunTable]
    plots: Mapping[str, Plot]
    benchmark: Benchmark | None
    prices: Mapping[str, pl.DataFrame]


def build_run(
    *,
    strategy: str,
    kind: str,
    recipe: Recipe,
    cash: float,
    start: int,
    times: Times | Sequence[int],
    equity: Floats | Sequence[float],
    trades: Columns,
    coverage_pct: float,
    simulated: bool,
    complete: bool = True,
    wiped_out: bool = False,
    decisions: Iterable[Sequence[Any]] = (),
    funnel: Mapping[str, int] | None = None,
    time_in_position_pct: float | None = None,
    warnings: Iterable[Notice] = (),
    **additions: Unpack[Additions],
) -> Run:
    """Times are in milliseconds, and `schema` gives the form of `trades` and `decisions`.

    The warnings that apply to any run come before `warnings`. The time in a position is by default that from each
    trade's entry to its exit.
    """
    frame = trades_frame(trades)
    if time_in_position_pct is None:
        time_in_position_pct = _time_in_position_pct(frame, start, int(times[-1]) if len(times) else start)
    return Run(
        strategy=strategy,
        kind=kind,
        cash=cash,
        start=to_datetime(start),
        equity=equity_frame(times, equity),
        trades=frame,
        decisions=decisions_frame(decisions),
        funnel=dict(funnel or {}),
        time_in_position_pct=time_in_position_pct,
        coverage_pct=coverage_pct,
        warnings=(*common_warnings(frame, coverage_pct, wiped_out=wiped_out), *warnings),
        simulated=simulated,
        complete=complete,
        recipe=recipe,
        **additions,
    )


def equity_frame(times: Times | Sequence[int], equity: Floats | Sequence[float]) -> pl.DataFrame:
    return pl.DataFrame([time_column("time", times), pl.Series("equity", equity, pl.Float64)])


def with_warnings(run: Run, *warnings: Notice) -> Run:
    """A copy that has these warnings before its own."""
    return replace(run, warnings=(*warnings, *run.warnings))


def _time_in_position_pct(trades: pl.DataFrame, start: int, end: int) -> float:
    spans = trades.select("entry_time", "exit_time").sort("entry_time")
    exits = spans["exit_time"].to_physical().fill_null(end)
    return share_invested_pct(times_of(spans["entry_time"]), times_of(exits), end - start)
