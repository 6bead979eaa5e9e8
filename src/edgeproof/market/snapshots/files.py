"""Reads snapshots, and of them only the columns and the days that a run needs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, NEVER, Floats, Period, Times, empty_period, time_column
from edgeproof.market.snapshots import columns
from edgeproof.market.snapshots.columns import BUILT_IN, REQUIRED, TICKER
from edgeproof.market.snapshots.duplicates import without_duplicates
from edgeproof.market.snapshots.series import FieldKind, Indexes, Snapshots, Tokens
from edgeproof.market.snapshots.stamps import aligned
from edgeproof.market.snapshots.store import stored_hour
from edgeproof.market.tables import cells
from edgeproof.market.tables.opening import Source, Wanted, open_table, sources_in
from edgeproof.market.tables.pandas_frames import with_time_index
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table, UnreadableFileError
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice, abridged

SnapshotData = Source | Sequence[Source]

_MISSED, _GAS = "missed", "gas_usd"
_LIQUIDITIES = ("liquidity_usd", "liquidity", "reserve_usd", "reserve_in_usd", "tvl_usd")
_ROWS_AHEAD = 50_000  # Past this many, the next reading is shorter, which bounds the memory.


def read_snapshots(data: SnapshotData, fields: Mapping[str, FieldKind], period: Period) -> Snapshots:
    """The cost model's columns and these `fields`, within `period`."""
    kinds: dict[str, FieldKind] = {_GAS: "number", **fields, **BUILT_IN}
    tables, damaged = _open_sound(data, lambda name: name in kinds or name in (*REQUIRED, TICKER, _MISSED))
    columns.check_columns(tables, fields)
    bounds = None
    if period != Period():
        first, last = _extent(tables)
        bounds = period.bounds(first, last + 1)
        tables = [table.between("time", *bounds) for table in tables]
    parts = [
        table.load(
            (name for name in ("time", "token", TICKER, _MISSED, *kinds) if name in table.columns), required=["token"]
        )
        for table in tables
    ]
    if not any(map(len, parts)):
        raise empty_period(*bounds, first, last) if bounds else _no_rows(tables)

    time = _joined([part.times("time") for part in parts if len(part)])
    token, names = columns.encoded_column(parts, "token", optional=False)
    time, stamp_notes, late, early = aligned(time, token)
    if bounds and (late or early):
        # The period's edges may have cut a round in two.
        return read_snapshots(data, fields, Period()).within(period)
    frame = pl.concat([columns.typed_columns(part, kinds) for part in parts if len(part)], rechunk=False)
    rows, bad = columns.token_rows(parts, frame, token, names, fields)
    tickers = frame[TICKER] if frame[TICKER].null_count() < len(frame) else None

    order, notes = without_duplicates(lambda: _open(data), parts, time, rows)
    notes += (*stamp_notes, *_missed_notes(parts, frame, order), *_depth_notes(tables), *_case_notes(names))
    notes += _damage_notes(damaged, *(bounds or (-NEVER, NEVER)))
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
        row_fetcher(data, late, early),
        _recorded_gas(frame[_GAS], order, firsts) if kinds[_GAS] == "number" else None,
    )


def _recorded_gas(column: pl.Series, order: Indexes | None, firsts: Indexes) -> Floats | None:
    """The highest in each snapshot. A recorder that follows a chain puts the same in every row."""
    if column.null_count() == len(column):
        return None
    gas = (column if order is None else column.gather(order)).to_numpy()
    highest: Floats = np.fmax.reduceat(np.where(np.isinf(gas), np.nan, gas), firsts[:-1])
    return highest


def whole_rows(data: SnapshotData) -> pl.DataFrame:
    """Every column of the rows that `read_snapshots` keeps, as times, numbers, flags and text."""
    frames = []
    for table in _open(data):
        kinds = table.frame.collect_schema()
        rows = table.load((name for name in table.columns if not kinds[name].is_nested()), required=["token"])
        labels = {name: rows.texts(name, optional=True) for name in ("token", TICKER) if name in rows.frame}
        known = columns.typed_columns(rows, BUILT_IN).select(name for name in BUILT_IN if name in rows.frame)
        frame = pl.DataFrame({name: rows.inferred(name) for name in rows.frame.drop(ROW).columns} | labels)
        frame = frame.with_columns(*known, time=rows.times("time"))
        frame = frame.with_columns(simulated=True) if table.simulated else frame
        frames.append(frame.select(column for column in frame if column.count() or column.name in REQUIRED))
    frame = pl.concat(frames, how="diagonal_relaxed")
    time = aligned(frame["time"].to_numpy(), frame["token"].rank("dense").cast(pl.Int32).to_numpy() - 1).time
    return frame.with_columns(time_column("time", time)).unique(["time", "token"], keep="first")


