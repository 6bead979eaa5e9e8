"""Any table that a user has, in a file or a frame, opened lazily under tidy column names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.atomic import METADATA_PREFIX
from edgeproof.market.rows import Rows
from edgeproof.market.text_files import ROW, line_of, read_delimited, scan_json_lines

SIMULATED_KEY = "edgeproof.simulated"
MAX_FILE_BYTES = 10 * 10**9
INDEX = "index"

_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_UNSUPPORTED = (".zip", ".gz", ".zst", ".bz2", ".xz", ".7z", ".feather", ".arrow", ".xls", ".xlsx", ".ods")


class PandasFrame(Protocol):
    """Stands for `pandas.DataFrame`, which we accept but never import."""

    def reset_index(self) -> Any: ...


Source = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame
Wanted = Callable[[str], bool]


@dataclass(frozen=True, eq=False)
class Table:
    """An opened source. `frame` has its columns as stored, and `ROW`, from which `place` names a row."""

    name: str
    frame: pl.LazyFrame
    headings: tuple[str, ...]
    place: Callable[[int], str]
    path: Path | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)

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
        found = ", ".join(self.headings)
        return InputError(f"{self.name}: there is no {name!r} column. Add it, or rename one of: {found:.300}.")

    def between(self, column: str, start: int, end: int) -> Table:
        """The rows from `start` up to `end`. Typed times let Parquet leave the other days unread."""
        kind = self.frame.collect_schema()[column]
        if isinstance(kind, pl.Datetime):
            low, high = pl.Series([start, end]).cast(pl.Datetime("ms", kind.time_zone)).cast(kind)
            # A row without a time stays, to be refused when it is read.
            keep = pl.col(column).is_between(low, high, closed="left") | pl.col(column).is_null()
        else:
            rows = self.load([column])
            times = rows.times(column)
            keep = pl.col(ROW).is_in(rows.frame[ROW].filter((times >= start) & (times < end)).implode())
        return replace(self, frame=self.frame.filter(keep))

    def load(self, columns: Iterable[str]) -> Rows:
        """Reads these columns, and no others."""
        names = list(dict.fromkeys(columns))
        for name in names:
            if name not in self.columns:
                raise self._missing(name)
            if self.columns.count(name) > 1:
                raise InputError(f"{self.name}: several columns are named {name!r}. Keep only one.")
        with _reading(self.name):
            frame = self.frame.select(ROW, *names).collect()
        for name, kind in frame.schema.items():
            if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
                raise InputError(f"{self.name}: the column {name!r} holds {kind}. Give it plain values.")
        return Rows(frame, lambda row: f"{self.name}, {self.place(row)}")


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def open_table(source: Source, wanted: Wanted = lambda name: True) -> Table:
    """Opens a file or a frame. CSV and pandas are read at once, so `wanted` can spare them some columns."""
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), wanted)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _table("the frame", source.lazy(), _row)
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        columns = _pandas_columns(source)
        kept = [(heading, _from_pandas(cells)) for heading, cells in columns if wanted(column_name(heading))]
        frame = pl.LazyFrame({column_name(heading): cells for heading, cells in kept}).with_row_index(ROW)
        return Table("the frame", frame, tuple(heading for heading, _ in columns), _row)
    raise InputError(f"Cannot read data from a {type(source).__name__}. Give a path, or a Polars or pandas frame.")


def open_tables(source: Source, wanted: Wanted = lambda name: True) -> Iterator[Table]:
    """Like `open_table`, but a folder gives each of its files, in order of name."""
    if not isinstance(source, str | os.PathLike) or not (folder := Path(source).expanduser()).is_dir():
        yield open_table(source, wanted)
        return
    # Unsupported kinds are listed so that they are refused: skipping a zipped month would lose its rows.
    suffixes = (*_PARQUET, *_JSON_LINES, ".csv", ".tsv", *_UNSUPPORTED)
    with _reading(str(folder)):
        files = sorted(p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] not in ".~")
    if not files:
        raise InputError(f"{folder}: there is no Parquet, CSV or JSON Lines file in this folder. Name another.")
    for file in files:
        yield _open_file(file, wanted)


def _open_file(path: Path, wanted: Wanted) -> Table:
    name, suffix = str(path), path.suffix.lower()
    with _reading(name):
        _check_file(path)
        if suffix in _PARQUET:
            with path.open("rb") as file:
                labels = pl.read_parquet_metadata(file).items()
            ours = {key.removeprefix(METADATA_PREFIX): text for key, text in labels if key.startswith(METADATA_PREFIX)}
            frame = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False, row_index_name=ROW)
            return replace(_table(name, frame, _row), path=path, metadata=ours)
        if suffix in _JSON_LINES:
            frame = scan_json_lines(path)
            return replace(_table(name, frame, lambda row: f"line {line_of(path, row, quotes=False)}"), path=path)
        headings, columns, records = read_delimited(path, lambda heading: wanted(column_name(heading or INDEX)))
    # pandas writes its index under an empty heading.
    headings[0] = headings[0] or INDEX
    names = [column_name(heading) for heading in headings if wanted(column_name(heading or INDEX))]
    frame = pl.LazyFrame({ROW: records, **dict(zip(names, columns, strict=True))})
    return Table(name, frame, tuple(headings), lambda row: f"line {line_of(path, row)}", path)


def _check_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Check the path, which starts from {Path.cwd()}.")
    if not path.is_file():
        raise InputError(f"{path}: this is {'a folder' if path.is_dir() else 'not a file'}. Name a file.")
    if path.suffix.lower() in (*_UNSUPPORTED, ".json"):
        raise InputError(f"{path}: cannot read {path.suffix} files. Unpack it, or save it as CSV or Parquet.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: at {size / 1e9:,.1f} GB the file is over the limit of {MAX_FILE_BYTES / 1e9:g} GB. "
            "Split it into a folder of smaller files."
        )
    path.open("rb").close()


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{name}: cannot open it ({error.strerror or error}). Check the path and its permissions."
        ) from None
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: cannot read it ({cause:.200}). Save or download it again.") from None


def _table(name: str, frame: pl.LazyFrame, place: Callable[[int], str]) -> Table:
    # A scan numbers its own rows, since numbering them afterwards would stop it skipping any.
    numbered = frame if ROW in frame.collect_schema() else frame.with_row_index(ROW)
    headings = [heading for heading in numbered.collect_schema().names() if heading != ROW]
    columns = {column_name(heading): pl.nth(at + 1) for at, heading in enumerate(headings)}
    return Table(name, numbered.select(ROW, **columns), tuple(headings), place)


def _row(row: int) -> str:
    return f"row {row + 1}"


def _bare(name: str) -> str:
    return re.sub(r"[_.()]", "", name)


def _pandas_columns(frame: Any) -> Sequence[tuple[str, Any]]:
    columns = [(str(heading), cells) for heading, cells in frame.items()]
    taken = {column_name(heading) for heading, _ in columns}
    for at, heading in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if (heading or level.dtype.kind == "M") and column_name(name := str(heading or INDEX)) not in taken:
            columns.append((name, level))
    return columns


def _from_pandas(cells: Any) -> pl.Series:
    """By way of NumPy, since Polars' own conversion needs pyarrow."""
    if cells.dtype.kind == "M":
        return pl.Series(cells.to_numpy(dtype="datetime64[us]"))
    values = cells.to_numpy()
    if values.dtype.kind in "fiub":
        return pl.Series(values, nan_to_null=True)
    texts = [None if empty else str(value) for value, empty in zip(values, cells.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)
