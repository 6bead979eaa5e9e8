"""Makes instances of a user's class that share nothing, and notes which parameters each one reads."""

import copy
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from functools import cache
from typing import Any

from edgeproof.errors import EdgeproofError, InputError, exit_as_error, strategy_error
from edgeproof.strategies.freqtrade.config import OLDER_NAMES, Config, is_futures, stake_currency

_ABSENT: Any = object()
# The attributes that a config overrides, and what each is where neither sets it.
_ATTRIBUTES: dict[str, Any] = {
    "use_exit_signal": True,
    "exit_profit_only": False,
    "exit_profit_offset": 0.0,
    "ignore_roi_if_entry_signal": False,
    "max_open_trades": -1,
    "stake_amount": "unlimited",
    **dict.fromkeys(("timeframe", "startup_candle_count", "minimal_roi", "stoploss", "use_custom_stoploss"), _ABSENT),
    **dict.fromkeys(("trailing_stop", "trailing_stop_positive", "trailing_stop_positive_offset"), _ABSENT),
    **dict.fromkeys(("trailing_only_offset_is_reached", "order_types", "order_time_in_force"), _ABSENT),
    **dict.fromkeys(("position_adjustment_enable", "max_entry_position_adjustment", "stake_currency"), _ABSENT),
    **dict.fromkeys(("unfilledtimeout", "process_only_new_candles", "disable_dataframe_checks"), _ABSENT),
}
_OLDER_ORDERS = {"buy": "entry", "sell": "exit"}


@contextmanager
def as_users_code(name: str, doing: str) -> Iterator[None]:
    try:
        with exit_as_error():
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except EdgeproofError:
        raise
    except Exception as error:
        raise strategy_error(f"{name} raised an error {doing}", error) from error


def create(kind: type, config: Config, saved: Mapping[str, Any] | None = None) -> Any:
    """An instance before `bot_start`. The config overrides what was `saved`, and that overrides the class."""
    from freqtrade.enums import CandleType, MarginMode, RunMode, TradingMode
    from freqtrade.persistence import PairLocks, Trade

    # As in its backtests, where there are no trades yet while the signals are computed.
    Trade.use_db = PairLocks.use_db = False
    futures = is_futures(config)
    own = {"dry_run_wallet": 1000, "stake_currency": stake_currency(config), "tradable_balance_ratio": 0.99}
    own |= copy.deepcopy(config) | {
        "dry_run": True,
        "pairs": list(config["exchange"].get("pair_whitelist", ())),
        "runmode": RunMode.BACKTEST,
        "trading_mode": TradingMode.FUTURES if futures else TradingMode.SPOT,
        "margin_mode": MarginMode.ISOLATED if futures else MarginMode.NONE,
        "candle_type_def": CandleType.FUTURES if futures else CandleType.SPOT,
        "strategy": kind.__name__,
    }
    instance: Any = object.__new__(kind)
    # A class's own dicts and parameters would carry one run's values into the next.
    inherited = {name: value for each in reversed(kind.__mro__) for name, value in vars(each).items()}
    copies: dict[int, Any] = {}
    for name, value in inherited.items():
        if not name.startswith("__") and (copied := _copied(value, copies)) is not value:
            vars(instance)[name] = copied
    if not hasattr(kind, "timeframe") and (timeframe := getattr(kind, "ticker_interval", config.get("timeframe"))):
        instance.timeframe = timeframe
    with as_users_code(kind.__name__, "as it was set up"):
        instance.__init__(own)
        for old, new in OLDER_NAMES.items():
            if hasattr(instance, old) and new != "timeframe":
                setattr(instance, new, getattr(instance, old))
        for name, default in _ATTRIBUTES.items():
            value = own.get(name, (saved or {}).get(name, getattr(instance, name, default)))
            if value is not _ABSENT:
                set_attribute(instance, name, value)
    instance.is_pair_locked = lambda *arguments, **keywords: False
    return instance


