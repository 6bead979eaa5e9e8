"""The workspace's candles: one Parquet file for each symbol and interval."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.market.candles.series import VALUES, CandleColumns, Candles
from edgeproof.market.clock import HOUR, MONTH, Floats, Times, interval_name, iso, month_numbers, month_starts
from edgeproof.market.tables.opening import open_table
from edgeproof.market.tables.table import Table, UnreadableFileError
from edgeproof.storage.atomic import write_parquet, writing
from edgeproof.storage.locks import file_lock

FORMAT_VERSION = 1

_FILE_NAME = re.compile(r"([A-Za-z0-9-]+)_\d+[a-z]+_([0-9a-f]{8})\.parquet")


class DamagedSeriesError(InputError):
    """A file of the store cannot be read. `symbol` is the one that its name stands for."""

    symbol: str


class CandleStore:
    """Intervals are in milliseconds. Readers need no lock, since a file is only ever replaced whole."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)

    def path(self, symbol: str, interval: int) -> Path:
        # The name is for people. The digest keeps apart symbols that differ only in case or punctuation.
        readable = "-".join(re.findall(r"[A-Za-z0-9]+", symbol))[:40] or "symbol"
        return self.folder / f"{readable}_{interval_name(interval)}_{_digest(symbol)}.parquet"

    def series(self) -> list[tuple[str, int]]:
        """Those that can be read."""
        found = []
        for path in self.folder.glob("[!.]*.parquet"):
            with suppress(DamagedSeriesError):
                found.append(stored_as(_open(path)))
        return sorted(filter(None, found))

    def get(self, symbol: str, interval: int) -> CandleColumns | None:
        if not (path := self.path(symbol, interval)).exists():
            return None
        table = _open(path)
        if stored_as(table) != (symbol, interval):
            raise InputError(f"{path}: this is not the store's own file for {symbol}. Move it out, then import it.")
        with damage_explained(path):
            rows = table.load(("time", *VALUES, *table.columns))
        open_, high, low, close, volume = rows.floats(*VALUES)
        time = rows.times("time")
        extra = {name: rows.frame[name].to_numpy() for name in table.columns if name not in ("time", *VALUES)}
        return CandleColumns(
            symbol, interval, time, open_, high, low, close, volume, simulated=table.simulated, extra=extra
        )

    def source(self, symbol: str, interval: int) -> str | None:
        """Where the series is downloaded from. One that was only ever imported has no source."""
        path = self.path(symbol, interval)
        return _open(path).metadata.get("source") if path.exists() else None

    def require_source(self, symbol: str, interval: int, source: str) -> None:
        if (known := self.source(symbol, interval)) not in (None, source):
            raise InputError(
                f"{symbol} {interval_name(interval)}: the stored candles are from {known}, so {source} cannot continue "
                f"them. Name that source, use another workspace (--home), or delete {self.path(symbol, interval)}."
            )

    def set_aside_if_damaged(self, symbol: str, interval: int) -> Path | None:
        """Makes room for a new import, and says where the damaged file went."""
        path = self.path(symbol, interval)
        with file_lock(self.folder / ".lock"), writing(path):
            try:
                self.get(symbol, interval)
            except DamagedSeriesError:
                return path.replace(path.with_name(f".{path.name}.damaged"))
        return None

    def add(self, columns: CandleColumns, *, replace: bool = False, source: str | None = None) -> int:
        """Merges these in, and says how many were new. With `replace`, they win over stored ones that differ.

        The first `source` that adds to a series is recorded, and any other is refused.
        """
        if not len(columns):
            return 0
        path = self.path(columns.symbol, columns.interval)
        with file_lock(self.folder / ".lock"):
            if source:
                self.require_source(columns.symbol, columns.interval, source)
            source = source or self.source(columns.symbol, columns.interval)
            stored = self.get(columns.symbol, columns.interval)
            merged = columns if stored is None else _merged(stored, columns, overwrite=replace)
            added = len(merged) - len(stored or ())
            if added or replace or (stored and merged.inputs_fingerprint != stored.inputs_fingerprint):
                write_parquet(
                    Candles(merged).to_frame(),
                    path,
                    candles_format=FORMAT_VERSION,
                    symbol=merged.symbol,
                    interval_ms=merged.interval,
                    simulated=merged.simulated,
                    **({"source": source} if source else {}),
                )
        return added


