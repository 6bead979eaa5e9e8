"""Tables in text files. DuckDB parses CSV, zipped or not, into cells of text."""

import csv
import glob
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TextIO

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.tables.headers import Header, header_of, positions, separator_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ROW = "#row"
MAX_UNZIPPED_BYTES = 2 * 10**9

# Left to pick the header, DuckDB may skip good rows as a title when a later one is too long, or skip
# "#N/A" as a comment. Padded, it gives every row. A cell that is absent is null, and an empty one is ''.
_READ = """read_csv($path, delim=$separator, columns=$columns, auto_detect=false, header=false, comment='',
    quote='"', escape='"', null_padding=true, nullstr=chr(1), hive_partitioning=false, parallel=false,
    buffer_size=4194304)"""
_TOP_ROWS = 50
_SPARE_CELLS = 4
_CHUNK = 2**18


def read_delimited(path: Path, wanted: Callable[[str], bool]) -> tuple[Header, list[pl.Series], pl.DataFrame]:
    """The header, the columns whose heading is wanted, and for each row its `ROW` and if it is `short` or `long`."""
    import duckdb

    try:
        with _plain_copy(path) as copy, _database(os.getpid()).cursor() as db:
            db.execute("set enable_progress_bar = false")
            with copy.open(encoding="utf-8") as lines:
                separator, widest = separator_of(list(islice(filter(str.strip, lines), _TOP_ROWS)))
            cells = positions(widest + _SPARE_CELLS)
            file = {"path": _literal(copy), "separator": separator, "columns": dict.fromkeys(cells, "varchar")}
            top = db.execute(f"from {_READ} limit {_TOP_ROWS}", file).fetchall()
            rows = [[(cell or "").strip() for cell in row] for row in top]
            if not any(map(any, rows)):
                raise InputError(f"{path}: the file is empty. Save or download it again.")
            header = header_of(rows)
            width = len(header.headings)
            kept = [cell for cell, heading in zip(cells, header.headings, strict=False) if wanted(heading)]
            query = f"""select {_blank(cells)} as blank, {cells[width - 1]} is null as short,
                not {_blank(cells[width:])} as long, {", ".join(kept)} from {_READ}"""
            frame = pl.DataFrame(db.sql(query, params=file))
    # A fault late in the file surfaces while Polars drains the stream.
    except (duckdb.Error, pl.exceptions.PolarsError, csv.Error) as error:
        raise _unreadable(path, str(error)) from None
    frame = frame.with_row_index(ROW).slice(header.first)
    if frame["blank"].any():
        frame = frame.filter(~pl.col("blank"))
    return header, frame.get_columns()[4:], frame.select(ROW, "short", "long")


@cache
def _database(process_id: int) -> "DuckDBPyConnection":
    """One for each process, since starting it takes longer than reading a small file. It holds no tables."""
    import duckdb

    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})


def scan_json_lines(path: Path) -> pl.LazyFrame:
    try:
        # Every line counts towards the schema, since a field may first appear late in a recording.
        schema = pl.scan_ndjson(_literal(path), infer_schema_length=None).collect_schema()
    except pl.exceptions.PolarsError:
        # Polars does not say which line it failed on.
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip() and not _is_object(line):
                    raise InputError(f"{path}, line {number}: this is not a JSON object. Mend or delete it.") from None
        raise
    return pl.scan_ndjson(_literal(path), schema=schema)


