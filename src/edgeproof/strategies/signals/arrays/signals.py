"""What an array strategy returns, and how it becomes the kernel's intents."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.execution.kernel import records
from edgeproof.execution.kernel.layout import Layout, joined
from edgeproof.execution.kernel.records import LEVELS, REASONS, Intents
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import iso
from edgeproof.market.tables.pandas_frames import has_time_index

# The arrays that a strategy gave, by name, each with one value for each candle.
Arrays = dict[str, NDArray[Any]]

FLAGS = {
    "enter_long": records.ENTER_LONG,
    "exit_long": records.EXIT_LONG,
    "enter_short": records.ENTER_SHORT,
    "exit_short": records.EXIT_SHORT,
}
TEXTS = ("tag", "exit_reason")


@dataclass(frozen=True, eq=False)
class Signals:
    """An array strategy's signals. Each has one value for each candle, decided at its close, and may be left out.

    They may be NumPy, Polars or pandas. From `stop_loss` on, one value may stand for all candles.

    Args:
        enter_long, exit_long, enter_short, exit_short: True where it should. An entry with its own exit is no entry.
        stop_loss, take_profit: Prices, read at the entry signal. NaN falls back on the decorator's percentage.
        trail_stop: A stop price, read at every candle while a position is open. It only tightens.
        size, risk_pct, stake_usd, leverage: As for `long`, read at the entry signal.
        rank: Where slots or cash are short, the symbols with the highest go first.
        tag: A label to keep with the trade.
        exit_reason: The reason for an exit signal, in place of "exit".
    """

    enter_long: Any = None
    exit_long: Any = None
    enter_short: Any = None
    exit_short: Any = None
    stop_loss: Any = None
    take_profit: Any = None
    trail_stop: Any = None
    size: Any = None
    risk_pct: Any = None
    stake_usd: Any = None
    leverage: Any = None
    rank: Any = None
    tag: Any = None
    exit_reason: Any = None

    def given(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, value in self.given().items():
            array = np.asarray(value)
            digest.update(name.encode() + (repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()))
        return digest.hexdigest()


def arrays_of(name: str, returned: Any, columns: CandleColumns) -> Arrays:
    """Checks what the strategy `name` returned for these candles."""
    if type(returned) is tuple and len(returned) == 2 and np.ndim(returned[0]):
        returned = Signals(*returned)
    if not isinstance(returned, Signals):
        return _sides(name, returned, columns)
    return {key: _array(name, key, values, columns) for key, values in returned.given().items()}


def _sides(name: str, returned: Any, columns: CandleColumns) -> Arrays:
    _require_order(name, returned)
    values = _numbers(returned)
    if values.shape != (len(columns),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must return one number for each of the {len(columns):,} candles, "
            f"but returned {values.dtype} values of shape {values.shape}. Pad the warm-up with zeros. "
            "For exits or levels, return ep.Signals(...)."
        )
    if values.dtype == np.bool_:
        return {"enter_long": values.copy()}
    _require(name, "", values, np.abs(values) == 1, columns, "1 (long), -1 (short) or 0 (wait)")
    return {"enter_long": values > 0, "enter_short": values < 0}


def _array(name: str, key: str, given: Any, columns: CandleColumns) -> NDArray[Any]:
    _require_order(name, given)
    values = np.asarray(given) if key in TEXTS else _numbers(given)
    if not values.ndim and key not in FLAGS:
        values = np.full(len(columns), values)
    if values.shape != (len(columns),):
        raise InputError(
            f"{name}: {key} has shape {values.shape}, and needs one value for each of the {len(columns):,} candles of "
            f"{columns.symbol}. Pad its warm-up, or put a slower series on this clock with candles.align(...)."
        )
    if key in TEXTS:
        return values.copy()
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: {key} holds {values.dtype} values. Give {'booleans' if key in FLAGS else 'numbers'}."
        )
    if key not in FLAGS:
        return values.astype(np.float64)
    if values.dtype != np.bool_:
        _require(name, f" in {key}", values, values == 1, columns, "True or False")
    return np.asarray(values == 1)


def _require_order(name: str, given: Any) -> None:
    """Values go by position, and the candles have been put in order of time."""
    if has_time_index(given) and not given.index.is_monotonic_increasing:
        raise InputError(f"{name}: a Series is not in order of time. Call sort_index() before you compute the signals.")


def _numbers(given: Any) -> NDArray[Any]:
    """A missing value, which makes an array of objects in pandas and Polars, becomes NaN."""
    try:
        values = np.asarray(given)
        if values.dtype.hasobject and values.ndim:
            return np.asarray(
                given.to_numpy(float, na_value=np.nan) if hasattr(given, "isna") else values.astype(float)
            )
    except (TypeError, ValueError):
        return np.asarray(given, dtype=object)
    return values


def _require(
    name: str, where: str, values: NDArray[Any], fine: NDArray[np.bool_], columns: CandleColumns, what: str
) -> None:
    # NaN is what indicators give while they warm up, and counts as no signal.
    if len(odd := np.flatnonzero(~fine & (np.abs(values) > 0))):
        raise InputError(
            f"{name} returned {values[odd[0]]}{where} for the candle of {iso(columns.time[odd[0]])}. "
            f"Each value must be {what}."
        )


@dataclass(frozen=True)
class Encoded:
    intents: Intents
    tags: Sequence[str]  # the kernel's labels from 1 on
    reasons: Sequence[str]  # its reasons after its own
    conflicts: int = 0  # candles with both entries, which count as neither


def encode(layout: Layout, frames: Sequence[CandleColumns], arrays: Sequence[Arrays]) -> Encoded:
    """`frames` are the candles that each symbol's `arrays` were computed from."""
    flags, conflicts = zip(*map(_flags, arrays, map(len, frames)), strict=True)
    return replace(encode_flags(layout, frames, arrays, flags), conflicts=sum(conflicts))


