"""Reads snapshots, and of them only the columns and the days that a run needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, NEVER, Period, Times, empty_period, time_column
from edgeproof.market.snapshots import columns
from edgeproof.market.snapshots.columns import BUILT_IN, REQUIRED, TICKER
from edgeproof.market.snapshots.duplicates import without_duplicates
from edgeproof.market.snapshots.series import FieldKind, Indexes, Snapshots, Tokens
from edgeproof.market.tables import cells
from edgeproof.market.tables.opening import Source, Wanted, open_tables
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice

SnapshotData = Source | Sequence[Source]

_MISSED = "missed"
_ROWS_AHEAD = 50_000  # Past this many, the next reading is shorter, which bounds the memory.


def read_snapshots(data: SnapshotData, fields: Mapping[str, FieldKind], period: Period) -> Snapshots:
    """The cost model's columns and these `fields`, within `period`."""
    kinds = {**fields, **BUILT_IN}
    tables = _open(data, lambda name: name in kinds or name in (*REQUIRED, TICKER, _MISSED))
    columns.check_columns(tables, fields)
    bounds = None
    if period != Period():
        first, last = _extent(tables)
        bounds = period.bounds(first, last + 1)
        tables = [table.between("time", *bounds) for table in tables]
    parts = [
        table.load(name for name in ("time", "token", TICKER, _MISSED, *kinds) if name in table.columns)
        for table in tables
    ]
    if not any(map(len, parts)):
        raise empty_period(*bounds, first, last) if bounds else _no_rows(tables)

    time = _joined([part.times("time") for part in parts if len(part)])
    token, names = columns.encoded_column(parts, "token", optional=False)
    frame = pl.concat([columns.typed_columns(part, kinds) for part in parts if len(part)], rechunk=False)
    rows, bad = columns.token_rows(parts, frame, token, names, fields)
    tickers = frame[TICKER] if frame[TICKER].null_count() < len(frame) else None

    order, notes = without_duplicates(lambda: _open(data), parts, time, rows)
    notes += _missed_notes(parts, frame, order)
    if order is not None:
        time, bad, tickers = time[order], bad[order], None if tickers is None else tickers.gather(order)
        taken = {name: values[order] for name, values in rows.fields.items()}
        rows = Tokens(names, rows.token[order], rows.active[order], rows.tradable[order], taken, rows.labels)
    firsts = np.concatenate([[0], np.flatnonzero(time[1:] != time[:-1]) + 1, [len(time)]])
    start, end = bounds or (int(time[0]), int(time[-1]) + 1)
    simulated = frame["simulated"].any() or any(table.simulated for table in tables)
    return Snapshots(
        rows,
        time[firsts[:-1]],
        firsts,
        tickers,
        start,
        end,
        int(bad.sum()),
        notes,
        simulated,
        dict(fields),
        data,
        row_fetcher(data),
    )


def row_fetcher(data: SnapshotData) -> Callable[..., dict[str, Any]]:
    """Gives a function from a time and a token to every column of that row. Nothing is read until it is called."""

    @cache
    def tables() -> list[Table]:
        opened = _open(data)
        # A file without typed times is read whole, once, so that each fetch need not parse it again.
        return [table if table.frame.collect_schema()["time"] == pl.Datetime else _in_memory(table) for table in opened]

    # The start, end and rows of the latest reading. One value, since a cluster's threads share it.
    latest: tuple[int, int, list[Table]] = (0, 0, [])
    ahead = 0

    def tables_over(start: int, end: int) -> list[Table]:
        """Reads ahead, since a replay asks a little later each time, and each reading decodes a whole row group."""
        nonlocal latest, ahead
        first, last, loaded = latest
        if not first <= start < end <= last:
            last = end + ahead
            read = [(table, table.between("time", start, last).frame.collect()) for table in tables()]
            loaded = [replace(table, frame=frame.lazy()) for table, frame in read if len(frame)]
            latest = start, last, loaded
            is_large = sum(len(frame) for _, frame in read) > _ROWS_AHEAD
            ahead = ahead // 2 if is_large else min(2 * ahead + HOUR, 12 * HOUR)
        return loaded

    # Several traders often ask about the same snapshot in turn.
    @lru_cache(maxsize=1)
    def rows_between(start: int, end: int) -> list[pl.DataFrame]:
        parts = (table.between("time", start, end) for table in reversed(tables_over(start, end)))
        frames = (part.frame.drop(ROW).collect() for part in parts)
        return [frame.with_columns(cells.text(frame["token"])) for frame in frames if len(frame)]

    def fetch(time: int, token: str, at_most_before: int = 0) -> dict[str, Any]:
        for frame in rows_between(time - at_most_before, time + 1):
            if len(found := frame.filter(frame["token"] == token)):
                return found.sort("time").drop("time").row(-1, named=True)
        return {}

    return fetch


def _in_memory(table: Table) -> Table:
    frame = table.frame.collect()
    times = time_column("time", table.load(["time"]).times("time"))
    texts = [column for column in frame if column.dtype == pl.String and column.name not in ("token", TICKER)]
    return replace(table, frame=frame.with_columns(*map(cells.inferred, texts)).with_columns(times).lazy())


def number_columns(data: SnapshotData) -> list[str]:
    """Those that hold numbers in the first rows of every file that has them."""
    numeric: dict[str, bool] = {}
    for table in _open(data):
        for column in table.frame.drop(ROW).head(1000).collect():
            numeric[column.name] = numeric.get(column.name, True) and cells.inferred(column).dtype.is_numeric()
    return [
        name
        for name in numeric
        if numeric[name] and BUILT_IN.get(name, "number") == "number" and name not in ("time", "token", TICKER)
    ]


def _open(data: SnapshotData, wanted: Wanted = lambda name: True) -> list[Table]:
    sources: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No snapshots were given. Name a file or a folder.")
    return [table for source in sources for table in open_tables(source, wanted)]


def _no_rows(tables: Sequence[Table]) -> InputError:
    return InputError(f"{tables[0].name}: there are no rows. Name a file or a folder that has snapshots.")


def _extent(tables: Sequence[Table]) -> tuple[int, int]:
    first, last = NEVER, -NEVER
    for table in tables:
        if len(times := table.load(["time"]).times("time")):
            first, last = min(first, int(times.min())), max(last, int(times.max()))
    if first > last:
        raise _no_rows(tables)
    return first, last


def _joined(arrays: list[Times]) -> Times:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _missed_notes(parts: Sequence[Rows], frame: pl.DataFrame, kept: Indexes | None) -> tuple[Notice, ...]:
    """The recorder marks a followed token that it could not ask about, and leaves its price empty."""
    if not any(_MISSED in part.frame for part in parts):
        return ()
    flags = pl.concat(
        cells.booleans(part.frame[_MISSED]) if _MISSED in part.frame else pl.repeat(False, len(part), eager=True)
        for part in parts
    )
    missed = flags.fill_null(False) & frame["price_usd"].is_null()
    missed = missed if kept is None else missed.gather(kept)
    if not missed.any():
        return ()
    return (
        Notice(
            "missed_rows",
            f"Rows that the recorder missed: {missed.sum():,} of {len(missed):,}. They have no price, so a token "
            "that is held counts as worth nothing there, which deepens the drawdown. Coverage does not show them.",
        ),
    )
