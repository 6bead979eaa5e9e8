"""What would change a strategy's trades and is not supported. It is refused by name."""

from collections.abc import Iterator
from typing import Any

from edgeproof.errors import InputError
from edgeproof.strategies.freqtrade.config import Config

_METHODS = (
    *("custom_entry_price", "custom_exit_price", "adjust_entry_price", "adjust_exit_price", "adjust_order_price"),
    *("should_exit", "min_roi_reached", "min_roi_reached_entry", "ft_stoploss_reached", "ft_stoploss_adjust"),
    *("get_entry_signal", "get_exit_signal", "advise_all_indicators"),
)
_SWITCHES = ("position_stacking", "timeframe_detail", "timerange", "futures_funding_rate")
_SECTIONS = {"freqai": "FreqAI", "edge": "edge", "external_message_consumer": "external_message_consumer"}
_CALLS = {"freqai": "FreqAI", "lock_pair": "lock_pair"}
_INSTEAD = {"timerange": " For timerange, use --start and --end."}


def overrides(instance: Any, method: str) -> bool:
    """Whether the method is the user's, and not freqtrade's default."""
    return method in (name for kind in type(instance).__mro__ if not _is_freqtrades(kind) for name in vars(kind))


def _is_freqtrades(kind: type) -> bool:
    return kind is object or kind.__module__.startswith("freqtrade.strategy.")


def refuse_in_config(name: str, config: Config) -> None:
    _refuse(name, "its config sets", list(_in_config(config)))


def refuse_in_strategy(instance: Any, mentioned: set[str]) -> None:
    """`mentioned` is what the methods that a run calls mention."""
    found = [method for method in _METHODS if overrides(instance, method)]
    found += [name for name in ("protections", "use_custom_roi") if getattr(instance, name, None)]
    found += [name for word, name in _CALLS.items() if word in mentioned]
    _refuse(type(instance).__name__, "it uses", [name.replace("use_custom_roi", "custom_roi") for name in found])


def _in_config(config: Config) -> Iterator[str]:
    yield from (name for name in (*_SWITCHES, "protections") if config.get(name))
    for key, name in _SECTIONS.items():
        if isinstance(section := config.get(key), dict) and section.get("enabled"):
            yield name
    for pairlist in config.get("pairlists", ()):
        if (method := pairlist.get("method")) != "StaticPairList":
            yield f"the pairlist {method}"
    if config["exchange"].get("use_public_trades"):
        yield "use_public_trades"
    mode, margin = config.get("trading_mode", "spot"), config.get("margin_mode", "isolated")
    if mode not in ("spot", "futures"):
        yield f"trading_mode {mode}"
    elif mode == "futures" and margin != "isolated":
        yield f"margin_mode {margin}"


def _refuse(name: str, how: str, found: list[str]) -> None:
    if found:
        raise InputError(
            f"{name} cannot be run, because {how} what edgeproof does not support: {', '.join(found)}. "
            "Leaving that out would change its trades. To test the rest, remove it from a copy."
            + "".join(_INSTEAD.get(each, "") for each in found)
        )
