"""Names, notes and reasons are written by users and strangers. In every view they stay text."""

import html
import json
import unicodedata
from functools import cache

import polars as pl
import pytest

from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.render.markdown import markdown
from edgeproof.reports.views.run import run_report
from edgeproof.reports.views.run_prices import price_charts
from edgeproof.reports.wording import plain
from edgeproof.results.run import Benchmark, Recipe, RunTable
from tests.reports.runs import candles, html_page, make_run, markdown_page, series, terminal_output, trades

TEXTS = [
    "</script><script>alert(1)</script><!--",
    '"><img src=x onerror=alert(1)>',
    "<a href='x'>link</a> &amp; <b>bold</b>",
    "{{ 7 * 7 }} {% raw %} %{y} <extra>",
    "a | b \\| c\n\n# heading\n- item",
    "[link](x) ![image](x) `code` *a* ~~c~~",
    "1. first",
    "---",
    "[bold red]x[/] [/nothing] :rocket:",
    "\x1b[2J\x1b]0;title\x07\x9b31m\x7f",
    "\u202eevil\u2066\u200b\u2028",
]
each_text = pytest.mark.parametrize("text", TEXTS)


def run_with(text, same_tag=False):
    return make_run(
        strategy=text,
        warnings=(text,),
        trades=trades([5, -5], symbol=text).with_columns(
            reason=pl.lit(text), note=pl.lit(text), tag=pl.Series([text, text if same_tag else None])
        ),
        candles={text: candles([1, 2])},
        funnel={text: 1},
        benchmark=Benchmark(text, series("equity", [1000])),
        figures={"best": text, text: {text: text, "verdict": text}},
        tables={text: RunTable(pl.DataFrame({text: [text]}), text)},
        recipe=Recipe({text: text}, {}, None, {text: "da7a"}),
    )


@cache
def harmless_page(page_of, same_tag=False):
    return page_of(run_with("@@", same_tag))


def has_controls(output):
    return any(unicodedata.category(char) in ("Cc", "Cf", "Zl") for char in output.replace("\n", ""))


@each_text
@pytest.mark.parametrize("page_of", [html_page, markdown_page])
@pytest.mark.parametrize("same_tag", [False, True])
def test_text_adds_no_element_to_a_page_and_reads_as_written(page_of, text, same_tag):
    page, harmless = page_of(run_with(text, same_tag)), harmless_page(page_of, same_tag)
    assert page.tags == harmless.tags
    assert [name for name, _ in page.attributes] == [name for name, _ in harmless.attributes]
    assert page.text.lower() == harmless.text.replace("@@", plain(text)).lower()
    assert not has_controls(page.text)


@each_text
def test_text_gives_plotly_no_tag_or_template(text):
    equity, price = html_page(run_with(text)).charts[0], price_charts(run_with(text))[0].figure
    name, hover = equity["data"][0]["meta"][0], price["data"][1]["text"][0].split("<br>")[0]
    for label in (name, hover):
        assert not any(mark in label for mark in ("<", "%{"))
        assert plain(text) in html.unescape(label)


@each_text
def test_text_does_nothing_to_a_terminal(text):
    output = terminal_output(run_with(text), width=400)
    assert not has_controls(output)
    assert output.lower().count(plain(text).lower()) == terminal_output(run_with("@@"), width=400).count("@@")


@each_text
def test_json_keeps_text_exactly_without_printing_controls(text):
    printed = to_json(run_document(run_with(text)))
    assert not has_controls(printed)
    assert json.loads(printed)["trades"][0]["note"] == text


def test_markdown_makes_no_emphasis_of_underscores():
    assert "_a_ __b__ stop_loss" in markdown_page(make_run(warnings=("_a_ __b__ stop_loss",))).text


def test_markdown_makes_no_link_of_a_bare_address():
    text = markdown(run_report(run_with("https://example.com www.example.com")))
    assert not any(start in text for start in ("https://", "www."))