def read_json_array(path: Path) -> pl.LazyFrame:
    """An array of arrays or of objects, as cells of text, since exchanges quote some numbers and not others."""
    try:
        content = gzip.decompress(path.read_bytes()) if _is_gzip(path) else path.read_bytes()
        rows = json.loads(content, parse_float=str, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not JSON ({error}). Mend it, or name it .jsonl if it is lines.") from None
    if not (rows and isinstance(rows, list) and isinstance(rows[0], list | dict) and rows[0]):
        raise InputError(f"{path}: this is not a JSON array of rows. Save it as one, or as CSV.")
    for number, row in enumerate(rows, 1):
        if type(row) is not type(rows[0]) or (isinstance(row, list) and len(row) != len(rows[0])):
            raise InputError(f"{path}, row {number}: its shape is not that of the first row. Mend or delete it.")
    if isinstance(rows[0], list):
        columns = dict(zip(positions(len(rows[0])), zip(*rows, strict=True), strict=True))
    else:
        keys = dict.fromkeys(key for row in rows for key in row)
        columns = {key: tuple(row.get(key) for row in rows) for key in keys}
    texts = {key: [None if cell is None else str(cell) for cell in cells] for key, cells in columns.items()}
    return pl.LazyFrame(texts, dict.fromkeys(texts, pl.String))


def check_gzip(path: Path) -> None:
    """A gzip file does not state its size, so it is unpacked once to find it."""
    try:
        with gzip.open(path) as packed:
            packed.seek(MAX_UNZIPPED_BYTES)
            if packed.read(1):
                raise InputError(
                    f"{path}: unpacked it is over the limit of {MAX_UNZIPPED_BYTES / 1e9:g} GB for a packed file. "
                    "Unpack it, and name the file inside."
                )
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: cannot unpack it ({error!s:.200}). Download it again.") from None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def line_of(path: Path, record: int, *, quotes: bool = True) -> int:
    """Where a record starts. Parsers skip empty lines and join quoted ones, so an error counts again."""
    quoted, number = False, 0
    with _opened(path, errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not quoted and (line != "\n" if quotes else line.strip()):
                if record == 0:
                    return number
                record -= 1
            quoted ^= quotes and line.count('"') % 2 == 1
    return number


def leaves_quote_open(path: Path) -> bool:
    with _opened(path) as lines:
        return sum(line.count('"') for line in lines) % 2 == 1


@contextmanager
def _plain_copy(path: Path) -> Iterator[Path]:
    """Unzipped, with one kind of line end. DuckDB takes a mix only in a mode that loses rows after a stray quote."""
    with tempfile.TemporaryDirectory(prefix="edgeproof-") as folder:
        copy = Path(folder, "table.csv")
        with _opened(path) as text:
            try:
                with copy.open("w", encoding="utf-8", newline="") as target:
                    shutil.copyfileobj(text, target, _CHUNK)
            except UnicodeDecodeError:
                raise InputError(f"{path}: the text is not UTF-8. Save the file as 'CSV UTF-8'.") from None
            except OSError as error:
                raise InputError(
                    f"{path}: cannot make a working copy in {copy.parents[1]} ({error.strerror or error}). "
                    "Free some space there, or set TMPDIR to another folder."
                ) from None
        yield copy


@contextmanager
def _opened(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    if path.suffix.lower() != ".zip":
        with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8-sig", errors=errors) as text:
            yield text
        return
    try:
        with (
            zipfile.ZipFile(path) as archive,
            io.TextIOWrapper(archive.open(_only_table(path, archive)), "utf-8-sig", errors) as text,
        ):
            yield text
    # A password and an unknown method of compression both raise RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: cannot unzip it ({error!s:.200}). Download it again, or unpack it.") from None


def _only_table(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if re.fullmatch(r"[^.].*\.(csv|tsv)", PurePosixPath(member.filename).name, re.IGNORECASE)
    ]
    if len(members) != 1:
        raise InputError(f"{path}: it holds {len(members)} CSV files, not one. Unpack it, and name a file or folder.")
    # `zipfile` gives no more than the size that a member states.
    if (size := members[0].file_size) > MAX_UNZIPPED_BYTES:
        raise InputError(
            f"{path}: at {size / 1e9:,.1f} GB unzipped it is over the limit of {MAX_UNZIPPED_BYTES / 1e9:g} GB "
            "for a zip. Unpack it, and name the file inside."
        )
    return members[0]


def _literal(path: Path) -> str:
    """An absolute path is never taken for an address, and the escape keeps * and [ from matching others."""
    return glob.escape(str(path.absolute()))


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def _blank(cells: Sequence[str]) -> str:
    # `case` stops at the first cell that is filled, where `and` would trim them all.
    tests = " ".join(f"when {cell} is not null and trim({cell}) <> '' then false" for cell in cells)
    return f"(case {tests} else true end)"


def _unreadable(path: Path, message: str) -> InputError:
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"{path}, line {line[1]}" if line else path
    if "Expected Number of Columns" in message:
        return InputError(f"{place}: the row has more cells than the others. Mend or delete it.")
    return InputError(f"{place}: cannot read this as CSV. Save it with one separator, and every quote closed.")