def run_bot_start(instance: Any, provider: Any) -> None:
    instance.dp, instance.wallets = provider, _NoWallets(provider)
    with as_users_code(type(instance).__name__, "in bot_start"):
        instance.bot_start()
    provider.repeat_refusal()


class _NoWallets:
    """Signals are computed once for many runs, before there is any account."""

    def __init__(self, provider: Any) -> None:
        self._provider = provider

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("get_", "update")):
            self._provider.refuse("self.wallets in bot_start or a populate_ method")
        raise AttributeError(name)


def load_parameters(instance: Any) -> None:
    """From `buy_params` and the like. As in freqtrade, the parameters get their values only after `bot_start`."""
    with as_users_code(type(instance).__name__, "in its parameters"):
        instance.ft_load_hyper_params()
    for parameter in parameters_in(instance).values():
        if not hasattr(parameter, "was_read"):
            kind: Any = type(parameter)
            parameter.__class__ = _watched(kind)
        parameter.was_read = False


def is_computed(instance: Any, name: str) -> bool:
    return isinstance(getattr(type(instance), name, None), property)


def set_attribute(instance: Any, name: str, value: Any) -> None:
    if is_computed(instance, name):
        return
    if name == "minimal_roi":
        value = dict(sorted((int(minutes), ratio) for minutes, ratio in value.items()))
    elif name == "max_open_trades" and value < 0:
        value = math.inf
    elif name in ("order_types", "order_time_in_force"):
        value = {_OLDER_ORDERS.get(side, side): each for side, each in value.items()}
    setattr(instance, name, value)
    if value is not None:
        instance.config[name] = value


def set_values(instance: Any, values: Mapping[str, Any]) -> None:
    parameters = parameters_in(instance)
    for name, value in values.items():
        if name in parameters:
            parameters[name].value = value
        else:
            set_attribute(instance, name, value)


def parameters_in(instance: Any) -> dict[str, Any]:
    kind = _parameter_class()
    return {name: value for name, value in vars(instance).items() if kind in type(value).__mro__}


def parameters_read(instance: Any) -> set[str]:
    """Since it started."""
    return {name for name, parameter in parameters_in(instance).items() if getattr(parameter, "was_read", False)}


def clone(instance: Any, provider: Any) -> Any:
    """What it has worked out so far is kept, and what the clone changes is its own."""
    twin = copy.copy(instance)
    vars(twin).update(_copied(vars(instance), {id(instance): twin}), dp=provider, wallets=_NoWallets(provider))
    return twin


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copies containers, parameters and the user's own objects. Frames and models are shared."""
    if isinstance(value, str | int | float | type | None):
        return value
    if id(value) in copies:
        return copies[id(value)]
    twin: Any
    if isinstance(value, dict):
        twin = copies[id(value)] = copy.copy(value)
        for key, each in value.items():
            twin[key] = _copied(each, copies)
    elif isinstance(value, list):
        twin = copies[id(value)] = []
        twin.extend(_copied(each, copies) for each in value)
    elif isinstance(value, (set, deque, _parameter_class())):
        twin = copies[id(value)] = copy.copy(value)
    elif _is_users(type(value)) and hasattr(value, "__dict__") and not isinstance(value, Enum):
        twin = copies[id(value)] = copy.copy(value)
        vars(twin).update(_copied(vars(value), copies))
    else:
        return value
    return twin


def _is_users(kind: type) -> bool:
    """The files beside a strategy are taken out of `sys.modules` once it is loaded."""
    return kind.__module__.startswith("edgeproof_user_") or kind.__module__ not in sys.modules


@cache
def _parameter_class() -> type:
    from freqtrade.strategy.parameters import BaseParameter

    kind: type = BaseParameter
    return kind


@cache
def _watched(kind: Any) -> type:
    def read(parameter: Any) -> Any:
        parameter.was_read = True
        return kind.value.fget(parameter)

    return type(kind.__name__, (kind,), {"value": property(read, kind.value.fset), "__module__": __name__})
