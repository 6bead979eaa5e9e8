import numpy as np
import polars as pl
import pytest

from edgeproof.market.clock import DAY
from edgeproof.reports.blocks import MOST_ROWS
from edgeproof.reports.charts import MOST_POINTS
from edgeproof.reports.views.run_charts import equity_charts
from edgeproof.reports.views.run_prices import MOST_EARLIER_TRADES, MOST_STILL_TRADES, price_chart, price_charts
from edgeproof.results.run import Benchmark, Recipe, RunTable
from tests.reports.runs import PAGES, VIEWS, candles, html_page, make_run, series, terminal_output, trades

every_view = pytest.mark.parametrize("read", VIEWS.values(), ids=VIEWS)
every_page = pytest.mark.parametrize("read", PAGES.values(), ids=PAGES)


@every_view
def test_every_view_gives_the_same_figures(read):
    text = read(make_run(benchmark=Benchmark("Buy and hold", series("equity", [1250]))))
    for phrase in (
        "Return +5.00% $1,000.00 to $1,050.00",
        "Buy and hold +25.00% the strategy is 20.00 points behind",
        "Max drawdown 5.00%",
        "Trades 3 1 still open",
        "Win rate 50.00% of 2 closed trades",
        "Expectancy +$22.50",
        "Profit factor 1.82",
        "Costs paid $3.00",
        "Sharpe n/a withheld: under 30 days",
        "Time in position 75.00%",
        "Asked 1,234",
        "stop_loss 1 -$55.00",
    ):
        assert phrase in text
    assert "Simulated" not in text


@every_view
def test_labels_and_warnings_come_before_the_figures(read):
    text = read(make_run(simulated=True, complete=False, warnings=("Few trades.",)))
    assert max(map(text.index, ("Simulated data", "Unfinished run", "Few trades."))) < text.index("+5.00%")


@every_view
def test_a_missing_figure_says_why(read):
    assert "loses even for free" in read(make_run(trades=trades([-10]), equity=series("equity", [1000, 990])))
    assert "Profit factor n/a no losing trades" in read(make_run(trades=trades([10])))
    flat = read(make_run(equity=series("equity", [1000] * 30, DAY), trades=trades([])))
    assert "Sharpe n/a daily returns do not vary" in flat
    assert "Break-even cost n/a no trades" in flat


@every_view
def test_a_run_that_has_not_stepped_yet_has_a_report(read):
    empty = make_run(equity=series("equity", []), trades=trades([]), funnel={}, candles={"BTC": candles([])})
    assert "Return 0.00%" in read(empty)


@every_view
def test_a_new_kind_shows_its_own_figures(read):
    quality = {"passing_pct": 1.5, "samples": 40, "verdict": "The filter adds no information."}
    text = read(make_run(kind="novel", figures={"gas_usd": 12.5, "signal_quality": quality}))
    assert "Gas $12.50" in text
    assert "Signal quality The filter adds no information." in text
    assert "Passing 1.50%" in text


@every_page
def test_a_new_kind_shows_its_own_tables_and_columns_but_not_empty_ones(read):
    frame = trades([1], price=1.2e-9).with_columns(ticker=pl.lit("PEPE"), memo=pl.lit(""), hint=None)
    pools = RunTable(pl.DataFrame({"pool": ["ETH/USDC"], "apy_pct": [4.2]}), "Chosen with hindsight.")
    text = read(make_run(trades=frame, tables={"pools": pools}))
    assert "Pools Chosen with hindsight. Pool APY ETH/USDC 4.20%" in text
    assert all(word in text for word in ("PEPE", "1.2e-9"))
    assert not any(word in text for word in ("Memo", "Hint"))


@every_page
def test_a_long_table_is_cut_and_says_so_while_figures_count_every_trade(read):
    text = read(make_run(trades=trades([-1] * 1500 + [1] * 1500)))
    assert "of 3,000 rows. All of them are in trades.parquet." in text
    assert "Win rate 50.00% of 3,000 closed trades" in text


@every_page
def test_the_recipe_is_not_rounded(read):
    assert "edge_pct 0.123456789" in read(make_run(recipe=Recipe({"edge_pct": 0.123456789}, {}, None, {})))


def test_a_narrow_terminal_cuts_no_figure_short():
    assert "…" not in terminal_output(make_run(), width=30)


def test_the_html_page_refers_to_nothing_outside_itself():
    attributes = html_page(make_run()).attributes
    assert all(value.startswith(("#", "data:")) for name, value in attributes if name in ("src", "href"))
    assert any(name == "content" and "default-src 'none'" in value for name, value in attributes)


def test_charts_of_a_year_of_minutes_are_small_and_keep_one_minute_spikes():
    values = np.full(525_600, 1000.0)
    values[[123_457, 400_001]] = 2000, 500
    run = make_run(equity=series("equity", values), candles={"BTC": candles(values)})
    equity, drawdown = (chart.series[0].trace["y"] for chart in equity_charts(run))
    price = price_charts(run)[0].series[0].trace
    assert max(map(len, (equity, drawdown, price["x"]))) <= MOST_POINTS
    assert (min(equity), max(equity)) == (min(price["low"]), max(price["high"])) == (500, 2000)
    assert min(drawdown) == -run.max_drawdown_pct


def test_the_drawdown_chart_counts_from_the_starting_cash():
    _, drawdown = equity_charts(make_run(equity=series("equity", [500])))
    assert drawdown.series[0].trace["y"] == [0, -50]


def test_of_many_trades_the_worst_is_still_marked():
    run = make_run(trades=trades([1] * 3000 + [-500] + [1] * 3000), candles={"BTC": candles([100] * 6002)})
    marked = [trade["row"] for trade in price_chart(run).data["trades"]]
    assert len(marked) <= MOST_ROWS + MOST_EARLIER_TRADES
    assert {3000, *range(6001 - MOST_ROWS, 6001)} <= set(marked)
    assert "of 6,001 trades are marked" in price_chart(run).note
    (chart,) = price_charts(run)
    entries = chart.series[1].trace["text"]
    assert len(entries) <= MOST_STILL_TRADES
    assert any("-$500.00" in hover for hover in entries)
    assert "of 6,001 trades are marked" in chart.note


def test_of_many_symbols_the_most_traded_are_charted():
    prices = {symbol: candles([1, 2]) for symbol in "ABCDEFGH"}
    charts = price_charts(make_run(candles=prices, trades=trades([1], symbol="H")))
    assert charts[0].title == "H"
    assert "6 most traded of 8 symbols" in charts[-1].note
