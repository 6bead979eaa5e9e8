"""Opens a result file by what it holds, whatever its name: tables, a JSON document, a zip or a database."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.headers import header_of
from edgeproof.market.tables.opening import DataFile, open_table
from edgeproof.market.tables.pandas_frames import as_frame
from edgeproof.market.tables.table import Table, column_name, reading_errors
from edgeproof.market.tables.text_files import ROW

MOST_BYTES = 500 * 10**6  # of a file that is read whole, and of all that a zip or a workbook unpacks to
MOST_CELLS = 50 * 10**6

_HTML = re.compile(r"<(!doctype|html|head|body|table)\b", re.IGNORECASE)
_TOP_ROWS = 50


@dataclass(frozen=True, eq=False)
class ResultFile:
    """A file's contents, with what the user has said about it."""

    name: str
    options: FileOptions
    prices: GivenCandles
    strategy: str | None = None
    tables: Sequence[Table] = ()
    sheets: Sequence[pl.DataFrame] = ()  # the cells of a workbook or a page, as text
    document: Any = None
    members: Mapping[str, bytes] = field(default_factory=dict)  # a zip's JSON and Feather files
    database: Path | None = None

    @property
    def file_names(self) -> list[str]:
        """Its own name, and those of the files in it if it is a zip."""
        if not zipfile.is_zipfile(self.name):
            return [Path(self.name).name]
        with zipfile.ZipFile(self.name) as archive:
            return [Path(self.name).name, *archive.namelist()]

    def table_of(self, rows: pl.DataFrame, headings: Sequence[str], unit: str = "row") -> Table:
        """`rows` has `ROW`, then a column for each heading. Of two alike, the first is kept."""
        first = {column_name(heading): at for at, heading in reversed(list(enumerate(headings))) if heading}
        kept = sorted(first.values())
        frame = rows.select(ROW, **{column_name(headings[at]): pl.nth(at + 1) for at in kept})
        names = tuple(headings[at] for at in kept)
        return Table(self.name, frame.lazy(), names, lambda row: f"{unit} {row + 1}", options=self.options)


def open_result(source: Any, role: str, options: FileOptions, prices: GivenCandles, strategy: str | None) -> ResultFile:
    if not isinstance(source, str | os.PathLike):
        file = ResultFile(role, options, prices, strategy)
        if isinstance(source, list):
            return _with_document(file, source)
        table = open_table(as_frame(source, "equity"), options=options)
        return replace(file, tables=[replace(table, name=role)])

    path = Path(source).expanduser()
    file = ResultFile(str(path), source.options if isinstance(source, DataFile) else options, prices, strategy)
    with reading_errors(file.name):
        special = _open_special(file, path) if path.is_file() else None
    return special or replace(file, tables=[open_table(source, options=file.options)])


def _open_special(file: ResultFile, path: Path) -> ResultFile | None:
    """None for what every command reads as a table."""
    with path.open("rb") as stream:
        head = stream.read(1024)
    if head.startswith(b"SQLite format 3"):
        return replace(file, database=path)
    if head.startswith(b"PK\x03\x04"):
        return _open_zip(file, path)
    encoding = json.detect_encoding(head)
    text = head.decode(encoding, "ignore").lstrip()
    is_json = re.match(r'\{\s*["}]|\[\s*[{\[\]]', text) and path.suffix.lower() not in (".jsonl", ".ndjson")
    if not (is_json or _HTML.search(text)):
        return None
    _check_size(file.name, path.stat().st_size)
    if is_json:
        return _with_document(file, parsed(file.name, path.read_bytes()))
    return replace(file, sheets=[_page_cells(file.name, path.read_text(encoding, "replace"))])


