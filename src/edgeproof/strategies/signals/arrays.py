"""The array form of a signal strategy: one call gives the signals of all candles."""

import inspect
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from edgeproof.errors import InputError, strategy_error
from edgeproof.execution.signal import Signal
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import Times, interval_name, iso
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.functions import Function, bound
from edgeproof.strategies.signals.lookahead import Sides, check_look_ahead
from edgeproof.strategies.signals.market import Market
from edgeproof.strategies.signals.record import RunData
from edgeproof.strategies.signals.replay import SignalReplay, load_run_data, signal_recipe
from edgeproof.strategies.signals.strategy import SignalStrategy

# The array form's levels, with their upper bounds.
LEVELS = {
    "take_profit_pct": None,
    "stop_loss_pct": None,
    "minutes": None,
    "size": 1,
    "trail_pct": 100,
    "breakeven_at_pct": None,
}
_REMEMBERED = 4

# For each symbol: the side on every candle, and the times at which it is not a wait.
_Signals = tuple[Mapping[str, Sequence[int]], Mapping[str, Times]]


class _Memo:
    """The last few checked signal arrays of one function. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Hashable, _Signals] = {}

    def get(self, key: Hashable, compute: Callable[[], _Signals]) -> _Signals:
        with self._lock:
            self._kept[key] = found = self._kept.pop(key) if key in self._kept else compute()
            if len(self._kept) > _REMEMBERED:
                del self._kept[next(iter(self._kept))]
            return found


@dataclass(frozen=True, eq=False)
class ArrayStrategy(SignalStrategy):
    """A function that gives the signals of all candles at once."""

    memo: _Memo | None = field(default=None, kw_only=True)

    @property
    def signals_key(self) -> str:
        """The same for copies that differ only in their levels, which the function never sees."""
        names = inspect.signature(self.function).parameters
        return repr({name: value for name, value in self.params.items() if name in names})

    def replay(self, setup: Setup) -> SignalReplay:
        params = self.params
        data = load_run_data(setup, self.every)
        interval = interval_name(self.every or data.interval)
        compute = partial(self._signals, bound(self.function, params), data, interval)
        if self.memo:
            candles = [
                (name, data.markets[name].fingerprint, len(series.columns)) for name, series in data.series.items()
            ]
            sides, signal_times = self.memo.get((self.signals_key, *candles), compute)
        else:
            sides, signal_times = compute()

        levels = {name: params[name] for name in (*LEVELS, "scale_out_pct")}
        signals = (None, Signal("long", **levels), Signal("short", **levels))

        def decide(market: Market) -> Signal | None:
            closed = (view := market._view).closed(interval)
            return signals[sides[view.symbol][closed - 1]] if closed else None

        strategy = self._bound(decide, params)
        return SignalReplay(strategy, data, setup, signal_recipe(params, self.code_hash, data, setup), signal_times)

    def _signals(self, function: Function, data: RunData, interval: str) -> _Signals:
        compute = partial(self._sides, function)
        sides, signal_times = {}, {}
        for symbol, series in data.series.items():
            columns = series.frame(interval).columns
            if not len(columns):
                raise InputError(f"{symbol} has no whole {interval} candle yet. Give {self.name} more data.")
            values = compute(columns)
            check_look_ahead(self.name, compute, columns, values)
            sides[symbol], signal_times[symbol] = values.data, columns.close_time[np.flatnonzero(values != 0)]
        return sides, signal_times

    def _sides(self, function: Function, columns: CandleColumns) -> Sides:
        try:
            values = np.asarray(function(Candles(columns)))
        except Exception as error:
            raise strategy_error(f"{self.name} raised an error on {columns.symbol}", error) from error
        if values.shape != (len(columns),) or values.dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} must return one number for each of the {len(columns):,} candles, "
                f"but returned {values.dtype} values of shape {values.shape}. Pad the warm-up with zeros."
            )
        if values.dtype == np.bool_:
            return values.astype(np.int8)
        # NaN is what indicators give while they warm up, and compares as neither side.
        sides: Sides = (values > 0).view(np.int8) - (values < 0).view(np.int8)
        given = values[rows := np.flatnonzero(sides != 0)]
        if len(odd := np.flatnonzero(given != sides[rows])):
            raise InputError(
                f"{self.name} returned {given[odd[0]]} for the candle of {iso(columns.time[rows[odd[0]]])}. "
                "Each value must be 1 (long), -1 (short) or 0 (wait)."
            )
        return sides


def remembering(strategy: Strategy, *, on: bool = True) -> Strategy:
    """A copy whose own copies share their signal arrays, if it has any.

    This is not the default, since a function may read something that changes between two backtests.
    """
    return replace(strategy, memo=_Memo() if on else None) if isinstance(strategy, ArrayStrategy) else strategy
