"""The one builder of a `Run`. It takes plain data, so it need not know who traded."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import Floats, Times, time_column, times_of, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.excursions import Slack, with_excursions
from edgeproof.results.exposure import exposure_of_trades
from edgeproof.results.fills import Resize, fills_of, no_fills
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
    candles: Mapping[str, CandleColumns]
    universe: str
    measure_exposure: Callable[[], pl.DataFrame | None]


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
    currency: str | None = "USD",
    trades_known: bool = True,
    decisions: Iterable[Sequence[Any]] = (),
    funnel: Mapping[str, int] | None = None,
    time_in_position_pct: float | None = None,
    warnings: Iterable[Notice] = (),
    resizes: Iterable[Resize] = (),
    exits: Times | None = None,
    fills: pl.DataFrame | None = None,
    slack: Slack | None = None,
    **additions: Unpack[Additions],
) -> Run:
    """Times are in milliseconds, and `schema` gives the form of `trades` and `decisions`.

    The warnings that apply to any run come before `warnings`. The time in a position is by default that from each
    trade's entry to its exit. The exposure is by default worked out from the trades, `prices`, `resizes` and `exits`,
    as `exposure_of_trades` says, and only when something asks for it.

    With `candles`, the trades get their excursions. The fills are by default worked out from the trades and `resizes`,
    and may lie anywhere in their candles.
    """
    frame, resizes = trades_frame(trades), tuple(resizes)
    if candles := additions.get("candles"):
        fills = fills_of(frame, resizes) if fills is None else fills
        frame = with_excursions(frame, fills, candles, slack or Slack(1, 1))
    if time_in_position_pct is None:
        time_in_position_pct = _time_in_position_pct(frame, start, int(times[-1]) if len(times) else start)
    held = frame, additions.get("prices", {}), start, np.asarray(times, np.int64), resizes, exits
    additions.setdefault("measure_exposure", partial(exposure_of_trades, *held))
    common = common_warnings(frame, coverage_pct, wiped_out=wiped_out, currency=currency) if trades_known else ()
    return Run(
        strategy=strategy,
        kind=kind,
        cash=cash,
        start=to_datetime(start),
        equity=equity_frame(times, equity),
        trades=frame,
        fills=fills if candles and fills is not None else no_fills(),
        decisions=decisions_frame(decisions),
        funnel=dict(funnel or {}),
        time_in_position_pct=time_in_position_pct,
        coverage_pct=coverage_pct,
        warnings=(*common, *warnings),
        simulated=simulated,
        complete=complete,
        recipe=recipe,
        currency=currency,
        trades_known=trades_known,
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
