"""The decorators that make a signal strategy of a function."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, overload

from pydantic import Field

from edgeproof.errors import InputError
from edgeproof.execution.signal import ScaleOut
from edgeproof.market.clock import parse_interval
from edgeproof.strategies.functions import Function
from edgeproof.strategies.signals.arrays import LEVELS, ArrayStrategy
from edgeproof.strategies.signals.risk import Check, as_rule
from edgeproof.strategies.signals.strategy import SignalStrategy
from edgeproof.strategies.user_code import parameter_model, parameters_of, plain_default, source_hash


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
        for index, ((name, most), value) in enumerate(zip(LEVELS.items(), values, strict=True))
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
