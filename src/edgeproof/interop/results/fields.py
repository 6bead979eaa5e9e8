"""A table's columns under the names that a tool's reader gives them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import Times
from edgeproof.market.tables import cells
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table, column_name
from edgeproof.notices import Notice

# As in Time(UTC+8). Binance writes UTC-6 in a file's name as UTC--6.
_ZONE = re.compile(r"UTC ?(?:-?([-+])(\d\d?(?::\d\d)?))?", re.IGNORECASE)


def zone_in(text: str) -> str | None:
    match = _ZONE.search(text)
    return match and f"UTC{match[1] or ''}{match[2] or ''}"


def find_headings(table: Table, patterns: Mapping[str, str]) -> dict[str, str]:
    """For each key, the first heading that its pattern matches. `Net P&L (USD)` is matched as `netplusd`."""
    bare = {heading: re.sub(r"[^\w%#]|_", "", heading.lower()) for heading in table.headings}
    matches = {key: [each for each in bare if re.fullmatch(pattern, bare[each])] for key, pattern in patterns.items()}
    return {key: headings[0] for key, headings in matches.items() if headings}


class Fields:
    """A key with no column reads as nulls. A cell that cannot be read is refused by its place."""

    def __init__(self, table: Table, headings: Mapping[str, str]) -> None:
        self.table, self.headings = table, headings
        self._columns = {key: column_name(heading) for key, heading in headings.items()}

    @classmethod
    def find(cls, tables: Iterable[Table], patterns: Mapping[str, str], needed: Collection[str]) -> Self | None:
        """Those of the first table that has every `needed` column."""
        found = (cls(table, find_headings(table, patterns)) for table in tables)
        return next((fields for fields in found if all(key in fields for key in needed)), None)

    def __contains__(self, key: str) -> bool:
        return key in self.headings

    @cached_property
    def rows(self) -> Rows:
        rows = self.table.load(self._columns.values())
        if not len(rows):
            raise InputError(f"{self.table.name}: there are no trades in it. Export a period that has some.")
        return rows

    def keep(self, kept: pl.Series) -> None:
        self.rows = self.rows.where(kept)

    def drop_repeats(self) -> list[Notice]:
        """Downloads that overlap list a fill twice. Without its `id`, a repeat may be a second fill, and stays."""
        first = self.rows.frame.select(pl.struct(set(self._columns.values())).is_first_distinct()).to_series()
        twins = ~first & self.text("id").is_null()
        text = (
            f"Rows that repeat another exactly: {twins.sum():,}. They have no ID, so each counts. If the file joins "
            "downloads that overlap, delete them."
        )
        self.keep(first | twins)
        return [Notice("twin_rows", text)] if twins.any() else []

    def rewrite(self, key: str, values: pl.Series) -> None:
        if key in self:
            self.rows = replace(self.rows, frame=self.rows.frame.with_columns(values.alias(self._columns[key])))

    def text(self, key: str, *, required: bool = False) -> pl.Series:
        if key not in self:
            return self._nulls(key, pl.String())
        return self.rows.texts(self._columns[key], optional=not required).alias(key)

    def names(self, key: str, *, required: bool = True) -> pl.Series:
        """Each spelt as it first is, so that a fill in another letter case still joins its position."""
        alike = pl.first().str.normalize("NFKC").str.to_uppercase().str.strip_chars_end(".")
        return self.text(key, required=required).to_frame().select(pl.first().first().over(alike)).to_series()

    def choice(self, key: str, meanings: Mapping[str, str]) -> pl.Series:
        """Each cell as the name of the first pattern that is found in it."""
        words = self.text(key, required=True).str.normalize("NFKC").str.to_lowercase()
        named = (pl.when(pl.first().str.contains(pattern)).then(pl.lit(name)) for name, pattern in meanings.items())
        chosen = words.to_frame().select(pl.coalesce(named).alias(key)).to_series()
        if chosen.has_nulls():
            word = self.text(key).filter(chosen.is_null())[0]
            self.refuse(chosen.is_null(), f"{self.headings[key]} {word[:60]!r} is unknown. Export the file again.")
        return chosen

    def numbers(self, *keys: str, positive: Collection[str] = (), required: Collection[str] = ()) -> pl.DataFrame:
        """Ask for them together, since they share one decimal mark."""
        present = [key for key in keys if key in self]
        values = self.rows.floats(*(self._columns[key] for key in present), optional=True)
        read = {key: pl.Series(key, each, nan_to_null=True) for key, each in zip(present, values, strict=True)}
        for key, column in read.items():
            if key in required:
                self.refuse(column.is_null(), f"{self.headings[key]} is empty. Fill it in, or export the file again.")
            if key in positive:
                self.refuse(column <= 0, f"{self.headings[key]} must be above 0. Correct it, or delete the row.")
        return pl.DataFrame([read[key] if key in read else self._nulls(key, pl.Float64()) for key in keys])

    def times(self, key: str, *, zone: str | None = None, optional: bool = False) -> pl.Series:
        """UTC milliseconds. A zone in the heading comes first, then `zone`, then the user's."""
        name, zone = self._columns[key], zone_in(self.headings[key]) or zone
        filled = cells.text(self.rows.frame[name]).is_not_null() | (not optional)
        rows, times = self.rows.where(filled), self._nulls(key, pl.Int64())
        if not len(rows):
            return times
        if zone:
            rows = replace(rows, options=replace(rows.options, timezone=None))
        read = pl.Series(rows.times(name, plausible=_in_order))
        return times.scatter(filled.arg_true(), FileOptions(zone).to_utc(read))

    def lacks_zone(self, key: str) -> bool:
        """Whether neither the user, the heading nor the first cell says which clock the times are on."""
        first = cells.text(self.rows.frame[self._columns[key]].head(50)).drop_nulls().first() or ""
        stated = re.fullmatch(r"\d{9,}(\.\d+)?|.*:\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d:?\d\d)", str(first))
        return not (stated or self.table.options.timezone or zone_in(self.headings[key]))

    def refuse(self, wrong: pl.Series, problem: str) -> None:
        if wrong.any():
            raise InputError(f"{self.rows.place(wrong.arg_true()[0])}: {problem}")

    def check_order(self, entries: pl.Series, exits: pl.Series) -> None:
        self.refuse(exits < entries, "the trade closes before it opens. Check its times.")

    def _nulls(self, key: str, kind: pl.DataType) -> pl.Series:
        return pl.repeat(None, len(self.rows), dtype=kind, eager=True).alias(key)


def _in_order(times: Times) -> bool:
    steps = np.diff(times)
    return bool((steps >= 0).all() or (steps <= 0).all())
