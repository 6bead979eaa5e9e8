"""Adds imported rows to stored ones."""

from collections.abc import Sequence

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import iso


def merged(
    stored: pl.DataFrame | None, new: pl.DataFrame, keys: Sequence[str], place: str, *, replace: bool
) -> pl.DataFrame:
    """One row for each key, sorted. A new value fills an empty one, and overwrites another only with `replace`."""
    if stored is None or stored.is_empty():
        return new.sort(keys)
    shared = [name for name in new.columns if name in stored and name not in keys]
    for name in shared:
        if stored[name].dtype != new[name].dtype:
            raise InputError(
                f"{place}: {name!r} holds {stored[name].dtype}, so it cannot take {new[name].dtype}. Rename it."
            )
    both = stored.join(new, on=keys, how="full", coalesce=True, suffix=" new")
    for name in () if replace else shared:
        if len(differing := both.filter(pl.col(name) != pl.col(f"{name} new"))):
            row = differing.sort(keys).row(0, named=True)
            which = " at ".join(iso(row[key]) if key == "time" else row[key] for key in sorted(keys, key="time".__eq__))
            raise InputError(
                f"{place}: {which} is already stored with {name} {row[name]}, not {row[f'{name} new']}. "
                "If this is another exchange's or source's data, use another workspace (--home). Otherwise check "
                "the time zone, or overwrite with --replace."
            )
    latest = both.with_columns(pl.coalesce(f"{name} new", name).alias(name) for name in shared)
    return latest.drop(f"{name} new" for name in shared).sort(keys)
