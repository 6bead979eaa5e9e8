"""The files of a downloaded history, to which rows are only ever added."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import HOUR, Times, times_of
from edgeproof.market.symbols import coin_name
from edgeproof.market.tables.opening import open_table
from edgeproof.storage.atomic import write_parquet

FORMAT_VERSION = 1


def require_version(path: Path, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(f"{path}: its format, version {version}, is unknown to this release. Upgrade edgeproof.")


def _is_downloaded(path: Path) -> bool:
    version = open_table(path).metadata.get("history_format") if path.suffix == ".parquet" else None
    if version is not None:
        require_version(path, version)
    return version is not None


def read(path: Path) -> pl.DataFrame | None:
    """What was downloaded before. A user's own or simulated file is never mixed with that, or hidden by it."""
    for other in path.parent.glob("*.*"):
        same = other.suffix.lower() in (".parquet", ".csv") and coin_name(other.stem) == coin_name(path.stem)
        if same and not (other == path and _is_downloaded(path)):
            raise InputError(f"{other} was not downloaded by edgeproof, so nothing is added to it. Move it away.")
    return pl.read_parquet(path.read_bytes()) if path.exists() else None


def write(frame: pl.DataFrame, path: Path) -> None:
    write_parquet(frame, path, history_format=FORMAT_VERSION)


def add(path: Path, rows: pl.DataFrame, keys: Sequence[str]) -> int:
    """Says how many rows were new. A stored row always wins."""
    if rows.is_empty():
        return 0
    stored = read(path)
    stored = rows.clear() if stored is None else stored
    new = rows.unique(keys, keep="first").join(stored, on=keys, how="anti")
    if len(new):
        write(pl.concat([stored, new]).sort(keys), path)
    return len(new)


def held_coins(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("[!.]*.parquet") if _is_downloaded(path))


def held_times(path: Path) -> Times:
    return np.empty(0, np.int64) if (stored := read(path)) is None else times_of(stored["time"])


def add_candles(path: Path, columns: CandleColumns) -> int:
    # Readers tell the interval from the times, so a new market waits until it has two hours in a row.
    if not path.exists() and HOUR not in np.diff(columns.time):
        return 0
    return add(path, Candles(columns).to_frame(), ["time"])
