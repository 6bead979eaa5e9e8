"""One symbol's way through a replay: where it stands, and where something can next happen."""

from bisect import bisect_left, bisect_right

import numpy as np

from edgeproof.execution.orders import SAME, Band
from edgeproof.market.candles.view import CandleSeries
from edgeproof.market.clock import NEVER, Times, floor_time

_FIRST_SCAN = 512


class Cursor:
    """Counts how many of some sorted times have passed. They lie at least `spacing` apart."""

    __slots__ = ("_spacing", "_times", "passed", "upcoming")

    def __init__(self, times: Times, spacing: int) -> None:
        self._times: memoryview[int] = times.data
        self._spacing = spacing
        self.passed = 0
        self.upcoming = self._times[0] if len(times) else NEVER

    def skipped_to(self, time: int) -> int:
        """Moves to `time`, and counts the times passed that were before it."""
        before = self.passed
        passed = self.move_to(time)
        return passed - before - (passed > before and self._times[passed - 1] == time)

    def move_to(self, time: int) -> int:
        if time >= self.upcoming:
            times, size = self._times, len(self._times)
            # Without gaps this guess is exact, and saves the search.
            passed = self.passed + 1 + (time - self.upcoming) // self._spacing
            if passed > size or times[passed - 1] > time:
                passed = bisect_right(times, time, self.passed)
            self.passed = passed
            self.upcoming = times[passed] if passed < size else NEVER
        return self.passed


class SymbolCursor:
    __slots__ = ("_touch", "asks", "candles", "series", "signals", "symbol")

    def __init__(self, series: CandleSeries, every: int | None, signal_times: Times | None) -> None:
        """`signal_times` are the only times at which the strategy does not wait, where that is known."""
        self.series, self.symbol = series, series.symbol
        ask_times = close_time = series.columns.close_time
        if every:
            multiples = floor_time(close_time - 1, every) + every
            ask_times = multiples[np.append(True, multiples[1:] != multiples[:-1])]
        self.candles = Cursor(close_time, series.interval)
        self.asks = Cursor(ask_times, every or series.interval)
        self.signals = self.asks if signal_times is None else Cursor(signal_times, every or series.interval)
        self._touch: tuple[Band | None, int] = (None, 0)

    def first_touch(self, band: Band) -> int:
        """When the first coming candle that leaves `band` closes."""
        if not band[2]:
            return self.candles.upcoming
        known_band, row = self._touch
        if band != known_band or row < self.candles.passed:
            row = self._scan(band, self.candles.passed)
            self._touch = (band, row)
        close_time = self.series.close_time
        return close_time[row] if row < len(close_time) else NEVER

    def _scan(self, band: Band, row: int) -> int:
        floor, ceiling, deadline = band
        series = self.series
        stop = len(series.close_time)
        if deadline < NEVER:
            stop = bisect_left(series.close_time, deadline + series.interval, row)
        low, high = series.columns.low, series.columns.high
        floor, ceiling = floor * (1 + 2 * SAME), ceiling * (1 - 2 * SAME)
        length = _FIRST_SCAN
        while row < stop:
            end = min(row + length, stop)
            touched = low[row:end] <= floor
            touched |= high[row:end] >= ceiling
            if (offset := touched.tobytes().find(1)) >= 0:
                return row + offset
            row, length = end, 2 * length
        return stop
