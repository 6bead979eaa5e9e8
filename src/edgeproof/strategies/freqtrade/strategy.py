"""A freqtrade strategy, as a signal strategy of the array form."""

import math
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from edgeproof.errors import InputError, validated
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import interval_name, parse_interval
from edgeproof.notices import Notice
from edgeproof.strategies.base import Definition, Setup, Strategy
from edgeproof.strategies.freqtrade.analysis import Analyst
from edgeproof.strategies.freqtrade.config import ConfigLike, read_config, settings_in
from edgeproof.strategies.freqtrade.data import PairData, frozen_pairs, load_pairs
from edgeproof.strategies.freqtrade.library import CandleLibrary
from edgeproof.strategies.freqtrade.parameters import SETTINGS, parameter_path, parameter_text, require_consistent
from edgeproof.strategies.freqtrade.trading.replay import FreqtradeReplay
from edgeproof.strategies.freqtrade.trading.rules import TradingRules
from edgeproof.strategies.freqtrade.user_class import UserClass
from edgeproof.strategies.signals.arrays.strategy import ArrayStrategy
from edgeproof.strategies.signals.data import signal_recipe
from edgeproof.strategies.signals.replay import SignalReplay
from edgeproof.strategies.user_code import storable_sources

_NO_CONFIG = Notice(
    "no_config",
    "No --config was given, so every USDT pair in the data is traded on spot, with an equal share of the wallet. Give "
    "your bot's config to test what it would do.",
)


