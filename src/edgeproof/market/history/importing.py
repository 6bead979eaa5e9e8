"""Adds a user's history to the workspace's history folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.series import Candles
from edgeproof.market.clock import TIME_TYPE
from edgeproof.market.history.files import History
from edgeproof.market.history.layout import SUFFIXES
from edgeproof.market.symbols import coin_name
from edgeproof.market.tables.merging import merged
from edgeproof.market.tables.opening import open_table
from edgeproof.market.tables.table import UnreadableFileError, reading_errors
from edgeproof.storage.atomic import write_parquet
from edgeproof.storage.locks import file_lock

FORMAT_VERSION = 1

_KEYS = {"spot": ["time"], "perp": ["time"], "funding": ["symbol", "time"], "pools": ["pool", "time"], "gas": ["chain"]}


class ImportedPart(NamedTuple):
    part: str
    path: Path
    rows: int
    added: int


def import_history(history: History, folder: Path, *, replace: bool) -> list[ImportedPart]:
    """Nothing is written unless every part can be merged. With `replace`, new values win over stored ones."""
    with file_lock(folder / ".lock"):
        planned = []
        for part, name, frame in _parts(history):
            path = folder / f"{name}.parquet"
            stored = _stored(path, simulated=history.simulated, replace=replace)
            whole = merged(stored, frame, _KEYS[part], str(path), replace=replace)
            added = len(whole) - (0 if stored is None else len(stored))
            planned.append((whole, ImportedPart(part, path, len(frame), added)))
        for whole, result in planned:
            write_parquet(whole, result.path, imported_format=FORMAT_VERSION, simulated=history.simulated)
    return [result for _, result in planned]


def _parts(history: History) -> Iterator[tuple[str, str, pl.DataFrame]]:
    for part, markets in (("spot", history.spot), ("perp", history.perp)):
        yield from ((part, f"{part}/{coin}", Candles(columns).to_frame()) for coin, columns in markets.items())
    for part, frame in (("funding", history.funding), ("pools", history.pools)):
        if frame is not None:
            yield part, part, frame.cast({"time": TIME_TYPE})
    if history.gas_usd:
        yield "gas", "gas", pl.DataFrame({"chain": list(history.gas_usd), "gas_usd": list(history.gas_usd.values())})


def _stored(path: Path, *, simulated: bool, replace: bool) -> pl.DataFrame | None:
    """What was imported before. Downloads and files put there by hand may be another market's, so they stay apart."""
    apart = "so nothing is added to it. Move it away, use another workspace (--home), or name your folder with --data."
    for other in path.parent.glob("*.*"):
        if other != path and other.suffix.lower() in SUFFIXES and coin_name(other.stem) == coin_name(path.stem):
            raise InputError(f"{other} was not imported, {apart}")
    if not path.exists():
        return None
    try:
        metadata = open_table(path).metadata
        with reading_errors(str(path)):
            stored = pl.read_parquet(path.read_bytes())
    except UnreadableFileError:
        if replace:
            return None
        raise InputError(f"{path}: this stored file is damaged. Import all of its rows again with --replace.") from None
    if (version := metadata.get("imported_format")) is None:
        raise InputError(f"{path} was not imported, {apart}")
    if version != str(FORMAT_VERSION):
        raise InputError(f"{path}: its format, version {version}, is unknown to this release. Upgrade edgeproof.")
    if (metadata.get("simulated") == "true") != simulated:
        raise InputError(f"{path}: simulated and real data cannot share a file. Use another workspace (--home).")
    return stored