def parsed(name: str, content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: this is not JSON ({error}). Export it again.") from None


def _with_document(file: ResultFile, document: Any) -> ResultFile:
    """A list of objects is also a table, whose cells are text, since exchanges quote some numbers and not others."""
    rows = document
    for envelope in ("result", "list"):
        rows = rows.get(envelope, rows) if isinstance(rows, dict) else rows
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        return replace(file, document=document)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    _check_cells(file.name, len(keys) * len(rows))
    columns = [
        pl.Series(str(at), [None if (cell := row.get(key)) is None else str(cell) for row in rows], pl.String)
        for at, key in enumerate(keys)
    ]
    return replace(file, tables=[file.table_of(pl.DataFrame(columns).with_row_index(ROW), list(map(str, keys)))])


def _open_zip(file: ResultFile, path: Path) -> ResultFile | None:
    with _unzipping(file.name), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        is_workbook = "xl/workbook.xml" in names
        if not is_workbook and not any(name.endswith(".json") for name in names):
            return None
        # `zipfile` gives no more than the size that a member states.
        _check_size(file.name, sum(member.file_size for member in archive.infolist()))
        if not is_workbook:
            return replace(file, members={n: archive.read(n) for n in names if n.endswith((".json", ".feather"))})
        workbook = _in_utf8(file.name, archive)
    sheets = _workbook_cells(file.name, workbook)
    return replace(file, sheets=sheets, tables=[_sheet_table(file, sheet) for sheet in sheets])


@contextmanager
def _unzipping(name: str) -> Iterator[None]:
    try:
        yield
    # A password and an unknown method of compression both raise RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name}: cannot unzip it ({error!s:.200}). Export it again.") from None


def _in_utf8(name: str, archive: zipfile.ZipFile) -> bytes:
    """MetaTrader writes the parts of a workbook in UTF-16, which the reader cannot take."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as workbook:
        for part in {each for each in archive.namelist() if each.endswith((".xml", ".rels"))}:
            content = archive.read(part)
            text = re.sub(r"^<\?xml[^>]*>", "", content.decode(json.detect_encoding(content), "replace")).encode()
            _check_cells(name, _extent(text))
            workbook.writestr(part, text)
    return packed.getvalue()


def _extent(sheet: bytes) -> int:
    """The cells up to the furthest one, since the reader sets aside memory for all of them."""
    letters = max(set(re.findall(rb' r="([A-Z]+)\d', sheet)), key=lambda each: (len(each), each), default=b"")
    width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters[:4])))
    return int(width * max(map(int, re.findall(rb' r="(\d{1,9})"', sheet)), default=0))


def _workbook_cells(name: str, workbook: bytes) -> list[pl.DataFrame]:
    import fastexcel

    try:
        book = fastexcel.read_excel(workbook)
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        filled = [sheet for each in book.sheet_names if (sheet := load(each, dtypes="string")).height and sheet.width]
        return [_exact(sheet.to_polars(), load(sheet.name, dtypes="float").to_polars()) for sheet in filled]
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: cannot read the workbook ({cause:.200}). Export it again.") from None


def _exact(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """As text a number keeps only nine decimals, which is too few for the price of a meme coin."""
    return texts.select(
        pl.when((number.abs() < 1) & (text.cast(pl.Float64, strict=False) != number))
        .then(number.cast(pl.String))
        .otherwise(text.str.strip_chars().fill_null(""))
        .alias(text.name)
        for text, number in zip(texts, numbers, strict=True)
    )


def _sheet_table(file: ResultFile, sheet: pl.DataFrame) -> Table:
    filled = sheet.with_row_index(ROW).filter(pl.any_horizontal(pl.exclude(ROW) != ""))
    if filled.is_empty():
        return file.table_of(filled, ())
    header = header_of([list(row[1:]) for row in filled.head(_TOP_ROWS).rows()])
    return file.table_of(filled.slice(header.first), header.headings)


def _page_cells(name: str, page: str) -> pl.DataFrame:
    from lxml import etree

    root = etree.fromstring(page.encode(), etree.HTMLParser(encoding="utf-8"))
    rows = [
        [(cell.text or "" if not len(cell) else "".join(map(str, cell.itertext()))).strip() for cell in cells]
        for row in (() if root is None else root.iter("tr"))
        if (cells := [cell for cell in row if cell.tag in ("td", "th") and cell.get("class") != "hidden"])
    ]
    width = max(map(len, rows), default=1)
    _check_cells(name, width * len(rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    return pl.DataFrame(padded, dict.fromkeys(map(str, range(width)), pl.String), orient="row")


def _check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name}: it holds {size / 1e6:,.0f} MB, which is over the limit of {MOST_BYTES / 1e6:,.0f} MB "
            "for a result. Export a shorter period."
        )


def _check_cells(name: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{name}: it spans {cells:,} cells, which is over the limit of {MOST_CELLS:,}. Export less.")
