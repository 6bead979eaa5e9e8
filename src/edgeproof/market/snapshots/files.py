"""Reads snapshots, and of them only the columns and the days that a run needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.clock import NEVER, Floats, Period, Times, empty_period, iso, time_column
from edgeproof.market.snapshots.series import FieldKind, Indexes, Snapshots, Tokens
from edgeproof.market.tables import cells
from edgeproof.market.tables.opening import Source, Wanted, open_tables
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice

SnapshotData = Source | Sequence[Source]

COST_FIELDS = ("price_usd", "depth_usd", "fee_bps", "tax_bps")
_BUILT_IN: dict[str, FieldKind] = {
    **dict.fromkeys(COST_FIELDS, "number"),
    **dict.fromkeys(("sellable", "active", "simulated"), "flag"),
}
_REQUIRED = ("time", "token", "price_usd")
_TICKER = "symbol"
_MISSED = "missed"
_KIND_WORDS = {"number": "numbers", "flag": "true or false", "text": "text"}
# Past these, a quantity or a value could overflow.
_SANE_PRICES = (1e-100, 1e100)


def read_snapshots(data: SnapshotData, fields: Mapping[str, FieldKind], period: Period) -> Snapshots:
    """The cost model's columns and these `fields`, within `period`."""
    kinds = {**fields, **_BUILT_IN}
    tables = _open(data, lambda name: name in kinds or name in (*_REQUIRED, _TICKER, _MISSED))
    _check_columns(tables, fields)
    bounds = None
    if period != Period():
        first, last = _extent(tables)
        bounds = period.bounds(first, last + 1)
        tables = [table.between("time", *bounds) for table in tables]
    parts = [
        table.load(name for name in ("time", "token", _TICKER, _MISSED, *kinds) if name in table.columns)
        for table in tables
    ]
    if not any(map(len, parts)):
        raise empty_period(*bounds, first, last) if bounds else _no_rows(tables)

    time = _joined([part.times("time") for part in parts if len(part)])
    token, names = _encoded(parts, "token", optional=False)
    frame = pl.concat([_typed(part, kinds) for part in parts if len(part)], rechunk=False)
    rows, bad = _tokens(parts, frame, token, names, fields)
    tickers = frame[_TICKER] if frame[_TICKER].null_count() < len(frame) else None

    order, notes = _without_duplicates(data, parts, time, rows)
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
        opened = _open(data, lambda name: True)
        # A file without typed times is read whole, once, so that each fetch need not parse it again.
        return [table if table.frame.collect_schema()["time"] == pl.Datetime else _in_memory(table) for table in opened]

    # Several traders often ask about the same snapshot in turn.
    @lru_cache(maxsize=1)
    def rows_between(start: int, end: int) -> list[pl.DataFrame]:
        frames = (table.between("time", start, end).frame.drop(ROW).collect() for table in reversed(tables()))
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
    texts = [column for column in frame if column.dtype == pl.String and column.name not in ("token", _TICKER)]
    return replace(table, frame=frame.with_columns(*map(cells.inferred, texts)).with_columns(times).lazy())


def number_columns(data: SnapshotData) -> list[str]:
    """Those that hold numbers in the first rows of every file that has them."""
    numeric: dict[str, bool] = {}
    for table in _open(data, lambda name: True):
        for column in table.frame.drop(ROW).head(1000).collect():
            numeric[column.name] = numeric.get(column.name, True) and cells.inferred(column).dtype.is_numeric()
    return [
        name
        for name in numeric
        if numeric[name] and _BUILT_IN.get(name, "number") == "number" and name not in ("time", "token", _TICKER)
    ]


def _open(data: SnapshotData, wanted: Wanted) -> list[Table]:
    sources: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("No snapshots were given. Name a file or a folder.")
    return [table for source in sources for table in open_tables(source, wanted)]


