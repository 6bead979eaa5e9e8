"""Puts snapshot rows in order of time, drops exact duplicates, and refuses rows that disagree."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import Times, iso
from edgeproof.market.snapshots.series import Indexes, Tokens
from edgeproof.market.tables import cells
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice

# Opens the tables of `parts` again, with all their columns.
Reopen = Callable[[], Sequence[Table]]


def without_duplicates(
    reopen: Reopen, parts: Sequence[Rows], time: Times, rows: Tokens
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
    one, other = _whole_rows(reopen, parts, earlier), _whole_rows(reopen, parts, later)
    differs = {name: one[name].ne_missing(other[name]).to_numpy() for name in one.columns if name in other}
    clashes = np.flatnonzero(np.any(list(differs.values()), axis=0))
    notes = []
    if len(clashes):
        first, second = earlier[clashes[0]], later[clashes[0]]
        if not all(part.options.skip_bad_rows for part in parts):
            name = next(name for name, differing in differs.items() if differing[clashes[0]])
            raise InputError(
                f"{_place(parts, second)}: the token {rows.names[rows.token[first]]!r} already has a row for "
                f"{iso(time[first])} ({_place(parts, first)}), with another {name}. If they are two pools, give each "
                "its own name. Otherwise --skip-bad-rows keeps the first."
            )
        text = f"Rows that repeat a token and a time with other values were left out ({len(clashes):,})."
        notes.append(Notice("bad_rows_skipped", f"{text} The first of each stands."))
    if exact := len(repeats) - len(clashes):
        notes.append(Notice("duplicate_rows", f"Exact duplicate rows that were left out: {exact:,}."))
    return np.delete(order, by_key[repeats + 1]), tuple(notes)


def _whole_rows(reopen: Reopen, parts: Sequence[Rows], rows: Indexes) -> pl.DataFrame:
    """All columns of these rows, as text that is spelt alike whatever kind of file it came from."""
    frames, offset = [], 0
    for table, part in zip(reopen(), parts, strict=True):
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
