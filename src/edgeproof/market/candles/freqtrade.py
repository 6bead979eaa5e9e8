"""The files in freqtrade's data folder."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import parse_interval
from edgeproof.market.tables.opening import DataFile, open_table
from edgeproof.market.tables.table import reading_errors

_FORMATS = ("feather", "parquet", "json", "json.gz")  # in order of preference
_NAME = re.compile(
    r"(?P<pair>[^_.][^_]*_[^_-]+(?:_[^_-]+)?)-(?P<interval>[1-9]\d*[mhdw])(?:-(?P<kind>[a-zA-Z_]+))?"
    r"\.(?P<format>feather|parquet|json|json\.gz)"
)


class SeriesKey(NamedTuple):
    pair: str
    interval: int
    kind: str  # spot, futures, mark, funding_rate and so on


def freqtrade_files(path: str | os.PathLike[str]) -> dict[SeriesKey, DataFile]:
    """Those in a folder and in its futures/, or the file itself. It is empty for any other data."""
    root, found = Path(path).expanduser(), {}
    with reading_errors(str(root)):
        files = [*root.iterdir(), *root.glob("futures/*")] if root.is_dir() else [root] if root.is_file() else []
    named = [(match, file) for file in sorted(files) if (match := _NAME.fullmatch(file.name))]
    for match, file in sorted(named, key=lambda each: -_FORMATS.index(each[0]["format"])):
        pair = match["pair"].replace("_", "/", 1).replace("_", ":")
        key = SeriesKey(pair, parse_interval(match["interval"]), match["kind"] or "spot")
        found[key] = replace(path, path=file) if isinstance(path, DataFile) else DataFile(file)
    return found


def finest_files(path: str | os.PathLike[str]) -> dict[str, DataFile]:
    """Each pair's candles, from a folder that has several series of one pair. Spot comes before futures."""
    files = freqtrade_files(path)
    if len({key.pair for key in files}) == len(files):
        return {}
    keys = [key for key in files if key.kind == "spot"] or [key for key in files if key.kind == "futures"]
    # Symbols must share one clock, so a timeframe that more of them have comes first.
    counts = Counter(key.interval for key in keys)
    keys.sort(key=lambda key: (counts[key.interval], -key.interval))
    return {key.pair: files[key] for key in keys}


def funding_rates(file: DataFile) -> pl.DataFrame:
    """`time` and `rate`, which are the first two columns, whether or not the rest of a candle follows."""
    table = open_table(file)
    if len(columns := tuple(table.columns)[:2]) < 2:
        raise InputError(f"{file}: this is not a table of dates and funding rates. Download it again.")
    rows = table.load(columns, required=columns)
    frame = pl.DataFrame({"time": rows.times(columns[0]), "rate": rows.floats(columns[1])[0]})
    return frame.unique(maintain_order=True).sort("time")
