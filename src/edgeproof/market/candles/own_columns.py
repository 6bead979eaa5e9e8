"""The user's own columns beside the candles. One that cannot be read is left out, and never stops the candles."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from edgeproof.market.clock import Floats, Times
from edgeproof.market.tables import cells

_SAMPLE = 100


def may_hold_numbers(kind: pl.DataType) -> bool:
    return kind.is_numeric() or kind in (pl.Boolean, pl.String, pl.Null)


def own_columns(frame: pl.DataFrame, prices: pl.Series, values: Floats) -> dict[str, Floats]:
    """The columns of numbers or booleans. `prices` were read as `values`, which shows the file's decimal mark."""
    marks = _decimal_marks(prices, values) if pl.String in frame.dtypes else ""
    # A look at the first cells spares us reading a whole column of text in every way.
    likely = (column for column in frame if _as_numbers(column.head(_SAMPLE), marks, strict=False) is not None)
    read = {column.name: _as_numbers(column, marks, strict=True) for column in likely}
    return {name: numbers.to_numpy() for name, numbers in read.items() if numbers is not None}


def joined(parts: Sequence[Mapping[str, Floats]], lengths: Sequence[int]) -> dict[str, Floats]:
    """End to end, with NaN where a part lacks a column."""
    if len(parts) == 1:
        return dict(parts[0])
    sized = list(zip(parts, lengths, strict=True))
    return {
        name: np.concatenate([part[name] if name in part else np.full(length, np.nan) for part, length in sized])
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def one_for_each_time(columns: Mapping[str, Floats], times: Times) -> tuple[dict[str, Floats], list[str]]:
    """The first known value at each of these sorted times, and the columns in which a later one differs."""
    starts = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
    kept, disputed = {}, []
    for name, values in columns.items():
        rows = np.minimum.reduceat(np.where(np.isnan(values), len(values), np.arange(len(values))), starts)
        kept[name] = np.append(values, np.nan)[rows]
        if (np.fmin.reduceat(values, starts) < np.fmax.reduceat(values, starts)).any():
            disputed.append(name)
    return kept, disputed


def _decimal_marks(prices: pl.Series, values: Floats) -> str:
    """Both, if the prices do not tell."""
    if prices.dtype != pl.String:
        return ".,"
    step = max(1, len(prices) // _SAMPLE)
    written, read = prices.gather_every(step), values[::step]
    return "".join(mark for mark in ".," if np.array_equal(cells.numbers(written, mark).to_numpy(), read)) or ".,"


def _as_numbers(column: pl.Series, marks: str, *, strict: bool) -> pl.Series | None:
    """With `strict`, a column that reads differently with each decimal mark gives None too."""
    if column.dtype != pl.String:
        return column.cast(pl.Float64)
    plain = cells.plain_numbers(column)
    if "." in marks and plain.null_count() == column.null_count() + (column == "").sum():
        return plain
    written = cells.text(column)
    filled = (~cells.is_missing(column)).sum()
    if (flags := cells.booleans(column)).count() == filled:
        return flags.cast(pl.Float64)
    infinite = plain.set(~plain.is_infinite().fill_null(False), None)
    readings = [each for mark in marks if (each := cells.numbers(column, mark).fill_null(infinite)).count() == filled]
    if strict and len(readings) > 1 and not readings[0].equals(readings[1]) and (written.str.contains(",")).any():
        return None
    return readings[0] if readings else None
