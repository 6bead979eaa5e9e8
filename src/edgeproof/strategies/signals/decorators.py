"""The decorators that make a signal strategy of a function."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, Literal, overload

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError

from edgeproof.errors import InputError
from edgeproof.execution.kernel.orders import MOST_LEVERAGE
from edgeproof.execution.signal import ScaleOut, Target
from edgeproof.market.clock import parse_interval
from edgeproof.strategies.functions import Function
from edgeproof.strategies.signals.arrays.signals import Signals
from edgeproof.strategies.signals.arrays.strategy import ALWAYS_LISTED, UNSET, ArrayStrategy
from edgeproof.strategies.signals.risk import Check, as_rule
from edgeproof.strategies.signals.strategy import SignalStrategy
from edgeproof.strategies.user_code import parameter_model, parameters_of, plain_default, source_hash


def _with_decimal_keys(steps: Any) -> Any:
    """TOML reads `2.5 = 0.1` as a table named 2 that holds the key 5."""
    if not isinstance(steps, Mapping):
        return steps
    joined = {}
    for key, value in steps.items():
        if isinstance(value, Mapping) and value:
            joined.update({f"{key}.{decimals}": each for decimals, each in value.items()})
        else:
            joined[key] = value
    return joined


_Steps = Annotated[dict[float, float], BeforeValidator(_with_decimal_keys)]

_Distance = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _target(value: Any) -> Target | None:
    try:
        target: Target | None = _adapter(is_table=isinstance(value, Mapping)).validate_python(value)
    except ValidationError:
        raise ValueError(
            f"{value!r:.60} is not allowed: give a number above 0, or a table of minutes and numbers. "
            "In a rules file or a flag, write a table as { 0 = 8, 720 = 4 }"
        ) from None
    return target


@cache
def _adapter(*, is_table: bool) -> TypeAdapter[Any]:
    return TypeAdapter(_Steps if is_table else _Distance | None)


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
            return `close()`, `add()`, `move_stop(price)`, `move_target(price)`, an opposite signal, or a list of them.
    """
    define = partial(_define, SignalStrategy, every=every, risk=risk, manage=manage, levels={})
    return define if function is None else define(function)


def array_strategy(
    function: Function | None = None,
    /,
    *,
    take_profit_pct: Target | None = None,
    stop_loss_pct: float | None = None,
    minutes: float | None = None,
    size: float | None = None,
    trail_pct: float | None = None,
    breakeven_at_pct: float | None = None,
    scale_out_pct: ScaleOut | None = None,
    every: str | None = None,
    risk: Iterable[Check] = (),
    manage: Function | None = None,
    risk_pct: float | None = None,
    stake_usd: float | None = None,
    leverage: float | None = None,
    trail_after_pct: float | None = None,
    scale_in_pct: ScaleOut | None = None,
    on_opposite: Literal["ignore", "close", "reverse"] = "ignore",
    max_entries: int = 1,
    max_open: int | None = None,
) -> Any:
    """Makes a strategy of a function from `Candles` to the signals of all of them.

    The function returns `Signals`, a pair of long entries and exits, or one array: 1 long, -1 short, 0 wait.
    The levels are those of `long`. They and the last three below can be set like parameters.

    Args:
        every: Give the function candles of this length. Orders still fill on the data's own.
        on_opposite: What an entry signal for the other side does to an open position.
        max_entries: Further entry signals add to a position, until it has this many entries.
        max_open: At most this many symbols are held at once. `Signals.rank` chooses among them.
    """

    def number(value: float | None, **bounds: Any) -> tuple[Any, Any]:
        return float | None, Field(value, **bounds or {"gt": 0})

    def ladder(name: str, steps: ScaleOut | None) -> tuple[Any, Any]:
        try:
            return _Steps | None, dict(steps) if steps else None
        except (TypeError, ValueError):
            raise InputError(f"{name} takes {{distance: share}}, as in {{5: 0.25}}, not {steps!r:.60}.") from None

    shown: Any = _Steps | _Distance if isinstance(take_profit_pct, Mapping) else _Distance
    levels = {
        "take_profit_pct": (
            Annotated[Any, PlainValidator(_target, json_schema_input_type=shown | None)],
            take_profit_pct,
        ),
        "stop_loss_pct": number(stop_loss_pct),
        "minutes": number(minutes),
        "size": number(size, gt=0, le=1),
        "trail_pct": number(trail_pct, gt=0, le=100),
        "breakeven_at_pct": number(breakeven_at_pct),
        "scale_out_pct": ladder("scale_out_pct", scale_out_pct),
        "risk_pct": number(risk_pct, gt=0, le=100),
        "stake_usd": number(stake_usd),
        "leverage": number(leverage, ge=1, le=MOST_LEVERAGE),
        "trail_after_pct": number(trail_after_pct),
        "scale_in_pct": ladder("scale_in_pct", scale_in_pct),
        "on_opposite": (Literal["ignore", "close", "reverse"], on_opposite),
        "max_entries": (int, Field(max_entries, ge=1, le=10_000)),
        "max_open": (int | None, Field(max_open, ge=1, le=1_000_000)),
    }

    def define(function: Function) -> SignalStrategy:
        # A function may use the name of a level that it leaves unset for a parameter of its own.
        taken = (
            {*parameters_of(function, 1), *(parameters_of(manage, 2) if manage else ())}
            if callable(function)
            else set()
        )
        kept = {
            name: field
            for name, field in levels.items()
            if name in ALWAYS_LISTED or name not in taken or plain_default(field[1]) != UNSET.get(name)
        }
        return _define(
            partial(ArrayStrategy, levels=tuple(kept)), function, every=every, risk=risk, manage=manage, levels=kept
        )

    return define if function is None else define(function)


def precomputed(given: Signals) -> SignalStrategy:
    """A strategy of signals that were computed beforehand, which no check can see into."""

    def signals(candles: object) -> Signals:
        return given

    made: ArrayStrategy = array_strategy(signals)
    return replace(made, code_hash=given.fingerprint(), is_precomputed=True)


def _define(
    form: Callable[..., SignalStrategy],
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
