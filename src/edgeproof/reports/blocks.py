"""The parts that reports are made of. Their text is final: a view only lays it out and escapes it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from edgeproof.reports.wording import is_signed, label, plain, shown

Tone = Literal["", "gain", "loss"]

_LONGEST_CELL = 240


@dataclass(frozen=True)
class Figure:
    label: str
    text: str
    note: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Section:
    """A few figures that belong together. `verdict` says in a sentence what they mean."""

    title: str
    figures: tuple[Figure, ...]
    verdict: str = ""


class Bar(NamedTuple):
    label: str
    text: str
    width_pct: float


class Column(NamedTuple):
    label: str
    holds: Literal["number", "time", "text", "file"]
    detail: bool  # left out where room is short


class Cell(NamedTuple):
    text: str
    tone: Tone


@dataclass(frozen=True)
class Grid:
    title: str
    note: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    cut: str  # says which rows are missing and where they are


def figure(key: str, value: object, note: str = "") -> Figure:
    return Figure(label(key), shown(key, value), note, _tone(key, value))


def section(key: str, values: Mapping[str, object]) -> Section:
    figures = tuple(figure(name, value) for name, value in values.items() if name != "verdict")
    return Section(label(key), figures, plain(str(values.get("verdict") or "")))


def bars(counts: Mapping[str, int]) -> tuple[Bar, ...]:
    most = max([1, *counts.values()])
    return tuple(Bar(label(key), f"{count:,}", 100 * count / most) for key, count in counts.items())


def grid(
    key: str,
    frame: pl.DataFrame,
    note: str = "",
    *,
    most_rows: int,
    rest_in: str = "run.json",
    keep: Literal["first", "last"] = "first",
    details: Collection[str] = (),
) -> Grid:
    """A frame as a table, without its empty columns."""
    kept = frame.head(most_rows) if keep == "first" else frame.tail(most_rows)
    columns = [column for column in kept if not _is_empty(column)]
    cut = f"These are the {keep} {len(kept):,} of {len(frame):,} rows. All of them are in {rest_in}."
    return Grid(
        title=label(key),
        note=plain(note),
        columns=tuple(_heading(column, column.name in details) for column in columns),
        rows=tuple(zip(*map(_cells, columns), strict=True)),
        cut=cut if len(kept) < len(frame) else "",
    )


def _tone(key: str, value: object) -> Tone:
    if isinstance(value, int | float) and is_signed(key):
        return "gain" if value > 0 else "loss" if value < 0 else ""
    return ""


def _is_empty(column: pl.Series) -> bool:
    return all(value is None or value == "" for value in column.to_list())


def _heading(column: pl.Series, detail: bool) -> Column:
    if column.name.endswith("_file"):
        return Column(label(column.name.removesuffix("_file")), "file", detail)
    if column.dtype.is_numeric():
        return Column(label(column.name), "number", detail)
    return Column(label(column.name), "time" if column.dtype.is_temporal() else "text", detail)


def _cells(column: pl.Series) -> list[Cell]:
    def cell(value: object) -> Cell:
        text = "" if value is None else shown(key, value)
        if len(text) > _LONGEST_CELL:
            text = f"{text[:_LONGEST_CELL]}..."
        return Cell(text, _tone(key, value))

    key = column.name
    return [cell(value) for value in column.to_list()]
