"""Compiles the kernel with Numba, or loads it from Numba's cache."""

from __future__ import annotations

import ctypes
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edgeproof.execution import positions
from edgeproof.execution.kernel import entries, exits, levels, orders, pricing, records, steps, turns
from edgeproof.execution.kernel.records import Bars, Intents, State

Advance = Callable[[Bars, Intents, State, int], int]

_MODULES = (positions, records, pricing, levels, exits, orders, entries, turns, steps)
# These run for every candle. All others are called only when something happens.
_INLINED = (steps.work_candles, steps.work_inside, steps.queue_turns, exits.is_ruined, exits.worst_quote, levels.reach)
# The kernel allocates nothing, so it needs no reference counts, which would take most of its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_ROWS = (
    records.AccountRow,
    records.FunnelRow,
    records.SymbolRow,
    records.OrderRow,
    records.Rung,
    records.TradeRow,
    records.LogRow,
)
_LOCK = threading.Lock()


@cache
def dtype_of(kind: type[ctypes.Structure]) -> np.dtype[Any]:
    return np.dtype(kind)


def compiled_advance() -> Advance:
    """It checks no types, so that a call takes a microsecond. Give it contiguous arrays of exactly the right ones."""
    with _LOCK:
        return _compile()


@cache
def _compile() -> Advance:
    import numba
    from numba.core import event
    from numba.extending import register_jitable

    for module in _MODULES:
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                register_jitable(forceinline=function in _INLINED, **_OPTIONS)(function)
    sources = hashlib.sha256(b"".join(Path(inspect.getfile(module)).read_bytes() for module in _MODULES)).hexdigest()

    def entry(bars: Bars, intents: Intents, state: State, until: int) -> int:
        # Numba's cache sees changes to this file and to what a function closes over, and to nothing else.
        _ = sources
        return steps.advance(bars, intents, state, until)

    class Announcer(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                logging.getLogger("edgeproof").warning(
                    "Compiling the fill kernel. This happens once, and takes about 15 seconds."
                )

        def on_end(self, _: object) -> None: ...

    try:
        dispatcher = numba.njit(entry, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        dispatcher = numba.njit(entry, nogil=True, **_OPTIONS)
    with event.install_listener("numba:compile", Announcer()):
        advance: Advance = dispatcher.compile(_signature(numba))
    return advance


def _signature(numba: Any) -> tuple[Any, ...]:
    types = numba.types

    def given(element: Any, dimensions: int = 1) -> Any:
        return types.Array(element, dimensions, "C", readonly=True)

    times, floats = given(types.int64), given(types.float64)
    rows = [numba.from_dtype(dtype_of(kind))[::1] for kind in _ROWS]
    return (
        types.NamedTuple([times, types.int64, times, *[floats] * 5], Bars),
        types.NamedTuple([times, given(types.uint8), given(types.float64, 2), times], Intents),
        types.NamedTuple([*rows, types.int64[::1], types.float64[::1]], State),
        types.int64,
    )
