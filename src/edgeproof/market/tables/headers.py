"""What the first lines of a text table are: titles, headings or data."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

# Commas come last, since they may be decimal marks.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+$€£¥ ]*[\d.,' \xa0]*\d(?:[eE][-+]?\d+|[KMB%])?\s*[$€£¥]?")


@dataclass(frozen=True)
class Header:
    """`first` is the row at which the data starts. `symbol` is one that the header names."""

    first: int
    headings: tuple[str, ...]
    symbol: str | None = None


def positions(width: int) -> tuple[str, ...]:
    """The headings of a table that has none."""
    return tuple(f"column_{at + 1}" for at in range(width))


def separator_of(lines: Sequence[str]) -> tuple[str, int]:
    """The one that splits the most lines alike, and the most cells that it gives.

    DuckDB's own guess splits `2025-06-01;1,5;2,5` at the commas.
    """
    widths = {mark: Counter(map(len, csv.reader(lines, delimiter=mark))) for mark in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda mark: max((n for width, n in widths[mark].items() if width > 1), default=0))
    return best, max(widths[best], default=0)


def header_of(rows: Sequence[list[str]]) -> Header:
    """The fullest row without a number, so long as nothing above it looks like data."""
    filled = [sum(map(bool, row)) for row in rows]
    numbers = [sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    at = max(range(len(rows)), key=lambda at: 0 if numbers[at] else filled[at])
    # pandas writes no heading over its index, which leaves a Series with only one.
    headed = filled[at] + (rows[at][0] == "" and _width(rows[at]) == 2)
    if numbers[at] or 2 * headed <= sorted(filled)[len(rows) // 2] or 2 * max(numbers[: at + 1]) >= filled[at]:
        return _headerless(rows, numbers)
    headings = rows[at][: _width(rows[at])]
    below = [(row, rows[row][: len(headings)]) for row in range(at + 1, len(rows)) if filled[row]]
    return _yfinance(headings, below) or Header(at + 1, tuple(headings))


def _width(row: list[str]) -> int:
    return max((column for column, cell in enumerate(row, 1) if cell), default=0)


def _headerless(rows: Sequence[list[str]], numbers: Sequence[int]) -> Header:
    # A first row that was cut short still starts with a digit, and must not pass for a title.
    first = next((at for at, row in enumerate(rows) if row[0][:1].isdigit() or 2 * numbers[at] > max(numbers)), 0)
    [(width, _)] = Counter(filter(None, map(_width, rows[first:]))).most_common(1)
    return Header(first, positions(width))


def _yfinance(headings: list[str], below: Sequence[tuple[int, list[str]]]) -> Header | None:
    """Three rows, of which one column names the kind: Price for the fields, Ticker, and Date or Datetime."""
    if len(below) < 2:
        return None
    (_, second), (last, third) = below[:2]
    for at, kinds in enumerate(zip(map(str.lower, headings), map(str.lower, second), strict=True)):
        if set(kinds) == {"price", "ticker"} and third[at] and 2 * sum(map(bool, third)) <= len(third):
            fields, tickers = (headings, second) if kinds[0] == "price" else (second, headings)
            symbols = {ticker for field, ticker in zip(fields, tickers, strict=True) if field.lower() == "close"}
            named = (*fields[:at], third[at], *fields[at + 1 :])
            return Header(last + 1, named, symbols.pop() if len(symbols) == 1 else None)
    return None