def _check_columns(tables: Sequence[Table], fields: Mapping[str, FieldKind]) -> None:
    known = dict.fromkeys(column for table in tables for column in table.columns)
    for table in tables:
        for name in _REQUIRED:
            if name not in table.columns:
                raise InputError(
                    f"{table.name}: there is no {name!r} column. Snapshots need {', '.join(_REQUIRED)}; "
                    f"this has {', '.join(table.headings):.300}."
                )
    for name, kind in fields.items():
        if name not in known:
            raise InputError(f"{tables[0].name}: {unknown_name('column', name, known)}")
        if name in _BUILT_IN and kind != _BUILT_IN[name]:
            raise _wrong_kind(tables[0].name, name, _KIND_WORDS[_BUILT_IN[name]], kind)


def _wrong_kind(place: str, name: str, holds: str, kind: FieldKind) -> InputError:
    return InputError(
        f"{place}: the column {name!r} holds {holds}, but the rules treat it as {_KIND_WORDS[kind]}. "
        "Use min, max and rank_by on numbers, and equals or one_of with values like the column's own."
    )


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


def _typed(part: Rows, kinds: Mapping[str, FieldKind]) -> pl.DataFrame:
    """A file's numbers, flags and tickers. A column that it lacks is unknown."""
    stored = part.frame
    present = {name: kind for name, kind in kinds.items() if name in stored and stored[name].null_count() < len(part)}
    for name, kind in present.items():
        column = stored[name]
        if column.dtype == pl.Boolean:
            holds, fits = "true or false", kind == "flag"
        elif column.dtype.is_numeric():
            holds, fits = "numbers", kind != "text"
        elif column.dtype.is_temporal():
            holds, fits = "times", False
        else:
            sample = cells.text(column.drop_nulls().head(100)).drop_nulls()
            wordy = len(sample) and sample.str.contains(r"(?i)\d.?$|^[-+]?(nan|inf|null|none|n/?a)").not_().all()
            holds, fits = "text", kind != "number" or not wordy
        if not fits:
            raise _wrong_kind(part.place(0), name, holds, kind)
    numbers = [name for name, kind in present.items() if kind == "number"]
    columns = dict(zip(numbers, part.measures(*numbers), strict=True))
    columns |= {name: part.booleans(name, optional=True) for name, kind in present.items() if kind == "flag"}
    if _TICKER in stored:
        columns[_TICKER] = stored[_TICKER].cast(pl.String)
    types = {name: pl.Float64 if kind == "number" else pl.Boolean for name, kind in kinds.items() if kind != "text"}
    return pl.DataFrame(
        {
            name: columns[name] if name in columns else pl.repeat(None, len(part), dtype=dtype, eager=True)
            for name, dtype in {**types, _TICKER: pl.String}.items()
        }
    )


