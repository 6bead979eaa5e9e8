"""From a file name to a strategy."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edgeproof.errors import InputError, StrategyError, unknown_name, validated
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.engines.strategy import ENGINES, BuiltInEngine
from edgeproof.strategies.freqtrade.config import ConfigLike
from edgeproof.strategies.freqtrade.strategy import FreqtradeStrategy
from edgeproof.strategies.freqtrade.user_class import require_freqtrade, strategy_classes
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.signals.arrays.signals import Signals
from edgeproof.strategies.signals.decorators import precomputed
from edgeproof.strategies.signals.models.llm_signal import LlmSignal
from edgeproof.strategies.tokens.strategy import TokenFilter
from edgeproof.strategies.user_code import import_file, read_text

RULES_FORMAT_VERSION = 1


StrategyLike = Strategy | Signals | str | os.PathLike[str] | Mapping[str, Any]


def load_strategy(reference: StrategyLike, config: ConfigLike | None = None) -> Strategy:
    """Loads `file.py`, `file.py:name`, a TOML rules file, or a dict of what such a file holds.

    `config` is that of a freqtrade strategy. It takes the place of any that the rules have.
    """
    strategy = _loaded(reference, config)
    if config is not None and not isinstance(strategy, FreqtradeStrategy):
        raise InputError(f"config is for freqtrade strategies, and {strategy.name} is not one. Leave it out.")
    return strategy


def _loaded(reference: StrategyLike, config: ConfigLike | None) -> Strategy:
    if isinstance(reference, FreqtradeStrategy) and config is not None:
        return reference.with_config(config)
    if isinstance(reference, Strategy):
        return reference
    if isinstance(reference, Signals):
        return precomputed(reference)
    if isinstance(reference, Mapping):
        return from_rules(Path("rules"), reference, config)
    if not isinstance(reference, str | os.PathLike):
        raise InputError(f"{reference!r} is not a strategy. Put @ep.strategy or @ep.array_strategy above it.")
    path, name = strategy_path(reference)
    if path.suffix.lower() == ".py":
        return _from_python(path, name, config)
    return from_rules(path, read_rules(path), config)


def read_rules(path: Path) -> dict[str, Any]:
    """What a rules file holds. Reading it runs no code."""
    if path.suffix.lower() not in (".toml", ".json"):
        raise InputError(f"{path}: a strategy is a Python file (.py) or a rules file (.toml or .json).")
    return read_toml(path) if path.suffix.lower() == ".toml" else _read_json(path)


def strategy_path(reference: str | os.PathLike[str]) -> tuple[Path, str]:
    """The file, which must exist, and the name after the colon, if there is one."""
    file, name = _file_and_name(reference)
    if not Path(file).is_file():
        raise InputError(f"{file}: no such strategy file. Check the path, or run `edgeproof init` to write one.")
    return Path(file), name


def load_function(reference: str | os.PathLike[str], what: str) -> Callable[..., Any]:
    """A user's function, from `file.py:name`. The name may be left out where the file defines only one."""
    file, name = _file_and_name(reference)
    if not (file.lower().endswith(".py") and Path(file).is_file()):
        raise InputError(f"{file}: no such Python file. Name the {what} as file.py:function.")
    module = import_file(Path(file))
    known: dict[str, Callable[..., Any]] = {key: value for key, value in vars(module).items() if callable(value)}
    own = [key for key, value in known.items() if value.__module__ == module.__name__ and not key.startswith("_")]
    if not name and len(own) != 1:
        raise InputError(f"{file}: name the {what}, as in {file}:{own[0] if own else 'function'}.")
    if name and name not in known:
        raise InputError(f"{file}: {unknown_name(what, name, own)}")
    return known[name or own[0]]


def load_source(text: str) -> Callable[..., Any] | str:
    """A source of candles is a user's function, or the name of a service."""
    return load_function(text, "source") if _file_and_name(text)[0].lower().endswith(".py") else text


def _file_and_name(reference: str | os.PathLike[str]) -> tuple[str, str]:
    file, colon, name = os.fspath(reference).rpartition(":")
    return (file, name) if colon and file.lower().endswith(".py") else (os.fspath(reference), "")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except RecursionError:
        raise InputError(f"{path}: its values are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: cannot be read as TOML: {error}.") from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as a JSON object of rules: {error}.") from None


def _from_python(path: Path, name: str, config: ConfigLike | None) -> Strategy:
    try:
        module = import_file(path)
    except StrategyError as error:
        require_freqtrade(path, error)
        raise
    found = {key: value for key, value in vars(module).items() if isinstance(value, FunctionStrategy)}
    if not (found := found | strategy_classes(module, name)):
        raise InputError(
            f"{path}: no strategy here. Put @ep.strategy, @ep.array_strategy or @ep.engine above a function."
        )
    if not name and len(found) > 1:
        raise InputError(f"{path} has several strategies: {', '.join(found)}. Name one, as in {path}:{min(found)}.")
    if name and name not in found:
        raise InputError(f"{path}: {unknown_name('strategy', name, found)}")
    name = name or next(iter(found))
    if isinstance(found[name], type):
        return FreqtradeStrategy.of(found[name], path, name, config)
    return replace(found[name], source=(path.resolve(), name))


class _NamedStrategy(BaseModel):
    strategy: str
    params: dict[str, Any] = {}
    config: str | dict[str, Any] | None = None  # freqtrade's


def _named_strategy(path: Path, fields: dict[str, Any], config: ConfigLike | None = None) -> Strategy:
    named = validated(_NamedStrategy, fields, where=str(path), what="field")
    if not named.strategy.lower().endswith(".py") and ".py:" not in named.strategy.lower():
        raise InputError(f'{path}: `strategy` must name a Python file, as in "trend.py" or "mine.py:trend".')
    if config is None:
        config = path.parent / named.config if isinstance(named.config, str) else named.config
    try:
        loaded = load_strategy(path.parent / named.strategy, config)
        return (loaded.with_stored if isinstance(loaded, FreqtradeStrategy) else loaded.with_params)(named.params)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


_KINDS: dict[str, Callable[[Path, dict[str, Any]], Strategy]] = {
    "signal": _named_strategy,
    "llm_signal": LlmSignal.of,
    "token_filter": TokenFilter.of,
    **{kind: partial(BuiltInEngine.of, kind) for kind in ENGINES},
    "engine": _named_strategy,
}


def from_rules(path: Path, rules: Mapping[str, Any], config: ConfigLike | None = None) -> Strategy:
    fields = dict(rules)
    if "kind" not in fields:
        raise InputError(f"{path}: `kind` is missing. Set it to one of: {', '.join(_KINDS)}.")
    kind = str(fields.pop("kind"))
    if kind not in _KINDS:
        raise InputError(f"{path}: {unknown_name('kind', kind, _KINDS)}")
    if (version := fields.pop("format_version", RULES_FORMAT_VERSION)) != RULES_FORMAT_VERSION:
        raise InputError(f"{path}: format_version {version} is unknown to this release. Upgrade edgeproof.")
    return _named_strategy(path, fields, config) if kind == "signal" else _KINDS[kind](path, fields)
