"""Every renderer shows every block, whichever report it is in."""

from typing import get_args

import pytest

from edgeproof.reports import blocks as b
from edgeproof.reports.charts import HeatMap, Tile, line, time_chart
from edgeproof.reports.render.html import html, html_page
from edgeproof.reports.render.markdown import markdown
from edgeproof.reports.wording import plain
from tests.reports.runs import Page, as_html, as_markdown, as_terminal, series
from tests.reports.test_untrusted_text import TEXTS

FORMATS = {
    "html": lambda report: as_html(report).text,
    "markdown": lambda report: as_markdown(report).text,
    "terminal": lambda report: " ".join(as_terminal(report, width=400).split()),
}
every_format = pytest.mark.parametrize("read", FORMATS.values(), ids=FORMATS)


def one_of_each(text):
    """Blocks, with the number of times that each shows `text`."""
    note = b.Note(text)
    return [
        (b.Heading(text, [text]), 2),
        (note, 1),
        (b.Warnings([text]), 1),
        (b.Quote([text]), 1),
        (b.Figures([b.Figure(text, text, text)], headline=[b.Figure(text, text)]), 5),
        (b.Facts({text: {text: text}}), 3),
        (b.Bars(text, [(text, 1)]), 2),
        (b.table(text, [text], [[text]], text), 4),
        (b.Section(text, [note, None]), 2),
        (b.Part(text, [note]), 2),
        (b.Row([note, None, note]), 2),
    ]


def report_of(*blocks):
    return b.Report(b.Heading("Title"), blocks)


def chart():
    return time_chart("Curve", "usd", [line("Equity", *series("equity", [1, 2]), "accent")])


def test_the_cases_here_cover_every_type_of_block():
    assert {type(block) for block, _ in one_of_each("")} == set(get_args(b.Block)) - {b.Drawing}


@every_format
@pytest.mark.parametrize("text", ["Words", *(plain(text) for text in TEXTS)])
def test_every_block_shows_its_text_as_written(read, text):
    blocks, counts = zip(*one_of_each(text), strict=True)
    assert read(report_of(*blocks)).count(text) == sum(counts)


def test_only_html_shows_drawings_and_hints():
    heat_map = HeatMap("Heat", "fast", "slow", ["1"], [("2", [Tile("0.50", "gain", 20, True)])], "")
    report = report_of(b.Section("Drawn", [chart(), b.Note("Drag", "hint")]), b.Row([heat_map]))
    assert all(word in FORMATS["html"](report) for word in ("Drawn", "Curve", "Drag", "0.50"))
    assert FORMATS["markdown"](report) == FORMATS["terminal"](report) == "Title"


def test_a_page_carries_plotly_only_if_it_has_a_chart():
    assert "Plotly.react" in html_page(report_of(b.Part("Part", [b.Section("", [chart()])])))
    assert "Plotly.react" not in html_page(report_of(b.Note('<div class="plot"')))


def test_blocks_can_be_shown_without_a_page():
    assert Page(html([b.Note("<b>"), None])).tags == ["p"]


@pytest.mark.parametrize(("keep", "row"), [("first", "0"), ("last", "199")])
def test_a_table_that_is_cut_twice_counts_from_the_whole(keep, row):
    frame = series("count", range(200)).select("count").cast(int)
    table = b.frame_table("counts", frame, most_rows=150, keep=keep)
    assert table.shortened(1).rows == [(b.Cell(row),)]
    assert f"These are the {keep} 100 of 200 rows." in markdown(report_of(table))
