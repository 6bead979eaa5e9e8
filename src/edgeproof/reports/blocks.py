"""A report is a list of blocks. Their text is final: a renderer only lays it out and escapes it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import polars as pl

from edgeproof.reports.wording import is_signed, label, plain, shown

Tone = Literal["", "gain", "loss"]
# A doubt is a verdict that the evidence does not settle. A hint is about using a page, so only HTML shows it.
NoteStyle = Literal["", "aside", "hint", "verdict", "doubt", "gain", "loss"]

MOST_ROWS = 1000
_LONGEST_CELL = 240


class Figure(NamedTuple):
    label: str
    text: str
    note: str = ""
    tone: Tone = ""


class Column(NamedTuple):
    label: str
    holds: Literal["number", "time", "text", "file"]
    detail: bool = False  # left out where room is short


class Cell(NamedTuple):
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Heading:
    title: str
    context: Sequence[str] = ()


@dataclass(frozen=True)
class Note:
    text: str
    style: NoteStyle = ""


@dataclass(frozen=True)
class Warnings:
    texts: Sequence[str]


@dataclass(frozen=True)
class Quote:
    """Set apart, so that a model's words cannot pass for edgeproof's own."""

    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Figures:
    items: Sequence[Figure] = ()
    headline: Sequence[Figure] = ()  # shown first, and larger
    compact: bool = False


@dataclass(frozen=True)
class Facts:
    """Named texts, in groups by title."""

    groups: Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Bars:
    title: str
    counts: Sequence[tuple[str, int]]


@dataclass(frozen=True)
class ReportTable:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    page_rows: int = 15
    wordy: bool = False  # its long texts get a wide column
    anchor: str = ""
    keep: Literal["first", "last"] = "first"
    omitted: int = 0
    links: Sequence[int | None] = ()  # for each row, the trade that a click on it shows on the price chart
    cut_note: str = "These are the {keep} {kept:,} of {total:,} rows."

    def shortened(self, most_rows: int) -> Self:
        rows = self.rows[:most_rows] if self.keep == "first" else self.rows[-most_rows:]
        return replace(self, rows=rows, omitted=self.omitted + len(self.rows) - len(rows))

    @property
    def cut(self) -> str:
        """Which rows are missing, and where they are."""
        kept = len(self.rows)
        return self.cut_note.format(keep=self.keep, kept=kept, total=kept + self.omitted) if self.omitted else ""


class Drawing:
    """A block that only HTML can show, such as a chart. The other renderers pass over it."""


@dataclass(frozen=True)
class Section:
    """Blocks that belong together, on one card. With an `anchor`, the page's menu links to it."""

    title: str
    blocks: "Blocks"
    anchor: str = ""


@dataclass(frozen=True)
class Part:
    """Sections and tables under one title."""

    title: str
    blocks: "Blocks"


@dataclass(frozen=True)
class Row:
    """Side by side, where there is room."""

    blocks: "Blocks"


Block = Heading | Note | Warnings | Quote | Figures | Facts | Bars | ReportTable | Drawing | Section | Part | Row
Blocks = Sequence[Block | None]  # None shows nothing, so a view can write `block if condition else None`


@dataclass(frozen=True)
class Report:
    heading: Heading
    blocks: "Blocks"
    banners: Sequence[str] = ()
    footer: str = ""


def warnings(texts: Collection[str]) -> Warnings | None:
    return Warnings([plain(text) for text in texts]) if texts else None


def verdict(text: object, *, convincing: bool = True) -> Note | None:
    return Note(plain(str(text)), "verdict" if convincing else "doubt") if text else None


def figure(key: str, value: object, note: str = "", *, name: str = "", currency: str | None = "USD") -> Figure:
    """`key` gives the unit, and also the label unless there is a `name`."""
    return Figure(name or label(key), shown(key, value, currency), note, _tone(key, value))


def figures_of(values: Mapping[str, object], currency: str | None = "USD") -> list[Figure]:
    return [figure(key, value, currency=currency) for key, value in values.items() if key != "verdict"]


def section(title: str, values: Mapping[str, object]) -> Section:
    """Figures by key, under the sentence that `verdict` holds."""
    return Section(title, [verdict(values.get("verdict")), Figures(figures_of(values))])


def cell(key: str, value: object, currency: str | None = "USD") -> Cell:
    return Cell(shown(key, value, currency), _tone(key, value))


def table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str | Cell]], note: str = "", *, numbers: int = 0
) -> ReportTable:
    """A table of text, whose last `numbers` columns are figures."""
    columns = [Column(text, "text" if at < len(headings) - numbers else "number") for at, text in enumerate(headings)]
    cells = [[each if isinstance(each, Cell) else Cell(plain(each)) for each in row] for row in rows]
    return ReportTable(title, columns, cells, note)


def frame_table(
    key: str,
    frame: pl.DataFrame,
    note: str = "",
    *,
    most_rows: int = MOST_ROWS,
    rest_in: str = "run.json",
    keep: Literal["first", "last"] = "first",
    details: Collection[str] = (),
    currency: str | None = "USD",
) -> ReportTable:
    """A frame as a table, without its empty columns."""
    kept = frame.head(most_rows) if keep == "first" else frame.tail(most_rows)
    columns = [column for column in kept if any(value not in (None, "") for value in column.to_list())]
    return ReportTable(
        title=label(key),
        columns=[_column(column, column.name in details) for column in columns],
        rows=list(zip(*(_cells(column, currency) for column in columns), strict=True)),
        note=plain(note),
        keep=keep,
        omitted=len(frame) - len(kept),
        cut_note=f"{ReportTable.cut_note} All of them are in {rest_in}.",
    )


def _tone(key: str, value: object) -> Tone:
    if isinstance(value, int | float) and is_signed(key):
        return "gain" if value > 0 else "loss" if value < 0 else ""
    return ""


def _column(column: pl.Series, detail: bool) -> Column:
    if column.name.endswith("_file"):
        return Column(label(column.name.removesuffix("_file")), "file", detail)
    if column.dtype.is_numeric():
        return Column(label(column.name), "number", detail)
    return Column(label(column.name), "time" if column.dtype.is_temporal() else "text", detail)


def _cells(column: pl.Series, currency: str | None) -> list[Cell]:
    key = column.name
    cells = (Cell("") if value is None else cell(key, value, currency) for value in column.to_list())
    return [Cell(f"{each.text[:_LONGEST_CELL]}...") if len(each.text) > _LONGEST_CELL else each for each in cells]
