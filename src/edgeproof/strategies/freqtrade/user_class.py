"""A user's `IStrategy` class with its config and its parameter file: all that no parameter changes."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from pydantic import ConfigDict, create_model

from edgeproof.errors import EdgeproofError, InputError, StrategyError, StrictModel, validated
from edgeproof.market.candles.freqtrade import SeriesKey
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import parse_interval
from edgeproof.strategies.freqtrade import instances
from edgeproof.strategies.freqtrade.code import CALLBACKS, POPULATING, STARTING, Mentions
from edgeproof.strategies.freqtrade.config import Config, is_futures
from edgeproof.strategies.freqtrade.library import is_pair
from edgeproof.strategies.freqtrade.parameters import SETTINGS, declared_in, parameter_path, read_saved, settings_of
from edgeproof.strategies.freqtrade.provider import DataProvider
from edgeproof.strategies.freqtrade.refusals import overrides, refuse_in_config, refuse_in_strategy
from edgeproof.strategies.user_code import sources_of

_IMPORTS_FREQTRADE = re.compile(rb"(from|import)\s+freqtrade\b")


def strategy_classes(module: ModuleType, name: str) -> dict[str, Any]:
    """The subclasses of `IStrategy` that a file defines. One that it imports counts only if it has this name."""
    return {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and (value.__module__ == module.__name__ or key == name)
        if any(base.__module__ == "freqtrade.strategy.interface" for base in value.__mro__[1:])
    }


def require_freqtrade(path: Path, error: StrategyError) -> None:
    """Says what to install, if that is why a file could not be loaded."""
    if isinstance(error.__cause__, ImportError) and any(map(_IMPORTS_FREQTRADE.search, sources_of(path).values())):
        try:
            import_module("freqtrade.strategy")
        except ImportError:
            raise InputError(
                f"{path} is a freqtrade strategy, and needs the extra edgeproof[freqtrade]. In your clone of "
                "edgeproof, run: pip install '.[freqtrade]'"
            ) from None


class UserClass:
    def __init__(self, kind: Any, path: Path, config: Config) -> None:
        self.kind, self.name, self.config = kind, str(kind.__name__), config
        refuse_in_config(self.name, config)
        sources = sources_of(path).values()
        described = json.dumps([self.name, config], sort_keys=True, default=str).encode()
        self.code_hash = hashlib.sha256(b"".join([*sources, described])).hexdigest()

        file = parameter_path(path)
        saved = read_saved(file, self.name)
        in_file = {name: saved[part][name] for name, (part, _) in SETTINGS.items() if name in saved.get(part, ())}
        self._saved = dict(validated(_model(self.name, {}, in_file), in_file, where=str(file), what="parameter"))
        # Strategies look for files of their own there.
        folder = path.resolve().parent
        self._folders = {"user_data_dir": folder.parent if folder.name == "strategies" else folder}
        instance = instances.create(kind, config | self._folders, self._saved)
        self.timeframe = self._required_timeframe(instance)
        settings = settings_of(instance)
        self._start_without_data(instance)
        self.startup = int(instance.startup_candle_count)
        self.declared = declared_in(instance)

        parameters = instances.parameters_in(instance)
        defaults = {name: parameters[name].value for name in self.declared} | settings
        # As in freqtrade, a saved value of a parameter that no longer exists is passed over.
        in_file = {
            name: part[name] for name, each in self.declared.items() if name in (part := saved.get(each.space, {}))
        }
        for name in in_file:
            self.declared[name] = self.declared[name].with_choice(in_file[name])
        checked = validated(_model(self.name, self.declared, defaults), in_file, where=str(file), what="parameter")
        self.defaults: dict[str, Any] = dict(checked)
        self.parameters = _model(self.name, self.declared, self.defaults)
        self._read_code(Mentions(sources), instance)

    def started(self, values: Mapping[str, Any], provider: DataProvider) -> Any:
        """A new instance with these values, after its `bot_start`."""
        instance = instances.create(self.kind, self.config | self._folders, self._saved)
        instances.set_values(instance, {name: values[name] for name in SETTINGS if name in values})
        instances.run_bot_start(instance, provider)
        instances.load_parameters(instance)
        instances.set_values(instance, {name: values[name] for name in self.declared})
        return instance

    def _required_timeframe(self, instance: Any) -> str:
        for name in ("timeframe", "stoploss"):
            if getattr(instance, name, None) is None:
                raise InputError(f"{self.name} has no {name}. Set it in the class, or in the config.")
        if not (overrides(instance, "populate_entry_trend") or overrides(instance, "populate_buy_trend")):
            raise InputError(f"{self.name} has no populate_entry_trend, so it would never trade.")
        if instance.can_short and not is_futures(self.config):
            raise InputError(f'{self.name} can short, so its config needs "trading_mode": "futures". Check --config.')
        parse_interval(instance.timeframe)
        return str(instance.timeframe)

    def _start_without_data(self, instance: Any) -> None:
        """Some parameters are made in `bot_start`. If that fails for lack of candles, a run tries it again."""
        self.listed_pairs = pairs = [
            pair for pair in self.config["exchange"].get("pair_whitelist", ()) if is_pair(pair)
        ]
        self.informative: list[str] = []
        with suppress(EdgeproofError):
            instances.run_bot_start(instance, DataProvider(self.config, self.timeframe, pairs, _NoCandles()))
        instances.load_parameters(instance)
        with suppress(EdgeproofError), instances.as_users_code(self.name, "in informative_pairs"):
            self.informative = sorted({each[0] for each in instance.gather_informative_pairs()})

    def _read_code(self, mentions: Mentions, instance: Any) -> None:
        decorated = [name for name in dir(self.kind) if hasattr(getattr(self.kind, name, None), "_ft_informative")]
        computed = [name for name in dir(self.kind) if instances.is_computed(instance, name)]
        indicators = mentions.reached_from([*STARTING, "populate_indicators", "advise_indicators", *decorated])
        signals = mentions.reached_from([*POPULATING, "advise_entry", "advise_exit"])
        self.callbacks_mention = mentions.reached_from(name for name in CALLBACKS if overrides(instance, name))
        self.shared_with_callbacks = self.callbacks_mention & (indicators | signals)
        refuse_in_strategy(instance, indicators | signals | self.callbacks_mention | mentions.reached_from(computed))
        # A parameter tells when it is read. These are plain attributes, which cannot.
        self.read_by_indicators, self.read_by_signals = indicators & SETTINGS.keys(), signals & SETTINGS.keys()


def _model(name: str, declared: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    """The defaults are not checked, since freqtrade runs with them as they are."""
    fields: dict[str, Any] = {
        key: (declared[key].annotation if key in declared else SETTINGS[key][1], value)
        for key, value in defaults.items()
    }
    return create_model(name, __config__=StrictModel.model_config | ConfigDict(protected_namespaces=()), **fields)


class _NoCandles(dict[Any, CandleColumns]):
    def __missing__(self, key: SeriesKey) -> CandleColumns:
        none = np.empty(0)
        return CandleColumns(key.pair, key.interval, np.empty(0, np.int64), none, none, none, none, none)