def row_fetcher(data: SnapshotData, late: int = 0, early: int = 0) -> Callable[..., dict[str, Any]]:
    """Gives a function from a time and a token to every column of that row. Nothing is read until it is called.

    A row may be stamped up to `late` after the time that is asked for, or `early` before it.
    """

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
        for frame in rows_between(time - at_most_before - early, time + late + 1):
            if len(found := frame.filter(frame["token"] == token)):
                return found.sort("time").drop("time").row(-1, named=True)
        return {}

    return fetch


def _in_memory(table: Table) -> Table:
    frame = table.frame.collect()
    times = time_column("time", table.load(["time"]).times("time"))
    texts = [column for column in frame if column.dtype == pl.String and column.name not in ("token", TICKER)]
    return replace(
        table,
        frame=frame.with_columns(*(cells.inferred(each, table.decimal) for each in texts)).with_columns(times).lazy(),
    )


def number_columns(data: SnapshotData) -> list[str]:
    """Those that hold numbers in the first rows of every file that has them."""
    numeric: dict[str, bool] = {}
    for table in _open(data):
        for column in table.frame.drop(ROW).head(1000).collect():
            numeric[column.name] = (
                numeric.get(column.name, True) and cells.inferred(column, table.decimal).dtype.is_numeric()
            )
    return [
        name
        for name in numeric
        if numeric[name] and BUILT_IN.get(name, "number") == "number" and name not in ("time", "token", TICKER)
    ]


def _open(data: SnapshotData, wanted: Wanted = lambda name: True) -> list[Table]:
    return _open_sound(data, wanted)[0]


def _open_sound(data: SnapshotData, wanted: Wanted) -> tuple[list[Table], dict[int, Path]]:
    """The tables, and the recorded hours that are damaged. Another file could hold any span, so it must be whole."""
    sources: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No snapshots were given. Name a file or a folder.")
    tables, damaged = [], {}
    files = [file for source in sources for file in sources_in(source)]
    for file in files:
        try:
            tables.append(open_table(with_time_index(file), wanted))
        except UnreadableFileError:
            if not isinstance(file, str | PathLike) or (hour := stored_hour(Path(file))) is None:
                raise
            damaged[hour] = Path(file)
            if file is files[-1] and not tables:
                raise
    return tables, damaged


def _damage_notes(damaged: Mapping[int, Path], start: int, end: int) -> tuple[Notice, ...]:
    if not (paths := [str(path) for hour, path in damaged.items() if start - HOUR < hour < end]):
        return ()
    text = (
        f"Recorded hours that are damaged, and count as gaps ({len(paths):,}): {abridged(paths)}. A stop that was "
        "touched there goes unseen. Restore each file from a backup, or move it away."
    )
    return (Notice("damaged_hours", text),)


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


def _case_notes(names: Sequence[str]) -> tuple[Notice, ...]:
    """One source gives an address with its checksum's capitals, and another without."""
    spellings = Counter(map(str.lower, names))
    if len(spellings) == len(names):
        return ()
    listed = abridged(sorted((name for name in names if spellings[name.lower()] > 1), key=str.lower))
    text = f"Tokens that differ only in letter case count as two, so a held one may seem to vanish: {listed}."
    return (Notice("unmatched_symbols", f"{text} Use one spelling."),)


def _depth_notes(tables: Sequence[Table]) -> tuple[Notice, ...]:
    for table in tables:
        if "depth_usd" not in table.columns and (name := table.find(*_LIQUIDITIES)):
            text = (
                f"{table.name}: there is no depth_usd, so the price impact of a trade is assumed. It has {name}: "
                "if that is both sides of the pool, add a column depth_usd with half of it."
            )
            return (Notice("depth_missing", text),)
    return ()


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
