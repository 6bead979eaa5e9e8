"""An opened table, which is read lazily under tidy column names."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.headers import positions
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.text_files import ROW

SIMULATED_KEY = "edgeproof.simulated"
INDEX = "index"


class UnreadableFileError(InputError):
    """A file is cut short or damaged."""


@dataclass(frozen=True, eq=False)
class Table:
    """An opened source. `frame` has its columns as stored, and `ROW`, from which `place` names a row."""

    name: str
    frame: pl.LazyFrame
    headings: tuple[str, ...]
    place: Callable[[int], str]
    path: Path | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    options: FileOptions = field(default_factory=FileOptions)
    decimal: str | None = None  # the mark of the whole file, where it shows one

    @property
    def has_header(self) -> bool:
        return not self.headings or self.headings != positions(len(self.headings))

    @property
    def simulated(self) -> bool:
        return self.metadata.get("simulated") == "true"

    @property
    def columns(self) -> list[str]:
        return [column_name(heading) for heading in self.headings]

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names. Underscores, dots and brackets do not count."""
        known = {_bare(column): column for column in reversed(self.columns)}
        return next((known[bare] for name in names if (bare := _bare(name)) in known), None)

    def require(self, *names: str) -> str:
        if column := self.find(*names):
            return column
        raise self._missing(names[0])

    def _missing(self, name: str) -> InputError:
        if not self.has_header:
            return InputError(f"{self.name}: there is no header. Add a first line that names the columns.")
        found = ", ".join(self.headings)
        return InputError(f"{self.name}: there is no {name!r} column. Add it, or rename one of: {found:.300}.")

    def between(self, column: str, start: int, end: int) -> Self:
        """The rows from `start` up to `end`. Typed times let Parquet leave the other days unread."""
        kind = self.frame.collect_schema()[column]
        if isinstance(kind, pl.Datetime) and (kind.time_zone or not self.options.timezone):
            low, high = pl.Series([start, end]).cast(pl.Datetime("ms", kind.time_zone)).cast(kind)
            # A row without a time stays, to be refused when it is read.
            keep = pl.col(column).is_between(low, high, closed="left") | pl.col(column).is_null()
        else:
            rows = self.load([column])
            times = rows.times(column)
            keep = pl.col(ROW).is_in(rows.frame[ROW].filter((times >= start) & (times < end)).implode())
        return replace(self, frame=self.frame.filter(keep))

    def load(self, columns: Iterable[str], *, required: Collection[str] = ()) -> Rows:
        """Reads these columns, and no others. If bad rows are skipped, so are those that lack a `required` cell."""
        names = list(dict.fromkeys(columns))
        for name in names:
            if name not in self.columns:
                raise self._missing(name)
            if self.columns.count(name) > 1:
                raise InputError(f"{self.name}: several columns are named {name!r}. Keep only one.")
        with reading_errors(self.name):
            frame = self.frame.select(ROW, *names).collect()
        for name, kind in frame.schema.items():
            if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
                raise InputError(f"{self.name}: the column {name!r} holds {kind}. Give it plain values.")
        rows = replace(self.rows_of(frame), required=required)
        return rows.readable(required) if self.options.skip_bad_rows else rows

    def rows_of(self, frame: pl.DataFrame) -> Rows:
        return Rows(frame, lambda row: f"{self.name}, {self.place(row)}", self.name, self.options, self.decimal)


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Turns a failure to read `name` into advice."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        # Polars raises an OSError with no number for some kinds of damage.
        if isinstance(error, OSError) and error.errno:
            mend = "Check the path and its permissions."
            raise InputError(f"{name}: cannot open it ({error.strerror}). {mend}") from None
        cause = str(error).partition("\n")[0]
        raise UnreadableFileError(
            f"{name}: cannot read it ({cause:.200}). Save or download it again. If it is part of a workspace's data, "
            "move it away first, or import over it with --replace."
        ) from None


def _bare(name: str) -> str:
    return re.sub(r"[_.()<>]", "", name)
