"""A strategy's parameters, their ranges, and the file in which freqtrade saves their values."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, WithJsonSchema
from pydantic_core import to_jsonable_python

from edgeproof.errors import ContradictionError, InputError
from edgeproof.strategies.freqtrade.config import read_json
from edgeproof.strategies.freqtrade.instances import is_computed, parameters_in

_MOST_STEPS = 200  # of one parameter, in a sweep's default grid


def _roi_table(table: Mapping[Any, float]) -> dict[str, float]:
    return {str(minutes): ratio for minutes, ratio in sorted(table.items())}


def _slots(count: int) -> int:
    if count == 0 or count < -1:
        raise ValueError(f"{count} is not allowed: give a number from 1 up, or -1 for no limit")
    return count


# The settings that a parameter file can hold: the part of it that holds each, and its type.
SETTINGS: dict[str, tuple[str, Any]] = {
    "minimal_roi": ("roi", Annotated[dict[NonNegativeInt, float], AfterValidator(_roi_table)]),
    "stoploss": ("stoploss", Annotated[float, Field(lt=0)]),
    "trailing_stop": ("trailing", bool),
    "trailing_stop_positive": ("trailing", Annotated[float, Field(ge=0, le=1)] | None),
    "trailing_stop_positive_offset": ("trailing", Annotated[float, Field(ge=0, le=1)]),
    "trailing_only_offset_is_reached": ("trailing", bool),
    "max_open_trades": ("max_open_trades", Annotated[int, AfterValidator(_slots)]),
}


@dataclass(frozen=True)
class Declared:
    """An `IntParameter` or one of its kin."""

    space: str
    is_searched: bool
    choices: tuple[Any, ...] | None = None
    low: float = -math.inf
    high: float = math.inf
    decimals: int | None = None  # 0 for a whole number, and None for a real one

    @property
    def annotation(self) -> Any:
        if self.choices is not None:
            listed = WithJsonSchema({"enum": to_jsonable_python(self.choices, fallback=repr)})
            return Annotated[Any, BeforeValidator(self._choice), listed]
        bounds = Field(json_schema_extra={"minimum": self.low, "maximum": self.high})
        if self.decimals is None:
            return Annotated[float, bounds]
        return Annotated[float if self.decimals else int, AfterValidator(partial(_rounded, self.decimals)), bounds]

    def with_choice(self, value: Any) -> "Declared":
        """Strategies are published with values that their own lists lack."""
        is_known = self.choices is None or value in (*self.choices, *self.grid())
        return self if is_known else replace(self, choices=(*(self.choices or ()), value))

    def _choice(self, value: Any) -> Any:
        for choice in self.choices or ():
            if value in (choice, to_jsonable_python(choice, fallback=repr)) or str(value) == str(choice):
                return choice
        raise ValueError(f"{value!r:.60} is not allowed: choose from {', '.join(map(repr, self.choices or ())):.300}")

    def grid(self) -> list[Any]:
        """Every value, or even steps through a range that has very many."""
        if self.choices is not None:
            return list(to_jsonable_python(self.choices, fallback=str))
        count = _MOST_STEPS if self.decimals is None else round((self.high - self.low) * 10**self.decimals)
        values = np.linspace(self.low, self.high, min(count, _MOST_STEPS) + 1).tolist()
        if self.decimals is None:
            return [float(f"{value:.12g}") for value in values]
        return [round(value, self.decimals or None) for value in values]


def _rounded(decimals: int, value: float) -> float:
    return round(value, decimals)


def declared_in(instance: Any) -> dict[str, Declared]:
    """One with `load=False` is left out, since freqtrade would not take a new value for it."""
    return {name: _declared(each) for name, each in parameters_in(instance).items() if each.load and name[0] != "_"}


def _declared(parameter: Any) -> Declared:
    facts = str(parameter.space), bool(parameter.optimize)
    if hasattr(parameter, "opt_range"):
        return Declared(*facts, choices=tuple(parameter.opt_range)).with_choice(parameter.value)
    kinds = {kind.__name__ for kind in type(parameter).__mro__}
    is_whole = "IntParameter" in kinds and float(parameter.value).is_integer()
    decimals = 0 if is_whole else getattr(parameter, "decimals", None)
    return Declared(*facts, low=parameter.low, high=parameter.high, decimals=decimals)


def settings_of(instance: Any) -> dict[str, Any]:
    values = {name: getattr(instance, name) for name in SETTINGS if not is_computed(instance, name)}
    if "minimal_roi" in values:
        values["minimal_roi"] = _roi_table(values["minimal_roi"])
    if "max_open_trades" in values:
        values["max_open_trades"] = -1 if math.isinf(count := values["max_open_trades"]) else int(count)
    return values


def require_consistent(name: str, values: Mapping[str, Any]) -> None:
    """freqtrade does not start with these, so no sweep may pick them."""
    distance, offset = values.get("trailing_stop_positive"), values.get("trailing_stop_positive_offset")
    if not values.get("trailing_stop") or offset is None:
        return
    if values.get("trailing_only_offset_is_reached") and not offset:
        raise ContradictionError(f"{name}: trailing_only_offset_is_reached needs a trailing_stop_positive_offset.")
    if distance == 0:
        raise ContradictionError(f"{name}: trailing_stop_positive must be above 0, or none.")
    if distance and 0 < offset <= distance:
        raise ContradictionError(f"{name}: trailing_stop_positive_offset must be above trailing_stop_positive.")


def parameter_path(strategy_file: Path) -> Path:
    return strategy_file.with_suffix(".json")


def read_saved(path: Path, name: str) -> dict[str, dict[str, Any]]:
    """The values in a parameter file, by the part that holds them."""
    if not path.is_file():
        return {}
    saved = read_json(path)
    if saved.get("strategy_name") != name:
        raise InputError(
            f"{path} holds the parameters of {saved.get('strategy_name')!r:.60}, and not of {name}. freqtrade refuses "
            f"that too. Move it away, or give {name} a file of its own."
        )
    parts = saved.get("params", {})
    if not isinstance(parts, dict) or not all(isinstance(part, dict) for part in parts.values()):
        raise InputError(f'{path}: `params` must hold a table for each space, as in "buy": {{"buy_rsi": 30}}.')
    return parts | ({"roi": {"minimal_roi": parts["roi"]}} if "roi" in parts else {})


def parameter_text(name: str, values: Mapping[str, Any], declared: Mapping[str, Declared]) -> str:
    parts: dict[str, dict[str, Any]] = {}
    for key, value in to_jsonable_python(values, fallback=str).items():
        part = declared[key].space if key in declared else SETTINGS[key][0]
        parts.setdefault(part, {}).update(value if key == "minimal_roi" else {key: value})
    return json.dumps({"strategy_name": name, "params": parts, "ft_stratparam_v": 1}, indent=2) + "\n"
