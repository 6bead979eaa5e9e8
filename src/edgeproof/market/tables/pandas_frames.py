"""pandas frames, which we accept but never import."""

from collections.abc import Callable
from typing import Any, Protocol

import polars as pl


class PandasFrame(Protocol):
    def reset_index(self) -> Any: ...


def headed_columns(frame: Any, index: str, tidy: Callable[[str], str]) -> list[tuple[str, Any]]:
    """The columns, and those levels of the index that have a name or hold times."""
    # yfinance heads each column with a field and a ticker.
    headings = frame.columns.get_level_values("Price") if "Price" in frame.columns.names else frame.columns
    columns = [(str(heading), cells) for heading, (_, cells) in zip(headings, frame.items(), strict=True)]
    taken = {tidy(heading) for heading, _ in columns}
    for at, heading in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if hasattr(level, "to_timestamp"):  # periods
            level = level.to_timestamp()
        if (heading or level.dtype.kind == "M") and tidy(name := str(heading or index)) not in taken:
            columns.append((name, level))
    return columns


def as_frame(source: Any, name: str) -> Any:
    """A Series becomes a frame with one column of this name."""
    return source.to_frame(name) if hasattr(source, "to_frame") and not hasattr(source, "columns") else source


def has_time_index(source: Any) -> bool:
    return hasattr(source, "rename_axis") and source.index.dtype.kind == "M"


def with_time_index(source: Any) -> Any:
    """For tables whose times must be called `time`: a pandas frame's index of times serves, whatever its name."""
    return source.rename_axis("time") if has_time_index(source) else source


def from_pandas(cells: Any) -> pl.Series:
    """By way of NumPy, since Polars' own conversion needs pyarrow."""
    if cells.dtype.kind == "M":
        times = pl.Series(cells.to_numpy(dtype="datetime64[us]"))
        return times.dt.replace_time_zone("UTC") if getattr(cells.dtype, "tz", None) else times
    values = cells.to_numpy()
    if values.dtype.kind in "fiub":
        return pl.Series(values, nan_to_null=True)
    texts = [None if empty else str(value) for value, empty in zip(values, cells.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)
