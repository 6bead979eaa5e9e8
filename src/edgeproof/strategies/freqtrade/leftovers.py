"""What a strategy's `populate_` methods leave behind for its callbacks, which the look-ahead check cannot follow."""

from collections import deque
from collections.abc import Collection
from datetime import date, timedelta
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_OURS = ("dp", "wallets", "config")


def leftovers(instance: Any, names: Collection[str]) -> dict[str, Any]:
    """An outline of each of these attributes and globals. Two outlines differ if the candles behind them did."""
    classes = [each for each in type(instance).__mro__ if not each.__module__.startswith(("freqtrade.", "abc"))]
    methods = (each for kind in classes for each in vars(kind).values() if isinstance(each, FunctionType))
    places = [
        ("self.", vars(instance)),
        *((f"{kind.__name__}.", vars(kind)) for kind in classes),
        *{id(each.__globals__): ("", each.__globals__) for each in methods}.values(),
    ]
    return {
        prefix + name: outline
        for prefix, place in places
        for name in sorted(place.keys() & names)
        if name not in _OURS and (outline := _outline(place[name])) is not None
    }


def _outline(value: Any, depth: int = 4) -> Any:
    if isinstance(value, str | int | float | np.generic | date | timedelta):
        return repr(value)
    if not depth or callable(value) or isinstance(value, ModuleType) or hasattr(value, "was_read"):
        return None
    if hasattr(value, "shape"):  # its text has its first and last rows
        return value.shape, repr(value)
    if isinstance(value, dict):
        return {repr(key): _outline(each, depth - 1) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple | deque):
        return [_outline(each, depth - 1) for each in value]
    return _outline(vars(value), depth - 1) if hasattr(value, "__dict__") else None
