"""Reports for the terminal. Every string goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterable, Sequence
from typing import assert_never

from rich import table as rich_table
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from edgeproof.reports import blocks as b

_TONES = {"": "", "gain": "green", "loss": "red"}
_NOTES = {"": "", "aside": "dim", "verdict": "bold", "doubt": "bold yellow", "gain": "bold green", "loss": "bold red"}


def terminal(shown: b.Report | b.Block) -> RenderableType:
    if not isinstance(shown, b.Report):
        return _spaced(_rendered([shown]))
    banners = [Text(text, "bold black on yellow") for text in shown.banners]
    return _spaced([*_rendered([shown.heading]), *banners, *_rendered(shown.blocks)])


def _rendered(blocks: b.Blocks) -> list[RenderableType]:
    return [part for part in map(_block, blocks) if part is not None]


def _block(block: b.Block | None) -> RenderableType | None:
    match block:
        case None | b.Drawing():
            return None
        case b.Heading(title, context):
            lines = [*_line(title, "bold"), *_line(" | ".join(context), "dim")]
            return Group(*lines) if lines else None
        case b.Note(text, style):
            return None if style == "hint" else Text(text, _NOTES[style])
        case b.Warnings(texts):
            return _labelled((("Warning:", text) for text in texts), "bold yellow", gap=1)
        case b.Quote(paragraphs):
            return _labelled(((">", text) for text in paragraphs), "dim", gap=1)
        case b.Figures():
            return _figures(block)
        case b.Facts(groups):
            lists = {title: _labelled(facts.items(), "dim", gap=2) for title, facts in groups.items()}
            return Group(*(Group(Text(title), _indented(facts)) for title, facts in lists.items()))
        case b.Bars(title, counts):
            return _block(b.Section(title, [b.Figures([b.Figure(name, f"{count:,}") for name, count in counts])]))
        case b.ReportTable():
            return _table(block)
        case b.Section(title, inner):
            return Group(*_line(title, "bold"), *parts) if (parts := _rendered(inner)) else None
        case b.Part(title, inner):
            return Group(Text(title, "bold"), _indented(_spaced(_rendered(inner))))
        case b.Row(inner):
            return Columns(parts, padding=(1, 6)) if (parts := _rendered(inner)) else None
    assert_never(block)


def _figures(figures: b.Figures) -> RenderableType:
    grid = rich_table.Table.grid(padding=(0, 2))
    # On a narrow screen a figure folds onto the next line. Cut short, it would be another figure.
    grid.add_column(overflow="fold")
    grid.add_column(justify="right", overflow="fold")
    rows = [(item, "bold") for item in figures.headline] + [(item, "") for item in figures.items]
    if any(item.note for item, _ in rows):
        grid.add_column(style="dim", overflow="fold")
    for item, style in rows:
        grid.add_row(Text(item.label, style), Text(item.text, f"{style} {_TONES[item.tone]}"), *_line(item.note))
    return grid


def _table(table: b.ReportTable) -> RenderableType:
    grid = rich_table.Table(box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        grid.add_column(Text(column.label), justify="right" if column.holds == "number" else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(cell.text, _TONES[cell.tone]) for cell in row))
    return Group(*_line(table.title, "bold"), grid, *_line(table.note, "dim"), *_line(table.cut, "dim"))


def _labelled(rows: Iterable[tuple[str, str]], style: str, *, gap: int) -> RenderableType:
    grid = rich_table.Table.grid(padding=(0, gap))
    grid.add_column(style=style, no_wrap=True)
    grid.add_column(overflow="fold")
    for name, text in rows:
        grid.add_row(Text(name), Text(text))
    return grid


def _line(text: str, style: str = "") -> list[Text]:
    return [Text(text, style)] if text else []


def _spaced(parts: Sequence[RenderableType]) -> RenderableType:
    return Group(*parts[:1], *(Group("", part) for part in parts[1:]))


def _indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)
