"""Runs built by hand, and the text that a reader would see in each view of one."""

import io
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import polars as pl
from markdown_it import MarkdownIt
from rich.console import Console

from edgeproof.execution.account import Fill, Trade, trade_columns
from edgeproof.execution.positions import LONG
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import MINUTE, parse_time, time_column, to_datetime
from edgeproof.reports.render import html
from edgeproof.reports.render.markdown import markdown
from edgeproof.reports.render.terminal import terminal
from edgeproof.reports.views.run import run_report
from edgeproof.results.fills import fills_of
from edgeproof.results.run import Recipe, Run
from edgeproof.results.schema import decisions_frame, trades_frame

START = parse_time("2025-01-01", "start")


def series(name, values, step=MINUTE):
    times = START + step * np.arange(1, len(values) + 1)
    return pl.DataFrame([time_column("time", times), pl.Series(name, values, pl.Float64)])


def candles(prices):
    """Of a minute each, with one price."""
    prices = np.array(prices, np.float64)
    return CandleColumns("", MINUTE, START + MINUTE * np.arange(len(prices)), *[prices] * 4, np.ones(len(prices)))


def trades(pnls, *, price=100.0, symbol="BTC", last_open=False):
    """Longs of $1,000 that last a minute and cost $1 each."""
    quantity, made = 1000 / price, []
    for row, pnl in enumerate(pnls):
        trade = Trade(symbol, LONG, START + row * MINUTE, price, quantity, 0, 1000, 1)
        if not last_open or row < len(pnls) - 1:
            trade.proceeds, trade.exit_value = 1000 + pnl, 1001 + pnl
            trade.exit_time, trade.reason = (
                trade.entry_time + MINUTE,
                "take_profit" if pnl > 0 else "stop_loss",
            )
        made.append(trade)
    return trades_frame(trade_columns(made, {symbol: Fill(price, quantity, 1000 + pnls[-1], 0)} if last_open else {}))


def make_run(**changes):
    run = Run(
        strategy="trend",
        kind="signal",
        cash=1000.0,
        start=to_datetime(START),
        equity=series("equity", [1100, 1045, 1050]),
        trades=trades([100, -55, 5], last_open=True),
        decisions=decisions_frame([]),
        funnel={"asked": 1234, "warming_up": 2, "traded": 3},
        time_in_position_pct=75.0,
        coverage_pct=100.0,
        warnings=(),
        simulated=False,
        complete=True,
        recipe=Recipe({"lookback": 24}, {"fee_bps": 10.0}, "c0de", {"BTC": "da7a"}),
        candles={"BTC": candles([100, 101, 99])},
    )
    run = replace(run, **changes)
    return replace(run, fills=fills_of(run.trades))


class Page(HTMLParser):
    """The tags, visible text and chart data of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.charts, self._texts = [], [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.extend(attrs)

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self._texts.append(data)
        elif "application/json" in self.get_starttag_text():
            self.charts.append(json.loads(data))

    @property
    def text(self):
        return " ".join(" ".join(self._texts).split())


def as_html(report):
    return Page(html.html_page(report))


def as_markdown(report):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown(report)))


def as_terminal(report, width):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(terminal(report))
    return console.file.getvalue()


def html_page(run):
    return as_html(run_report(run))


def markdown_page(run):
    return as_markdown(run_report(run))


def terminal_output(run, width=200):
    return as_terminal(run_report(run, brief=True), width)


PAGES = {"html": lambda run: html_page(run).text, "markdown": lambda run: markdown_page(run).text}
VIEWS = {**PAGES, "terminal": lambda run: " ".join(terminal_output(run).split())}
