"""Opens any table that a user has, in a file, a folder or a frame."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.tables.cells import decimal_mark
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.pandas_frames import PandasFrame, from_pandas, headed_columns
from edgeproof.market.tables.rows import SKIP_ADVICE
from edgeproof.market.tables.table import INDEX, Table, column_name, reading_errors
from edgeproof.market.tables.text_files import (
    ROW,
    check_gzip,
    leaves_quote_open,
    line_of,
    read_delimited,
    read_json_array,
    scan_json_lines,
)
from edgeproof.storage.atomic import METADATA_PREFIX

MAX_FILE_BYTES = 10 * 10**9

_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_FEATHER = (".feather", ".arrow")
_TEXTS = (".csv", ".tsv", ".txt", ".json", *_JSON_LINES)
_UNSUPPORTED = (".gz", ".zst", ".bz2", ".xz", ".7z", ".xls", ".xlsx", ".ods")
# Unsupported kinds are listed so that they are refused: passing over a packed month would lose its rows.
_IN_FOLDERS = (*_PARQUET, *_JSON_LINES, *_FEATHER, ".csv", ".tsv", ".zip", *_UNSUPPORTED)


@dataclass(frozen=True)
class DataFile(os.PathLike[str]):
    """A file or folder with how to read it. It goes wherever a path does, but `Path(file)` drops the options."""

    path: str | os.PathLike[str]
    timezone: str | None = None
    date_format: str | None = None
    skip_bad_rows: bool = False

    @cached_property
    def options(self) -> FileOptions:
        return FileOptions(self.timezone, self.date_format, self.skip_bad_rows)

    def at(self, path: Path) -> "DataFile":
        """Another file that is read alike. Its skipped rows are counted with this one's."""
        file = replace(self, path=path)
        vars(file)["options"] = self.options
        return file

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)


Source = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame
Wanted = Callable[[str], bool]


def open_table(source: Source, wanted: Wanted = lambda name: True, options: FileOptions | None = None) -> Table:
    """Opens a file or a frame. CSV and pandas are read at once, so `wanted` can spare them some columns."""
    options = _options_of(source, options)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with reading_errors(str(path)):
            _check_file(path)
            return replace(_open_file(path, wanted, options), path=path, options=options)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return replace(_table("the frame", source.lazy(), _row), options=options)
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        columns = headed_columns(source, INDEX, column_name)
        kept = {name: from_pandas(cells) for heading, cells in columns if wanted(name := column_name(heading))}
        headings = tuple(heading for heading, _ in columns)
        return Table("the frame", pl.LazyFrame(kept).with_row_index(ROW), headings, _row, options=options)
    raise InputError(f"Cannot read data from a {type(source).__name__}. Give a path, or a Polars or pandas frame.")


def open_tables(
    source: Source, wanted: Wanted = lambda name: True, options: FileOptions | None = None
) -> Iterator[Table]:
    """Like `open_table`, but a folder gives each of its files, in order of name."""
    for each in sources_in(source):
        yield open_table(each, wanted, options)


def sources_in(source: Source) -> list[Source]:
    """The files of a folder, each with the folder's options. Any other source stands for itself."""
    if not isinstance(source, str | os.PathLike) or not (folder := Path(source).expanduser()).is_dir():
        return [source]
    if not (files := tables_in(folder)):
        raise InputError(f"{folder}: there is no Parquet, CSV or JSON Lines file in this folder. Name another.")
    return [source.at(file) if isinstance(source, DataFile) else file for file in files]


def tables_in(folder: Path) -> list[Path]:
    with reading_errors(str(folder)):
        return sorted(filter(_is_table, folder.iterdir()))


def _options_of(source: Source, given: FileOptions | None) -> FileOptions:
    """A file's own options come first."""
    if not isinstance(source, DataFile):
        return given or FileOptions()
    if given is None:
        return source.options
    return replace(
        source.options,
        timezone=source.timezone or given.timezone,
        date_format=source.date_format or given.date_format,
        skip_bad_rows=source.skip_bad_rows or given.skip_bad_rows,
    )


