"""Reports as Markdown. Every text goes through `_escaped`."""

import re
from collections.abc import Iterable, Sequence
from typing import assert_never
from urllib.parse import quote

from edgeproof.reports import blocks as b
from edgeproof.reports.charts import HeatMap

_MOST_ROWS = 100
# Only what Markdown would act on, so that the file also reads well as it is.
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~&\#@]
    | (?<![^\W_])_ | _(?![^\W_])    # emphasis, which cannot start inside a word
    | \$(?!\d)                      # mathematics
    | :(?=//) | (?<=www)\.          # bare links
    | ^[-+](?![\d$])                # a list or a rule
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def markdown(report: b.Report) -> str:
    banners = [b.Note(text, "verdict") for text in report.banners]
    return _blocks([report.heading, *banners, *report.blocks]) + "\n"


def _blocks(blocks: b.Blocks) -> str:
    return _spaced(*map(_block, blocks))


def _block(block: b.Block | None) -> str:
    match block:
        case HeatMap(is_calendar=True):
            rows = [[name, *(tile.text for tile in tiles)] for name, tiles in block.rows]
            return _block(b.table(block.title, ["", *block.columns], rows, block.note, numbers=len(block.columns)))
        case None | b.Drawing() | b.Note(style="hint"):
            return ""
        case b.Heading(title, context):
            return _spaced(_title(title, "#"), " · ".join(map(_escaped, context)))
        case b.Note(text, style):
            return _escaped(text) if style in ("", "aside") else f"> **{_escaped(text)}**"
        case b.Warnings(texts):
            return _spaced(_title("Before you trust these figures"), "\n".join(f"- {_escaped(t)}" for t in texts))
        case b.Quote(paragraphs):
            return "\n>\n".join(f"> {_escaped(text)}" for text in paragraphs)
        case b.Figures(items, headline):
            headings = ["Figure", "Value", "Note"] if any(f.note for f in (*headline, *items)) else ["Figure", "Value"]
            return _values(headings, ((f.label, f.text, f.note)[: len(headings)] for f in (*headline, *items)))
        case b.Facts(groups):
            return _spaced(*(_values([title, "Value"], facts.items()) for title, facts in groups.items()))
        case b.Bars(title, counts):
            return _spaced(_title(title), _values(["Stage", "Count"], ((name, f"{n:,}") for name, n in counts)))
        case b.ReportTable():
            table = block.shortened(_MOST_ROWS)
            return _spaced(_title(table.title), _escaped(table.note), _table(table), _escaped(table.cut))
        case b.Section(title, inner) | b.Part(title, inner):
            return _spaced(_title(title), body) if (body := _blocks(inner)) else ""
        case b.Row(inner):
            return _blocks(inner)
    assert_never(block)


def _values(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    columns = [b.Column(text, "number" if at == 1 else "text") for at, text in enumerate(headings)]
    return _table(b.ReportTable("", columns, [[b.Cell(text) for text in row] for row in rows]))


def _table(table: b.ReportTable) -> str:
    if not table.rows:
        return "None in this run."
    columns = {at: column for at, column in enumerate(table.columns) if not column.detail}
    heading = " | ".join(_escaped(column.label) for column in columns.values())
    rule = "|".join("--:" if column.holds == "number" else "---" for column in columns.values())
    rows = (" | ".join(_cell(row[at].text, column) for at, column in columns.items()) for row in table.rows)
    return "\n".join([f"| {heading} |", f"|{rule}|", *(f"| {row} |" for row in rows)])


def _cell(text: str, column: b.Column) -> str:
    return f"[read](./{quote(text)})" if text and column.holds == "file" else _escaped(text)


def _title(text: str, marks: str = "##") -> str:
    return f"{marks} {_escaped(text)}" if text else ""


def _spaced(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))