def encode_flags(
    layout: Layout, frames: Sequence[CandleColumns], arrays: Sequence[Arrays], given_flags: Sequence[NDArray[np.uint8]]
) -> Encoded:
    """The same, with each candle's signals already as bits."""
    names = [name for name in LEVELS if any(name in each for each in arrays)]
    texts: dict[str, dict[str, int]] = {"tag": {}, "exit_reason": {}}
    all_flags, all_levels = [], []
    for asks, frame, given, flags in zip(layout.asks, frames, arrays, given_flags, strict=True):
        # Each ask reads the last candle that had closed. Where that is always one of its own, a slice does.
        rows: Any = slice(len(frame) - len(asks), None)
        if not (len(asks) <= len(frame) and np.array_equal(frame.close_time[rows], asks)):
            rows = np.searchsorted(frame.close_time, asks, side="right") - 1
        asked = flags[rows] if isinstance(rows, slice) else np.where(rows < 0, 0, flags[rows])
        levels = np.full((len(names), len(asks)), np.nan)
        for at, name in enumerate(names):
            if name in TEXTS:
                levels[at] = _numbered(name, given[name][rows] if name in given else None, asked, texts[name])
            elif name in given:
                levels[at] = given[name][rows] / (100 if name == "risk_pct" else 1)
        all_flags.append(asked)
        all_levels.append(levels)
    level_starts = np.array(
        [names.index(name) * len(layout.all_asks) if name in names else -1 for name in LEVELS], np.int64
    )
    intents = Intents(layout.all_asks, joined(all_flags, np.uint8), np.hstack(all_levels).ravel(), level_starts)
    return Encoded(intents, list(texts["tag"]), list(texts["exit_reason"]))


def _flags(arrays: Mapping[str, NDArray[Any]], length: int) -> tuple[NDArray[np.uint8], int]:
    given = {name: arrays[name] for name in FLAGS if name in arrays}
    for side in ("long", "short"):
        if f"enter_{side}" in given and f"exit_{side}" in given:
            given[f"enter_{side}"] = given[f"enter_{side}"] & ~given[f"exit_{side}"]
    conflicts = 0
    if "enter_long" in given and "enter_short" in given:
        both = given["enter_long"] & given["enter_short"]
        given |= {name: given[name] & ~both for name in ("enter_long", "enter_short")}
        conflicts = int(np.count_nonzero(both))
    flags = np.zeros(length, np.uint8)
    for name, values in given.items():
        flags |= values.view(np.uint8) * np.uint8(FLAGS[name])
    return flags, conflicts


def _numbered(
    name: str, values: NDArray[Any] | None, flags: NDArray[Any], known: dict[str, int]
) -> NDArray[np.float64]:
    """The kernel's number for each text. Only those beside a signal are read."""
    unnamed, first = (0, 1) if name == "tag" else (records.EXIT, len(REASONS))
    numbers = np.full(len(flags), float(unnamed))
    if values is not None:
        rows = np.flatnonzero(flags)
        for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
            if text := text_of(value):
                if (name, text) == ("exit_reason", "open"):
                    raise InputError(
                        'exit_reason cannot be "open", which marks trades that have not closed. Use another word.'
                    )
                numbers[row] = first + known.setdefault(text, len(known))
    return numbers


def text_of(value: object) -> str:
    """Empty for each library's missing value."""
    return "" if value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>")) else str(value)
