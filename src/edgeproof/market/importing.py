"""Adds data of any kind to a workspace's stores."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import SECOND, interval_name
from edgeproof.market.history.importing import import_history
from edgeproof.market.inventory import Inventory
from edgeproof.market.snapshots.files import whole_rows
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.notices import Notice

KINDS = ("series", "history", "snapshots")


class StoredPart(NamedTuple):
    kind: str
    name: str
    unit: str  # "candle" or "row"
    facts: dict[str, Any]
    warnings: Sequence[Notice] = ()


def import_data(
    inventory: Inventory, *, candles: Path, history: Path, snapshots: Path, replace: bool
) -> Iterator[StoredPart]:
    """Gives each part once it is stored. With `replace`, new values win over stored ones."""
    for columns in inventory.series:
        warnings: list[Notice] = []
        facts = _import_candles(CandleStore(candles), columns, warnings, replace=replace)
        yield StoredPart("series", f"{facts['symbol']} {facts['interval']}", "candle", facts, warnings)
    for each in inventory.histories:
        for part in import_history(each, history, replace=replace):
            yield StoredPart("history", part.part.capitalize(), "row", part._asdict())
    if inventory.snapshots:
        rows = whole_rows(inventory.snapshots.source)
        added = SnapshotStore(snapshots).merge(rows, replace=replace)
        yield StoredPart("snapshots", "Snapshots", "row", {"rows": len(rows), "added": added, "path": snapshots})


def facts_by_kind(parts: Sequence[StoredPart]) -> dict[str, list[dict[str, Any]]]:
    return {kind: [part.facts for part in parts if part.kind == kind] for kind in KINDS}


def _import_candles(
    store: CandleStore, columns: CandleColumns, warnings: list[Notice], *, replace: bool
) -> dict[str, Any]:
    name, interval = columns.symbol, columns.interval
    closed = columns.closed_by(int(time.time() * SECOND))
    if unfinished := len(columns) - len(closed):
        text = f"candles that have not closed yet were left out ({unfinished:,})."
        warnings.append(Notice("unclosed_candles", text).about(name))
    if replace and (moved := store.set_aside_if_damaged(name, interval)):
        text = f"the stored file was damaged, so only these candles are stored now. It was moved to {moved}."
        warnings.append(Notice("damaged_file_replaced", text).about(name))
    warnings += _leftovers(store, closed) if replace else _kept_values(store, closed)
    added = store.add(closed, replace=replace)
    if added and (source := store.source(name, interval)):
        text = f"these join candles from {source}. Check that it is one market."
        warnings.append(Notice("mixed_candle_sources", text).about(name))
    path = store.path(name, interval)
    return {"symbol": name, "interval": interval_name(interval), "candles": len(closed), "added": added, "path": path}


def _leftovers(store: CandleStore, new: CandleColumns) -> list[Notice]:
    """Mending a wrong clock with --replace leaves the old import's edges behind, as false candles."""
    if (old := store.get(new.symbol, new.interval)) is None:
        return []
    shared, in_old, in_new = np.intersect1d(old.time, new.time, assume_unique=True, return_indices=True)
    # An open does not change when an unfinished candle is mended.
    if len(shared) == len(old) or (old.open[in_old] == new.open[in_new]).all():
        return []
    text = (
        f"{new.symbol}: stored candles that this file does not cover stay as they were ({len(old) - len(shared):,}). "
        f"If they were read on a wrong clock, delete {store.path(new.symbol, new.interval)} and import again."
    )
    return [Notice("leftover_candles", text)]


def _kept_values(store: CandleStore, new: CandleColumns) -> list[Notice]:
    if not new.extra or (old := store.get(new.symbol, new.interval)) is None:
        return []
    _, in_old, in_new = np.intersect1d(old.time, new.time, assume_unique=True, return_indices=True)
    pairs = {name: (old.extra[name][in_old], new.extra[name][in_new]) for name in new.extra if name in old.extra}
    return [
        Notice(
            "stored_values_kept",
            f"{new.symbol}: stored values of {name} that differ from this file's were kept. --replace overwrites them.",
        )
        for name, (was, now) in pairs.items()
        if ((was < now) | (was > now)).any()
    ]
