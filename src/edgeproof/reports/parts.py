"""Blocks from the values of a JSON document, for the views of gates, proposals and agents."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from edgeproof.reports.blocks import Cell, Column, Grid, figure
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.wording import plain, shown


def table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[str | Cell]], note: str = "", *, numbers: int = 0
) -> Grid:
    """A grid of text, whose last `numbers` columns are figures."""
    columns = tuple(
        Column(text, "text" if at < len(headings) - numbers else "number", False) for at, text in enumerate(headings)
    )
    cells = tuple(tuple(each if isinstance(each, Cell) else Cell(plain(each), "") for each in row) for row in rows)
    return Grid(title, note, columns, cells, "")


def cell(key: str, value: object) -> Cell:
    item = figure(key, value)
    return Cell(item.text, item.tone)


def when(time: str) -> str:
    return shown("time", datetime.fromisoformat(time).replace(second=0))


def value_text(value: object) -> str:
    """A rule's value in full, as a rules file would have it."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "not set" if value is None else plain(json.dumps(value, ensure_ascii=False))


def changes_grid(changes: Document) -> Grid:
    rows = [(name, value_text(change["from"]), value_text(change["to"])) for name, change in changes.items()]
    return table("The change", ("Field", "From", "To"), rows)


def changes_text(changes: Document) -> str:
    described = (f"{name}: {value_text(each['from'])} -> {value_text(each['to'])}" for name, each in changes.items())
    return plain("; ".join(described))


def audit_grid(events: Sequence[Document]) -> Grid:
    rows = [(when(event["time"]), event["actor"], event["action"], event["detail"]) for event in events]
    return table("Audit trail", ("Time (UTC)", "By", "Action", "Detail"), rows)


def paragraphs(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(plain, text.splitlines())))
