"""One row for each name and time."""

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import iso
from edgeproof.market.tables.rows import SKIP_ADVICE, Rows


def distinct(rows: Rows, frame: pl.DataFrame) -> pl.DataFrame:
    """Sorted by its first two columns, a name and a time. Exact repeats are dropped, and conflicts are bad rows."""
    name = frame.columns[0]
    ordered = frame.with_row_index("at").sort(name, "time", maintain_order=True)
    repeat = ordered.select((pl.col(name) == pl.col(name).shift()) & (pl.col("time").diff() == 0)).to_series()
    if not repeat.any():
        return ordered.drop("at")
    differs = ordered.select(pl.any_horizontal(pl.exclude("at").ne_missing(pl.exclude("at").shift()))).to_series()
    if len(conflicts := ordered.filter(repeat & differs)):
        if not rows.options.skip_bad_rows:
            at, key, time = conflicts.row(0)[:3]
            raise InputError(
                f"{rows.place(at)}: {key!r} already has a different row for {iso(time)}. If they are two markets, "
                f"give each its own name. Otherwise the first can stand: {SKIP_ADVICE}"
            )
        rows.without(pl.repeat(False, len(rows), eager=True).scatter(conflicts["at"], True))
    return ordered.filter(~repeat.fill_null(False)).drop("at")
