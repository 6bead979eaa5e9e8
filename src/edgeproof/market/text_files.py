"""Tables in text files. DuckDB parses CSV into cells of text, and Polars parses JSON Lines."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from edgeproof.errors import InputError

ROW = "#row"

# Left to pick the header, DuckDB may skip good rows as a title when a later one is too long, or skip
# "#N/A" as a comment. Padded, it gives every row. A cell that is absent is null, and an empty one is ''.
_READ = """read_csv($path, header=false, comment='', quote='"', escape='"', all_varchar=true,
    null_padding=true, nullstr=chr(1), hive_partitioning=false, parallel=false)"""
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+$]?[\d.,]*\d(?:[eE][-+]?\d+)?")


def read_delimited(path: Path, wanted: Callable[[str], bool]) -> tuple[list[str], list[pl.Series], pl.Series]:
    """Every heading, the columns whose heading is wanted, and the record that each row came from."""
    import duckdb

    file = {"path": _literal(path)}
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as db:
            db.execute("set enable_progress_bar = false")
            top = db.execute(f"from {_READ} limit {_TITLE_ROWS}", file).fetchall()
            header, headings = _header(path, [[(cell or "").strip() for cell in row] for row in top])
            cells = [f"#{at + 1}" for at in range(len(top[0]))]
            width = len(headings)
            kept = [cell for cell, heading in zip(cells, headings, strict=False) if wanted(heading)]
            query = f"""select {_blank(cells)} as blank, {cells[width - 1]} is null as short,
                not {_blank(cells[width:])} as long, {", ".join(kept)} from {_READ}"""
            frame = pl.DataFrame(db.sql(query, params=file))
    # A fault late in the file surfaces while Polars drains the stream.
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        raise _unreadable(path, str(error)) from None
    frame = frame.with_row_index(ROW).slice(header + 1).filter(~pl.col("blank"))
    for record, short in frame.filter(pl.col("short") | pl.col("long")).select(ROW, "short").head(1).rows():
        raise InputError(
            f"{path}, line {line_of(path, record)}: the row has {'fewer' if short else 'more'} cells "
            f"than the header's {width}. Mend or delete it. A value that holds the separator needs quotes."
        )
    return headings, frame.get_columns()[4:], frame[ROW]


def scan_json_lines(path: Path) -> pl.LazyFrame:
    try:
        # Every line counts towards the schema, since a field may first appear late in a recording.
        schema = pl.scan_ndjson(_literal(path), infer_schema_length=None).collect_schema()
    except pl.exceptions.PolarsError:
        # Polars does not say which line it failed on.
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip() and not _is_object(line):
                    raise InputError(f"{path}, line {number}: this is not a JSON object. Mend or delete it.") from None
        raise
    return pl.scan_ndjson(_literal(path), schema=schema)


def line_of(path: Path, record: int, *, quotes: bool = True) -> int:
    """Where a record starts. Parsers skip empty lines and join quoted ones, so an error counts again."""
    quoted, number = False, 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not quoted and (line != "\n" if quotes else line.strip()):
                if record == 0:
                    return number
                record -= 1
            quoted ^= quotes and line.count('"') % 2 == 1
    return number


def _literal(path: Path) -> str:
    """An absolute path is never taken for an address, and the escape keeps * and [ from matching others."""
    return glob.escape(str(path.absolute()))


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def _blank(cells: Sequence[str]) -> str:
    return "(" + " and ".join(["true", *(f"coalesce(trim({cell}), '') = ''" for cell in cells)]) + ")"


def _header(path: Path, rows: Sequence[list[str]]) -> tuple[int, list[str]]:
    """The fullest row without a number, so long as nothing above it looks like data."""
    filled = [sum(map(bool, row)) for row in rows]
    numbers = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{path}: the file is empty. Save or download it again.")
    at = max(range(len(rows)), key=lambda at: 0 if numbers[at] else filled[at])
    if numbers[at] or 2 * filled[at] <= sorted(filled)[len(rows) // 2] or 2 * max(numbers[: at + 1]) >= filled[at]:
        raise InputError(f"{path}: there is no header above the data. Add a first line that names the columns.")
    width = max(column for column, heading in enumerate(rows[at], 1) if heading)
    return at, rows[at][:width]


def _unreadable(path: Path, message: str) -> InputError:
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"{path}, line {line[1]}" if line else path
    if "Expected Number of Columns" in message:
        return InputError(f"{place}: the row has more cells than the header. Mend or delete it.")
    if "Invalid unicode" in message:
        return InputError(f"{place}: the text is not UTF-8. Save the file as 'CSV UTF-8'.")
    return InputError(
        f"{place}: cannot read this as CSV. Save it as 'CSV UTF-8', with one separator, "
        "one kind of line ending, and every quote closed."
    )
