"""The candles of one run, with the warm-up that freqtrade would load."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edgeproof.errors import EmptyPeriodError
from edgeproof.execution.kernel.layout import Layout
from edgeproof.market.candles.freqtrade import SeriesKey
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.candles.view import CandleSeries
from edgeproof.market.clock import HOUR, NEVER, Floats, empty_period, interval_name, iso
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup
from edgeproof.strategies.freqtrade.config import Config, is_futures
from edgeproof.strategies.freqtrade.library import (
    FUNDING,
    TRADED,
    CandleLibrary,
    FrozenPairs,
    traded_pairs,
    without_gaps,
)
from edgeproof.strategies.signals.data import RunData


class RunSeries(dict[Any, CandleColumns]):
    """It lists the traded pairs by name, and gives any other series by its `SeriesKey`."""

    def __init__(self, library: CandleLibrary, start: int, end: int, startup: int) -> None:
        self.library, self._start, self._end, self._startup = library, start, end, startup
        self.informative: dict[SeriesKey, CandleColumns] = {}

    def __missing__(self, key: SeriesKey) -> CandleColumns:
        if key not in self.informative:
            self.informative[key] = self.cut(key)
        return self.informative[key]

    def cut(self, key: SeriesKey) -> CandleColumns:
        columns = self.library.get(key).closed_by(self._end)
        first = int(np.searchsorted(columns.time, self._start - self._startup * key.interval))
        columns = columns.between(first, len(columns))
        return columns if key.kind == FUNDING else without_gaps(columns)


@dataclass(frozen=True)
class PairData:
    run: RunData
    series: RunSeries
    warnings: list[Notice]
    layout: Layout

    @cached_property
    def closing_rates(self) -> dict[str, Floats]:
        """For each perp whose candles may hold several payments, the rate that is stamped at each close itself."""
        library, found = self.series.library, {}
        if library.funding is not None or self.run.interval <= HOUR:
            return {}
        for pair in {key.pair for key in library.files if key.kind == FUNDING} & self.run.series.keys():
            rates, closes = library.get(SeriesKey(pair, HOUR, FUNDING)), self.run.series[pair].columns.close_time
            found[pair] = np.zeros(len(closes))
            _, at_closes, at_rates = np.intersect1d(closes, rates.time, return_indices=True)
            found[pair][at_closes] = rates.open[at_rates]
        return found


def frozen_pairs(config: Config, interval: int, setup: Setup) -> tuple[FrozenPairs, list[str]]:
    """The traded pairs, and those of the whitelist that have no data."""
    library, kind = CandleLibrary.of(setup), TRADED[is_futures(config)]
    pairs, lacking = traded_pairs(config, library)
    frozen = FrozenPairs({pair: Candles(library.get(SeriesKey(pair, interval, kind))) for pair in pairs})
    frozen.library = library
    if not all(map(len, frozen.values())):
        raise EmptyPeriodError(f"There is no whole {interval_name(interval)} candle of every pair yet.")
    return frozen, lacking


def load_pairs(config: Config, interval: int, startup: int, setup: Setup) -> PairData:
    frozen, lacking = frozen_pairs(config, interval, setup)
    keys = {pair: SeriesKey(pair, interval, TRADED[is_futures(config)]) for pair in frozen}
    markets = {pair: frozen.library.get(key) for pair, key in keys.items()}
    first = min(int(columns.time[0]) for columns in markets.values())
    last = max(int(columns.close_time[-1]) for columns in markets.values())
    start, end = setup.period.bounds(first, last)
    # A paper account starts anew at each step. It must see the same indicators each time, so it keeps all history.
    is_forward = setup.logbook.instructions is not None
    is_cut = not is_forward and (setup.period.start is not None or setup.period.length is not None)
    series = RunSeries(frozen.library, start if is_cut else -NEVER, end, startup)
    series.update({pair: columns for pair, key in keys.items() if len(columns := series.cut(key))})
    if not series or (until := max(int(columns.close_time[-1]) for columns in series.values())) <= start:
        raise empty_period(start, end, first, last)
    ready = min(int(columns.time[0]) for columns in series.values()) + startup * interval
    if not is_forward and (start := max(start, ready)) >= until:
        raise EmptyPeriodError(
            f"The data ends at {iso(until)}, before its first {startup:,} candles (startup_candle_count) have passed."
        )
    run = RunData(markets, {pair: CandleSeries(columns, until) for pair, columns in series.items()}, start, end)
    text = f"The data has no candles of {', '.join(lacking):.300}, so these pairs of the whitelist are not traded."
    return PairData(run, series, [Notice("pairs_without_data", text)] if lacking else [], run.layout(None))