def _encoded(parts: Sequence[Rows], name: str, *, optional: bool) -> tuple[Any, list[str]]:
    """A text column as places in its sorted values, with -1 for an empty cell."""
    categories = pl.Categorical(pl.Categories.random())
    column = pl.concat(
        part.frame[name].cast(pl.String).cast(categories)
        if name in part.frame
        else pl.repeat(None, len(part), dtype=categories, eager=True)
        for part in parts
    )
    # Trimming each distinct value once is far quicker than trimming every row.
    distinct = column.drop_nulls().unique()
    texts = cells.text(distinct)
    labels = texts.drop_nulls().unique().sort()
    places = np.full(int(distinct.to_physical().to_numpy().max(initial=0)) + 2, -1, np.int32)
    places[distinct.to_physical().to_numpy()] = (texts.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    if not optional and (column.has_nulls() or texts.has_nulls()):
        for part in parts:
            part.texts(name)
    return places.take(column.to_physical().fill_null(len(places) - 1).to_numpy()), labels.to_list()


def _tokens(
    parts: Sequence[Rows], frame: pl.DataFrame, token: Any, names: list[str], fields: Mapping[str, FieldKind]
) -> tuple[Tokens, Any]:
    """The rows as arrays, and which of them have a price, depth or cost that cannot be true."""
    price, depth, fee, tax = map(pl.col, COST_FIELDS)
    sane = (
        (price.is_between(*_SANE_PRICES) | (price == 0) | price.is_null())
        & (depth.is_between(0, _SANE_PRICES[1]) | depth.is_null())
        & ((fee >= 0) & ~fee.is_infinite()).fill_null(True)
        & ((tax >= 0) & ~tax.is_infinite()).fill_null(True)
    )
    can_trade = (price > 0).fill_null(False) & (depth > 0).fill_null(True) & pl.col("sellable").fill_null(True)
    masks = frame.lazy().select(bad=~sane, tradable=sane & can_trade, active=pl.col("active").fill_null(True)).collect()
    bad, tradable, active = (column.to_numpy() for column in masks)

    values: dict[str, Floats] = {}
    labels: dict[str, list[Any]] = {}
    for name, kind in {**dict.fromkeys(COST_FIELDS, "number"), **fields}.items():
        if kind == "text":
            places, labels[name] = _encoded(parts, name, optional=True)
            values[name] = np.where(places < 0, np.nan, places)
            continue
        numbers = frame[name].cast(pl.Float64).to_numpy()
        values[name] = np.where(infinite, np.nan, numbers) if (infinite := np.isinf(numbers)).any() else numbers
        if kind == "flag":
            labels[name] = [False, True]
    return Tokens(names, token, active, tradable, values, labels), bad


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


def _without_duplicates(
    data: SnapshotData, parts: Sequence[Rows], time: Times, rows: Tokens
) -> tuple[Indexes | None, tuple[Notice, ...]]:
    """The rows to keep, in order of time, unless that is all of them as they stand."""
    order = None if (time[1:] >= time[:-1]).all() else np.argsort(time, kind="stable")
    sorted_time, token = (time, rows.token) if order is None else (time[order], rows.token[order])
    keys = np.zeros(len(time), np.int64)
    np.cumsum(sorted_time[1:] != sorted_time[:-1], out=keys[1:])
    keys *= len(rows.names)
    keys += token
    ranked = np.sort(keys)
    if not (ranked[1:] == ranked[:-1]).any():
        return order, ()

    order = np.arange(len(time)) if order is None else order
    by_key = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(ranked[1:] == ranked[:-1])
    earlier, later = order[by_key[repeats]], order[by_key[repeats + 1]]
    one, other = _whole_rows(data, parts, earlier), _whole_rows(data, parts, later)
    for name in (name for name in one.columns if name in other):
        if len(differing := one[name].ne_missing(other[name]).arg_true()):
            first, second = earlier[differing[0]], later[differing[0]]
            raise InputError(
                f"{_place(parts, second)}: the token {rows.names[rows.token[first]]!r} already has a row for "
                f"{iso(time[first])} ({_place(parts, first)}), with another {name}. Keep only one of them."
            )
    return np.delete(order, by_key[repeats + 1]), (
        Notice("duplicate_rows", f"Exact duplicate rows that were left out: {len(repeats):,}."),
    )


def _whole_rows(data: SnapshotData, parts: Sequence[Rows], rows: Indexes) -> pl.DataFrame:
    """All columns of these rows, as text that is spelt alike whatever kind of file it came from."""
    frames, offset = [], 0
    for table, part in zip(_open(data, lambda name: True), parts, strict=True):
        here = np.flatnonzero((rows >= offset) & (rows < offset + len(part)))
        wanted = pl.DataFrame({ROW: part.frame[ROW].gather(rows[here] - offset), "place in answer": here})
        found = table.frame.drop("time").join(wanted.lazy(), on=ROW).drop(ROW).collect()
        frames.append(
            pl.DataFrame([_spelt(column) if column.name != "place in answer" else column for column in found])
        )
        offset += len(part)
    return pl.concat(frames, how="diagonal").sort("place in answer")


def _spelt(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return column.hash().cast(pl.String)
    text = cells.text(column)
    number = text.cast(pl.Float64, strict=False).cast(pl.String)
    return number.fill_null(cells.booleans(text).cast(pl.Float64).cast(pl.String)).fill_null(text)


def _place(parts: Sequence[Rows], row: int) -> str:
    for part in parts:
        if row < len(part):
            break
        row -= len(part)
    return part.place(int(row))
