"""What is worth knowing about a series of candles before trusting a backtest on it."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.candles.doubts import suspects
from edgeproof.market.candles.series import PRICES, CandleColumns
from edgeproof.market.clock import MONTH, TIME_TYPE, interval_name, month_numbers, time_column, to_datetime

# A wild candle spans this many usual ranges. Under 5% none is wild, and over fivefold any is.
_WILD_RANGES = 20
_WILD_BOUNDS = (np.log(1.05), np.log(5))


@dataclass(frozen=True, eq=False)
class CandleHealth:
    """`gaps` and `wild_candles` list the worst first. A wild candle may be a real crash, unlike a suspect one."""

    symbol: str
    interval: str
    start: datetime
    end: datetime
    candles: int
    missing: int
    coverage_pct: float
    duplicates: int
    gaps: pl.DataFrame
    wild_candles: pl.DataFrame
    suspect_candles: pl.DataFrame
    simulated: bool


def health_of(columns: CandleColumns) -> CandleHealth:
    slots = month_numbers(columns.time) if columns.interval == MONTH else columns.time // columns.interval
    missing = np.diff(slots) - 1
    before = np.flatnonzero(missing)
    gaps = pl.DataFrame(
        [
            time_column("start", columns.close_time[before]),
            time_column("end", columns.time[before + 1]),
            pl.Series("missing", missing[before]),
        ]
    )
    return CandleHealth(
        symbol=columns.symbol,
        interval=interval_name(columns.interval),
        start=to_datetime(columns.time[0]),
        end=to_datetime(columns.close_time[-1]),
        candles=len(columns),
        missing=int(missing.sum()),
        coverage_pct=100 * len(columns) / int(slots[-1] - slots[0] + 1),
        duplicates=columns.duplicates,
        gaps=gaps.sort("missing", descending=True, maintain_order=True),
        wild_candles=_wild_candles(columns, np.append(False, missing == 0)),
        suspect_candles=_suspect_candles(columns),
        simulated=columns.simulated,
    )


def _suspect_candles(columns: CandleColumns) -> pl.DataFrame:
    schema = {"symbol": pl.String, "time": pl.Int64, "fault": pl.String, "ratio": pl.Float64}
    return pl.DataFrame(suspects(columns), schema, orient="row").drop("symbol").cast({"time": TIME_TYPE})


def _wild_candles(columns: CandleColumns, follows: NDArray[np.bool_]) -> pl.DataFrame:
    # The range takes in the last close, so that a whole row with a slipped decimal mark shows too.
    previous = np.where(follows, np.roll(columns.close, 1), columns.open)
    ranges = np.log(np.maximum(columns.high, previous) / np.minimum(columns.low, previous))
    usual = np.median(ranges[ranges > 0]) if ranges.any() else 0
    wild = np.flatnonzero(ranges > np.clip(_WILD_RANGES * usual, *_WILD_BOUNDS))
    prices = {f"{name}_price": getattr(columns, name)[wild] for name in PRICES}
    frame = pl.DataFrame(
        {"time": time_column("time", columns.time[wild]), **prices, "range_pct": 100 * np.expm1(ranges[wild])}
    )
    return frame.sort("range_pct", descending=True, maintain_order=True)
