"""What was known of one symbol's candles at one moment."""

from bisect import bisect_right
from typing import Any

from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import NEVER, parse_interval


class CandleSeries:
    """A whole series, laid out for reading one value at a time, with the longer intervals built so far."""

    def __init__(self, columns: CandleColumns, until: int) -> None:
        """`until` is when the clock stops, which may be after this symbol's last candle."""
        self._end = until
        self.columns = columns
        self.symbol = columns.symbol
        self.interval = columns.interval
        # A memoryview gives plain Python numbers, several times quicker than indexing an array.
        self.close_time: memoryview[int] = columns.close_time.data
        self.close: memoryview[Any] = columns.close.data
        self.frames: dict[str, CandleSeries | None] = {}  # None is this series itself
        # A longer interval stays the same for many steps: `passed` candles had closed from `since` to `until`.
        self.passed = self.since = self.until = self.window_length = 0
        self.window: Candles | None = None

    def frame(self, interval: str) -> "CandleSeries":
        if interval not in self.frames:
            columns = self.columns.resample(parse_interval(interval), self._end)
            self.frames[interval] = None if columns is self.columns else CandleSeries(columns, self._end)
        return self.frames[interval] or self

    def closed_by(self, time: int) -> int:
        return bisect_right(self.close_time, time)

    def seek(self, now: int) -> int:
        """How many candles have closed by `now`. Usually it is one more than before."""
        times, passed = self.close_time, self.passed + 1
        if passed >= len(times) or not times[passed - 1] <= now < times[passed]:
            passed = bisect_right(times, now)
        self.passed, self.since = passed, times[passed - 1] if passed else -NEVER
        self.until = times[passed] if passed < len(times) else NEVER
        return passed


class CandleView:
    """The first `count` candles of a series: those that had closed by `now`."""

    __slots__ = ("_series", "count", "now", "price", "symbol")

    def __init__(self, series: CandleSeries, count: int, now: int) -> None:
        self._series = series
        self.count = count
        self.now = now
        self.symbol = series.symbol
        self.price: float = series.close[count - 1]

    def closed(self, interval: str) -> int:
        """How many candles of `interval` have closed."""
        frame = self._series.frame(interval)
        return self.count if frame is self._series else bisect_right(frame.close_time, self.now)

    def latest(self, interval: str, count: int) -> Candles | None:
        """The last `count` closed candles, or None while there are fewer."""
        series, now = self._series, self.now
        frame = series.frames.get(interval) or series.frame(interval)
        if frame is series:
            stop = self.count
        elif not frame.since <= now < frame.until:
            stop = frame.seek(now)
        elif count == frame.window_length:
            return frame.window
        else:
            stop = frame.passed
        window = Candles(frame.columns, slice(stop - count, stop)) if stop >= count else None
        frame.window, frame.window_length = window, count
        return window