def is_store_file(path: Path) -> bool:
    """By its name alone, since it may be damaged."""
    return bool(_FILE_NAME.fullmatch(path.name))


def _open(path: Path) -> Table:
    with damage_explained(path):
        return open_table(path)


@contextmanager
def damage_explained(path: Path | None) -> Iterator[None]:
    """Gives advice that works if the file is one of the store's."""
    try:
        yield
    except UnreadableFileError:
        if not (path and (name := _FILE_NAME.fullmatch(path.name))):
            raise
        error = DamagedSeriesError(
            f"{path}: this stored file is damaged. Import its candles again with `edgeproof data import FILE "
            "--replace`, or move it away and fetch them again. Other symbols can still be chosen with --symbol."
        )
        error.symbol = _symbol_of(*name.groups())
        raise error from None


def _digest(symbol: str) -> str:
    return hashlib.sha256(symbol.encode()).hexdigest()[:8]


def _symbol_of(readable: str, digest: str) -> str:
    """A file's name has dashes for all punctuation, and the digest tells which it was."""
    first, *words = readable.split("-")
    spellings = (first + "".join(map(str.__add__, marks, words)) for marks in product("/-_:. ", repeat=len(words[:4])))
    return next((symbol for symbol in spellings if _digest(symbol) == digest), readable)


def stored_as(table: Table) -> tuple[str, int] | None:
    """The symbol and interval of a file that a store wrote, wherever it is now."""
    if (version := table.metadata.get("candles_format")) is None:
        return None
    if version != str(FORMAT_VERSION):
        raise InputError(f"{table.name}: its format, version {version}, is unknown to this release. Upgrade edgeproof.")
    return table.metadata["symbol"], int(table.metadata["interval_ms"])


def _on_one_grid(old: CandleColumns, new: CandleColumns) -> bool:
    if new.interval != MONTH:
        return not (new.time[0] - old.time[0]) % new.interval
    times = np.union1d(old.time, new.time)
    months = month_numbers(times)
    return bool(np.diff(months).all() and np.ptp(times - month_starts(months)) <= HOUR)


def _merged(old: CandleColumns, new: CandleColumns, *, overwrite: bool) -> CandleColumns:
    name = f"{new.symbol} {interval_name(new.interval)}"
    if old.simulated != new.simulated:
        raise InputError(f"{name}: simulated and real candles cannot share a series. Use another symbol for these.")
    if not _on_one_grid(old, new):
        raise InputError(
            f"{name}: the candle at {iso(new.time[0])} is off the grid of the stored ones, which start at "
            f"{iso(old.time[0])}. Check the time zone, or use another symbol for these."
        )
    _, in_old, in_new = np.intersect1d(old.time, new.time, assume_unique=True, return_indices=True)
    for value in VALUES:
        was, now = getattr(old, value)[in_old], getattr(new, value)[in_new]
        if not overwrite and len(differing := np.flatnonzero(was != now)):
            at = differing[0]
            raise InputError(
                f"{name}: the candle at {iso(new.time[in_new[at]])} is already stored with {value} {was[at]}, "
                f"not {now[at]}. Nothing was added. Check the symbol and the time zone, or overwrite with --replace."
            )
    # Of equal times, `unique` keeps the first, which is the new one.
    time, kept = np.unique(np.concatenate([new.time, old.time]), return_index=True)
    values: dict[str, Any] = {
        value: np.concatenate([getattr(new, value), getattr(old, value)])[kept] for value in VALUES
    }
    return replace(new, time=time, extra=_merged_own(old, new, time, overwrite=overwrite), **values)


def _merged_own(old: CandleColumns, new: CandleColumns, time: Times, *, overwrite: bool) -> dict[str, Floats]:
    """A stored value of one of the user's own columns stays, unless it may be overwritten."""
    extra = {name: np.full(len(time), np.nan) for name in (*old.extra, *new.extra)}
    for part in (old, new):
        rows = np.searchsorted(time, part.time)
        for name, values in part.extra.items():
            known = extra[name][rows]
            extra[name][rows] = values if overwrite else np.where(np.isnan(known), values, known)
    return extra
