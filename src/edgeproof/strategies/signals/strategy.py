"""The two ways to write a signal strategy: one call at each step, or one array for all of them."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, overload

import numpy as np
from pydantic import Field

from edgeproof.errors import InputError, strategy_error
from edgeproof.execution.signal import ScaleOut, Signal
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import Times, interval_name, iso, parse_interval
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.functions import Function, FunctionStrategy, bound
from edgeproof.strategies.signals.lookahead import Sides, check_look_ahead
from edgeproof.strategies.signals.market import Market
from edgeproof.strategies.signals.record import RunData
from edgeproof.strategies.signals.replay import (
    SIGNAL_GATE_TERMS,
    SignalReplay,
    freeze_candles,
    load_run_data,
    signal_recipe,
)
from edgeproof.strategies.signals.risk import Check, RiskRule, as_rule
from edgeproof.strategies.signals.trader import BoundStrategy
from edgeproof.strategies.user_code import parameter_model, parameters_of, plain_default, source_hash

# The array form's levels, with their upper bounds.
_LEVELS = {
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


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalStrategy(FunctionStrategy):
    """A function that is asked for a signal at each step."""

    every: int | None
    risk: tuple[RiskRule, ...]
    manage: Function | None

    kind = "signal"
    gate_terms = SIGNAL_GATE_TERMS

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[Any, int]:
        return freeze_candles(setup)

    def replay(self, setup: Setup) -> SignalReplay:
        params = self.params
        data = load_run_data(setup, self.every)
        strategy = self._bound(bound(self.function, params), params)
        return SignalReplay(strategy, data, setup, signal_recipe(params, self.code_hash, data, setup))

    def _bound(self, decide: Function, params: Mapping[str, Any]) -> BoundStrategy:
        return BoundStrategy(self.name, self.every, decide, self.manage and bound(self.manage, params), self.risk)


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

        levels = {name: params[name] for name in (*_LEVELS, "scale_out_pct")}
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


@overload
def strategy(function: Function, /) -> SignalStrategy: ...
@overload
def strategy(
    *, every: str | None = None, risk: Iterable[Check] = (), manage: Function | None = None
) -> Callable[[Function], SignalStrategy]: ...
def strategy(
    function: Function | None = None,
    /,
    *,
    every: str | None = None,
    risk: Iterable[Check] = (),
    manage: Function | None = None,
) -> SignalStrategy | Callable[[Function], SignalStrategy]:
    """Makes a strategy of a function from a `Market` to a `Signal`, or to None to wait.

    Its keyword arguments are its parameters.

    Args:
        every: How often it is asked, such as "5m". The default is at every candle.
        risk: Rules that each signal must pass.
        manage: A function of the market and the open `Position`, asked on the same schedule. It may
            return `close()` or `move_stop(price)`.
    """
    define = partial(_define, SignalStrategy, every=every, risk=risk, manage=manage, levels={})
    return define if function is None else define(function)


def array_strategy(
    *,
    take_profit_pct: float,
    stop_loss_pct: float,
    minutes: float | None = None,
    size: float | None = None,
    trail_pct: float | None = None,
    breakeven_at_pct: float | None = None,
    scale_out_pct: ScaleOut | None = None,
    every: str | None = None,
    risk: Iterable[Check] = (),
    manage: Function | None = None,
) -> Callable[[Function], SignalStrategy]:
    """Makes a strategy of a function from `Candles` to one value for each: 1 long, -1 short, 0 wait.

    The levels are those of `long`, and can be set like parameters. With `every`, the function is given
    candles of that length, while orders still fill on the data's own.
    """
    values = (take_profit_pct, stop_loss_pct, minutes, size, trail_pct, breakeven_at_pct)
    levels: dict[str, Any] = {
        name: (float | None if index > 1 else float, Field(value, gt=0, le=most))
        for index, ((name, most), value) in enumerate(zip(_LEVELS.items(), values, strict=True))
    }
    levels["scale_out_pct"] = (dict[float, float] | None, dict(scale_out_pct) if scale_out_pct else None)
    return partial(_define, ArrayStrategy, every=every, risk=risk, manage=manage, levels=levels)


def _define(
    form: type[SignalStrategy],
    function: Function,
    *,
    every: str | None,
    risk: Iterable[Check],
    manage: Function | None,
    levels: Mapping[str, Any],
) -> SignalStrategy:
    if not callable(function):
        raise InputError(f'A strategy is made from a function, not {function!r}. Name options, as in every="5m".')
    name, own = getattr(function, "__name__", "strategy"), parameters_of(function, 1)
    if taken := sorted(own.keys() & levels.keys()):
        raise InputError(f"{name}: {taken[0]!r} is the name of one of the decorator's levels. Rename that parameter.")
    managed = parameters_of(manage, 2) if manage else {}
    fields = {**managed, **own, **levels}
    for key, (_, default) in managed.items():
        if default is not ... and plain_default(default) != plain_default(fields[key][1]):
            raise InputError(f"{name}: manage shares the parameter {key!r}, but with another default. Remove that one.")
    return form(
        function,
        parameter_model(name, fields),
        source_hash(function),
        every=None if every is None else parse_interval(every),
        risk=tuple(map(as_rule, [risk] if callable(risk) else risk)),
        manage=manage,
    )