def _suffix(path: Path) -> str:
    """That of the text inside, for a name such as BTC.json.gz."""
    inner = Path(path.stem).suffix.lower()
    return inner if path.suffix.lower() == ".gz" and inner in _TEXTS else path.suffix.lower()


def _is_table(path: Path) -> bool:
    if path.name[0] in ".~":
        return False
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in _IN_FOLDERS
    # An object is some program's settings or state, and an array is rows.
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(100).lstrip().startswith("[")


def _open_file(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    name, suffix = str(path), _suffix(path)
    if suffix in _PARQUET:
        with path.open("rb") as file:
            labels = pl.read_parquet_metadata(file).items()
        ours = {key.removeprefix(METADATA_PREFIX): text for key, text in labels if key.startswith(METADATA_PREFIX)}
        # A file that a recorder is still adding to may be replaced between our reads of it.
        content = path.read_bytes() if ours.get("growing") == "true" else path.absolute()
        frame = pl.scan_parquet(content, glob=False, hive_partitioning=False, row_index_name=ROW)
        return replace(_table(name, frame, _row), metadata=ours)
    if suffix in _FEATHER:
        return _table(name, pl.read_ipc(path.read_bytes()).lazy(), _row)
    if suffix == ".json":
        return _table(name, read_json_array(path), _row)
    if suffix in _JSON_LINES:
        return _table(name, scan_json_lines(path), lambda row: f"line {line_of(path, row, quotes=False)}")
    return _open_delimited(path, wanted, options)


def _open_delimited(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    header, columns, shapes = read_delimited(path, lambda heading: wanted(column_name(heading or INDEX)))
    # pandas writes its index under an empty heading.
    headings = (header.headings[0] or INDEX, *header.headings[1:])
    names = [column_name(heading) for heading in headings if wanted(column_name(heading or INDEX))]
    frame = pl.DataFrame({ROW: shapes[ROW], **dict(zip(names, columns, strict=True))})
    metadata = {"symbol": header.symbol} if header.symbol else {}
    table = Table(str(path), frame.lazy(), headings, lambda row: f"line {line_of(path, row)}", path, metadata, options)
    table = replace(table, decimal=decimal_mark(columns))
    if not (ragged := shapes["short"] | shapes["long"]).any():
        return table
    rows, at = table.rows_of(frame), ragged.arg_true()[0]
    # A quote that is never closed takes the rest of the file with it, which is more than a bad row.
    if ragged[-1] and leaves_quote_open(path):
        raise InputError(f"{rows.place(len(rows) - 1)}: a quote opens here and is never closed. Close or delete it.")
    if options.skip_bad_rows:
        return replace(table, frame=rows.without(ragged).frame.lazy())
    raise InputError(
        f"{rows.place(at)}: the row has {'fewer' if shapes['short'][at] else 'more'} cells than the table's "
        f"{len(headings)}. Mend it. A value that holds the separator needs quotes around it."
        + (f" {SKIP_ADVICE}" if 2 * ragged.sum() <= len(rows) else "")
    )


def _check_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Check the path, which starts from {Path.cwd()}.")
    if not path.is_file():
        raise InputError(f"{path}: this is {'a folder' if path.is_dir() else 'not a file'}. Name a file.")
    if _suffix(path) in _UNSUPPORTED:
        raise InputError(f"{path}: cannot read {path.suffix} files. Unpack it, or save it as CSV or Parquet.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: at {size / 1e9:,.1f} GB the file is over the limit of {MAX_FILE_BYTES / 1e9:g} GB. "
            "Split it into a folder of smaller files."
        )
    path.open("rb").close()
    if path.suffix.lower() == ".gz":
        check_gzip(path)


def _table(name: str, frame: pl.LazyFrame, place: Callable[[int], str]) -> Table:
    # A scan numbers its own rows, since numbering them afterwards would stop it skipping any.
    numbered = frame if ROW in frame.collect_schema() else frame.with_row_index(ROW)
    headings = [heading for heading in numbered.collect_schema().names() if heading != ROW]
    columns = {column_name(heading): pl.nth(at + 1) for at, heading in enumerate(headings)}
    return Table(name, numbered.select(ROW, **columns), tuple(headings), place)


def _row(row: int) -> str:
    return f"row {row + 1}"
