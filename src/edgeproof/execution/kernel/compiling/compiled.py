"""Compiles the kernel with Numba, or loads it from Numba's cache. Only a replay of candles imports this."""

import gc
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import event
from numba.extending import register_jitable

from edgeproof.execution import positions
from edgeproof.execution.kernel import coasting, entries, exits, levels, orders, pricing, records, steps, turns
from edgeproof.execution.kernel.compiling import calls, linking, spans
from edgeproof.execution.kernel.freqtrade import at_close, in_candle, rules, stakes
from edgeproof.execution.kernel.records import ROWS, CandleArrays, Intents, State, dtype_of

Advance = Callable[[CandleArrays, Intents, State, int], int]

_MODULES = (
    *(positions, records, pricing, levels, exits, orders, entries, turns, coasting, steps),
    *(rules, stakes, at_close, in_candle),
)
# The kernel allocates nothing, so it needs no reference counts, which would take most of its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
_LOCK = threading.Lock()


def compiled_advance() -> Advance:
    """It checks no types, so that a call takes a microsecond. Give it contiguous arrays of exactly the right ones."""
    with _LOCK:
        return _compile()


@cache
def _compile() -> Advance:
    files = [Path(inspect.getfile(module)) for module in (*_MODULES, spans, calls)]
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def entry(bars: CandleArrays, intents: Intents, state: State, until: int) -> int:
        # Numba's cache sees changes to this file and to what a function closes over, and to nothing else.
        _ = sources
        return steps.advance(spans.as_spans(bars), spans.as_spans(intents), spans.as_spans(state), until)

    part, whole = linking.pipelines()
    try:
        dispatcher = numba.njit(entry, cache=True, nogil=True, pipeline_class=whole, **_OPTIONS)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        dispatcher = numba.njit(entry, nogil=True, pipeline_class=whole, **_OPTIONS)
    _load_directly(dispatcher)
    for module in _MODULES:
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                register_jitable(pipeline_class=part, **_OPTIONS)(function)

    # Numba makes millions of objects, and searching them for cycles would take a fifth of the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        with event.install_listener("numba:compile", _Announcer()):
            advance: Advance = dispatcher.compile(_signature())
    finally:
        if collecting:
            gc.enable()
    return advance


def _load_directly(dispatcher: Any) -> None:
    """Before it reads its cache, Numba imports all that it could compile. That takes half a second.

    The kernel needs none of it. These names are private to Numba: if they go, loading is only slower.
    """
    stored: Any = getattr(dispatcher, "_cache", None)

    def load(signature: Any, context: Any) -> Any:
        try:
            return stored._load_overload(signature, context)
        except Exception:
            # A damaged cache too. Numba reads the index again to save what it compiles, so that must be emptied.
            with suppress(Exception):
                stored.flush()
            return None

    if hasattr(stored, "_load_overload"):
        stored.load_overload = load


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba calls it only if the cache has nothing."""

    told = False

    def on_start(self, _: object) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("edgeproof").warning("Compiling the fill kernel. This takes about 15 seconds, once.")

    def on_end(self, _: object) -> None:
        pass


def _signature() -> tuple[Any, ...]:
    times, floats, flags = (
        types.Array(each, 1, "C", readonly=True) for each in (types.int64, types.float64, types.uint8)
    )
    rows = [numba.from_dtype(dtype_of(kind))[::1] for kind in ROWS]
    return (
        types.NamedTuple([times, types.int64, times, *[floats] * 5], CandleArrays),
        types.NamedTuple([times, flags, floats, times], Intents),
        types.NamedTuple([*rows, types.int64[::1], types.float64[::1]], State),
        types.int64,
    )
