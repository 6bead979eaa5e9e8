"""Reads freqtrade's config, and leaves its secrets behind."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from edgeproof.errors import InputError, validated
from edgeproof.strategies.user_code import read_text

Config = dict[str, Any]
ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Sequence[str | os.PathLike[str]]

# What these settings were called before freqtrade could trade shorts.
OLDER_NAMES = {
    "ticker_interval": "timeframe",
    "use_sell_signal": "use_exit_signal",
    "sell_profit_only": "exit_profit_only",
    "sell_profit_offset": "exit_profit_offset",
    "ignore_roi_if_buy_signal": "ignore_roi_if_entry_signal",
}

_DEEPEST_FILES, _MOST_FILES, _DEEPEST_VALUES = 5, 100, 20
# These reach other services, and change no trade.
_SERVICES = ("telegram", "api_server", "discord", "webhook", "coingecko", "log_config", "$schema", "add_config_files")
_OF_EXCHANGE = ("name", "pair_whitelist", "pair_blacklist", "use_public_trades")
_SECRET = re.compile(
    r"(key|secret|token|password|passwd|passphrase|mnemonic|credential|auth|authorization|webhook|url|uri|dsn|address"
    r"|proxy|chat_?id|account_?id)s?$",
    re.IGNORECASE,
)


class _Exchange(BaseModel):
    pair_whitelist: list[str] = []
    pair_blacklist: list[str] = []


class _Checked(BaseModel):
    """The part of a config that is read before the strategy runs."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    exchange: _Exchange = _Exchange()
    pairlists: list[dict[str, Any]] = []
    stake_currency: str = "USDT"
    trading_mode: str = "spot"
    dry_run_wallet: float | dict[str, float] = 1000
    fee: float = Field(default=0, ge=0, le=0.1)


def read_config(given: ConfigLike) -> Config:
    """One file, several of which the later ones win, or a dict. The result is safe to store and to show."""
    if isinstance(given, Mapping):
        config: Config = dict(given)
        place = "config"
    else:
        paths = [Path(each).expanduser() for each in ([given] if isinstance(given, str | os.PathLike) else given)]
        config, place = _merged_files(paths, [], 0), ", ".join(map(str, paths))
    config = {name: value for name, value in config.items() if name not in _SERVICES}
    if isinstance(exchange := config.get("exchange", {}), Mapping):
        config["exchange"] = {name: exchange[name] for name in _OF_EXCHANGE if name in exchange}
        if pairs := config.pop("pairs", None):
            config["exchange"]["pair_whitelist"] = pairs
    config = dict(_public(config, place, 0))
    for section in (config.get("ask_strategy"), config.get("exit_pricing"), config):
        for old, new in OLDER_NAMES.items():
            if isinstance(section, dict) and (old in section or new in section):
                config.setdefault(new, section.get(new, section.get(old)))
    validated(_Checked, {key: config[key] for key in _Checked.model_fields if key in config}, where=place, what="key")
    return config


def read_json(path: Path) -> dict[str, Any]:
    """As freqtrade writes it, with comments and trailing commas."""
    import rapidjson

    try:
        found = rapidjson.loads(read_text(path), parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)
    except (rapidjson.JSONDecodeError, RecursionError) as error:
        # The place is given and the text is not, since it may be a key.
        offset = re.search(r"offset (\d+)", str(error))
        line = path.read_bytes()[: int(offset[1])].count(b"\n") + 1 if offset else 1
        raise InputError(f"{path}, line {line}: this is not valid JSON. {str(error).rpartition(': ')[2]}") from None
    if not isinstance(found, dict):
        raise InputError(f"{path}: this is not a JSON object. Check the path.")
    return found


def _merged_files(paths: Sequence[Path], seen: list[Path], depth: int) -> Config:
    config: Config = {}
    for path in paths:
        seen.append(path)
        if depth > _DEEPEST_FILES or len(seen) > _MOST_FILES:
            raise InputError(f"{path}: add_config_files nests too deeply. Check that no file adds itself.")
        own = read_json(path)
        added = own.get("add_config_files", [])
        if not isinstance(added, list) or not all(isinstance(name, str) for name in added):
            raise InputError(f"{path}: add_config_files must be a list of file names.")
        config = _merged(config, _merged(_merged_files([path.parent / name for name in added], seen, depth + 1), own))
    return config


def _merged(under: Config, over: Config) -> Config:
    both = {name for name in over if isinstance(over[name], dict) and isinstance(under.get(name), dict)}
    return under | over | {name: _merged(under[name], over[name]) for name in both}


def _public(value: Any, place: str, depth: int) -> Any:
    """Also without null and infinity, which a rules file cannot hold."""
    if depth > _DEEPEST_VALUES:
        raise InputError(f"{place}: its values are nested too deeply.")
    if isinstance(value, Mapping):
        return {
            str(name): -1 if (name, each) == ("max_open_trades", math.inf) else _public(each, place, depth + 1)
            for name, each in value.items()
            if each is not None and not (_SECRET.search(str(name)) and not isinstance(each, int | float))
        }
    if isinstance(value, list | tuple):
        return [_public(each, place, depth + 1) for each in value if each is not None]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def is_futures(config: Config) -> bool:
    return config.get("trading_mode") == "futures"


def stake_currency(config: Config) -> str:
    return str(config.get("stake_currency", "USDT"))


def settings_in(config: Config) -> dict[str, float]:
    """What the config says of our own settings."""
    wallet = config.get("dry_run_wallet")
    if isinstance(wallet, dict):
        wallet = wallet.get(stake_currency(config), 0)
    settings = {"cash": wallet, "fee_bps": config.get("fee")}
    if settings["fee_bps"]:
        settings["fee_bps"] = round(settings["fee_bps"] * 10_000, 9)
    return {name: value for name, value in settings.items() if value is not None}
