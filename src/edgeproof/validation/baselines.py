"""`hold` and `cash`: the baselines that ask whether a strategy has any edge at all."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.doubts import way_on
from edgeproof.notices import Notice
from edgeproof.results import exposure
from edgeproof.results.schema import TRADE_COLUMNS
from edgeproof.validation.curves import CASH, HOLD, Curve, CurveSource, read_curve
from edgeproof.validation.doubts import SUSPECT_CANDLES


def read_baseline(
    source: Curve | CurveSource, candidate: Curve, read: Callable[[CurveSource, str], Curve] = read_curve
) -> Curve:
    """`hold` and `cash` are made from the candidate, unless a file or a folder has that name."""
    if isinstance(source, str) and source.lower() in (HOLD, CASH) and not Path(source).exists():
        return hold_for(candidate) if source.lower() == HOLD else cash_for(candidate)
    return source if isinstance(source, Curve) else read(source, "the baseline")


def cash_for(candidate: Curve) -> Curve:
    flat = Curve(CASH, candidate.start, candidate.times, np.full(len(candidate.times), candidate.equity[0]))
    return replace(_beside(candidate, flat), kind=CASH, measure_exposure=partial(exposure.exposure_table, []))


def hold_for(candidate: Curve) -> Curve:
    """The candidate's own benchmark, which for a signal strategy is equal parts of its symbols."""
    if (benchmark := candidate.benchmark) is None:
        raise InputError(
            f"{candidate.name} has no benchmark to hold: it is a token filter, a bare curve, another tool's result "
            "without --data, or a run that an earlier release saved. Compare it with `cash`, or backtest it again."
        )
    # It holds through every suspect candle, even those at which the candidate was flat.
    unreliable = tuple(
        Notice(doubt.code, f"{doubt} {way_on('SYMBOL at TIME')}")
        for doubt in candidate.doubts
        if doubt.code in SUSPECT_CANDLES
    )
    held = replace(benchmark, kind=HOLD, unreliable=unreliable, measure_exposure=partial(_fully_invested, benchmark))
    return _beside(candidate, held)


def _beside(candidate: Curve, curve: Curve) -> Curve:
    """With no trades of its own, each of the candidate's counts as one that differs."""
    return replace(curve, trades=pl.DataFrame(schema=TRADE_COLUMNS), simulated=candidate.simulated)


def _fully_invested(curve: Curve) -> pl.DataFrame:
    clock = exposure.coarse_times(curve.times)
    equity = curve.at(clock)
    # An engine's benchmark may be cash itself.
    held = equity[:-1] * np.diff(equity).any()
    return exposure.market_rows(curve.name, clock, exposure.moves_of(equity), held, held, np.zeros(len(held)))