@dataclass
class _Latest:
    """The last run's candles and what was computed from them, for the copies of a strategy that share it."""

    light: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)
    key: Hashable = None
    kept: tuple[PairData, Analyst] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FreqtradeStrategy(ArrayStrategy):
    user_class: UserClass
    has_config: bool
    latest: _Latest | None = None

    @classmethod
    def of(cls, kind: Any, path: Path, name: str, config: ConfigLike | None) -> Self:
        user_class = UserClass(kind, path, read_config({} if config is None else config))
        return cls(
            kind.populate_indicators,
            user_class.parameters,
            user_class.code_hash,
            source=(path.resolve(), name),
            every=parse_interval(user_class.timeframe),
            risk=(),
            manage=None,
            levels=(),
            user_class=user_class,
            has_config=bool(config),
        )

    def with_config(self, config: ConfigLike) -> Self:
        assert self.source
        if self.has_config and read_config(config) == self.user_class.config:
            return self
        return self.of(self.user_class.kind, *self.source, config).with_stored(self.chosen)

    @property
    def params(self) -> dict[str, Any]:
        return self.user_class.defaults | dict(self.chosen)

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        changed = self.with_stored(changes)
        for name in changes.keys() & self.user_class.declared.keys():
            declared, value = self.user_class.declared[name], changed.chosen[name]
            if declared.choices is None and not declared.low <= value <= declared.high and value != self.params[name]:
                raise InputError(
                    f"{self.name}: parameter {name!r}: {value} is outside its declared range, {declared.low} to "
                    f"{declared.high}. To try it, widen that range."
                )
        return changed

    def with_stored(self, values: Mapping[str, Any]) -> Self:
        """Values from a rules file. Like those in a parameter file, they may lie outside the declared ranges."""
        defaults = self.user_class.defaults
        new = {name: value for name, value in values.items() if name not in defaults or value != defaults[name]}
        checked = validated(self.parameters, new, where=self.name, what="parameter") if new else None
        changed = replace(self, chosen={**self.chosen, **values, **{name: getattr(checked, name) for name in new}})
        if new.keys() & SETTINGS.keys():
            require_consistent(self.name, changed.params)
        return changed

    @property
    def signals_key(self) -> str:
        """In this order, a sweep changes the parameters of the indicators least often."""
        own, kept = self.user_class, self.latest and self.latest.kept
        slow = kept[1].indicators[0].read if kept and kept[1].indicators else frozenset()
        params = self.params
        names = (own.declared.keys() | own.read_by_indicators | own.read_by_signals) & params.keys()
        return repr([params[name] for name in sorted(names, key=lambda name: (name not in slow, name))])

    def remembering(self, *, on: bool, light: bool) -> Self:
        return replace(self, latest=_Latest(light) if on else None)

    def default_settings(self) -> dict[str, Any]:
        return settings_in(self.user_class.config)

    def live_terms(self) -> dict[str, Any]:
        """The candles that the worker must fetch. A pattern in the whitelist names none."""
        own = self.user_class
        return {"symbols": tuple(dict.fromkeys([*own.listed_pairs, *own.informative])), "interval": own.timeframe}

    def default_grid(self) -> dict[str, list[Any]]:
        return {name: each.grid() for name, each in self.user_class.declared.items() if each.is_searched}

    def definition(self) -> Definition:
        """It holds every value, so that it does not need the parameter file."""
        assert self.source
        (path, name), own = self.source, self.user_class
        params = {
            key: value
            for key, value in self.params.items()
            if value is not None or getattr(own.kind, key, None) is not None or key in own.config
        }
        rules = {"kind": self.kind, "strategy": f"{path.name}:{name}", "params": to_jsonable_python(params)}
        return Definition(rules | {"config": own.config if self.has_config else {}}, storable_sources(path))

    def bot_files(self) -> tuple[dict[str, str], list[Notice]]:
        assert self.source
        own, params = self.user_class, self.params
        text = parameter_text(self.name, params, own.declared)
        shadowed = [name for name in SETTINGS if name in own.config and params.get(name) != own.defaults.get(name)]
        names = " and ".join(shadowed)
        warning = f"Your config sets {names}, and freqtrade prefers that to the parameter file. Change it there too."
        notices = [Notice("config_overrides_export", warning)] if shadowed else []
        return {parameter_path(self.source[0]).name: text}, notices

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[Any, int]:
        frozen, _ = frozen_pairs(self.user_class.config, self._interval, setup)
        return frozen, super().freeze(replace(setup, data=dict(frozen), symbol=None, funding=None), peers)[1]

    @property
    def _interval(self) -> int:
        assert self.every
        return self.every

    def replay(self, setup: Setup) -> SignalReplay:
        given = setup.settings.model_dump(exclude_unset=True)
        setup = replace(
            setup, settings=validated(Settings, self.default_settings() | given, where="config", what="key")
        )
        own, params, latest = self.user_class, self.params, self.latest or _Latest()
        check = setup.settings.check_look_ahead
        with latest.lock:
            key = (CandleLibrary.of(setup) if self.latest else None, setup.period, check)
            if not latest.kept or latest.key != key:
                source = replace(setup, data=key[0]) if self.latest else setup
                pairs = load_pairs(own.config, self._interval, own.startup, source)
                latest.key, latest.kept = key, (pairs, Analyst(own, pairs.series))
            pairs, analyst = latest.kept
            if setup.exits_only:
                analysis = analyst.without_signals(params)
            else:
                analysis = analyst.analysis(params, check=check, light=latest.light)

        bot = partial(analyst.instance, analysis, params)
        resolved = bot()
        rules = TradingRules.of(resolved, resolved.config)
        if not self.has_config and rules.max_open_trades == math.inf:
            rules = rules.model_copy(update={"max_open_trades": len(pairs.series)})
        recipe = signal_recipe(params, self.code_hash, pairs.run, setup)
        informative = {
            f"{key.pair} {interval_name(key.interval)} {key.kind}": columns.fingerprint
            for key, columns in pairs.series.informative.items()
        }
        recipe = replace(recipe, data_hashes={**recipe.data_hashes, **informative})
        warnings = [*analysis.warnings, *pairs.warnings, *([] if self.has_config else [_NO_CONFIG])]
        funded = {pair: analysis.arrays[pair] | {"closing_rate": each} for pair, each in pairs.closing_rates.items()}
        arrays = {**analysis.arrays, **funded}
        return FreqtradeReplay(self.name, rules, pairs.run, arrays, bot, setup, recipe, warnings, pairs.layout)
