"""A report's trades on their candles, as Chromium draws them."""

import html
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.reports import candles as fitting
from edgeproof.reports.views.run_prices import price_chart

PRICES = ("open", "high", "low", "close")
DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "timezone_id": "Asia/Tokyo"}


@ep.array_strategy(stop_loss_pct=1.5, take_profit_pct=3)
def weekly(candles):
    return candles.time.astype("datetime64[h]").astype(int) % 168 == 0


def market(scale=1.0, **terms):
    frame = ep.simulate_candles(200, interval="1h", **terms).to_frame()
    return frame.with_columns((pl.col(*PRICES) * scale).round_sig_figs(6))


@contextmanager
def opened(browser, run, screen=DESKTOP):
    """A script error or a request for anything else fails the test."""
    problems, address = [], ep.save(run, "out").resolve().as_uri()
    with browser.new_context(**screen) as context:
        context.set_default_timeout(120_000)  # other tests share the cores
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        page.locator(".prices .plot svg").first.wait_for()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
    assert problems == []


def traces(page):
    return {each.get("name"): each for each in page.evaluate("document.querySelector('.prices .plot').data")}


def drawn(page):
    shown = traces(page)["Price"]
    frame = pl.DataFrame({name: shown[name] for name in PRICES}, dict.fromkeys(PRICES, pl.Float64))
    return frame.with_columns(time=pl.Series(shown["x"]).str.to_datetime(time_unit="ms", time_zone="UTC"))


def assert_real(shown, candles):
    real = candles.filter(pl.col("time").is_between(shown["time"][0], shown["time"][-1]))
    assert shown["time"].equals(real["time"])
    assert shown.select(PRICES).to_numpy() == pytest.approx(real.select(PRICES).to_numpy(), rel=1e-9, abs=0)


@pytest.mark.parametrize(("screen", "scale"), [(DESKTOP, 1), (PHONE, 1e-11)], ids=["desktop", "phone, tiny prices"])
def test_a_listed_trade_opens_on_its_own_candles_with_its_levels(browser, screen, scale):
    markets = {"AAA": market(scale), "BBB": market(3 * scale, seed=1)}
    run = ep.backtest(weekly, markets)
    with opened(browser, run, screen) as page:
        assert "Zoom in for more detail" in page.inner_text(".prices output")
        rows = run.trades.head(8).iter_rows(named=True)
        for row, trade in enumerate(rows):
            page.locator(f"tr[data-trade='{row}'] button").click()
            assert "1-hour candles, in full detail" in page.inner_text(".prices output")
            assert_real(shown := drawn(page), markets[trade["symbol"]])
            assert trade["exit_time"] in shown["time"]
            marks = traces(page)
            assert marks["First stop"]["y"][0] == trade["stop_loss_price"]
            assert marks["First target"]["y"][0] == trade["take_profit_price"]
            assert trade["exit_price"] in marks["Winning exit" if trade["pnl"] > 0 else "Losing exit"]["y"]
    assert set(run.trades.head(8)["symbol"]) == set(markets)


def test_a_long_run_keeps_full_detail_at_its_trades_and_says_so(browser, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_IN_FULL", 600)
    monkeypatch.setattr("edgeproof.reports.views.run_prices.MOST_MERGED", 250)
    run = ep.backtest(weekly, candles := market())
    assert len(price_chart(run).data["markets"][0]["time"]) < 600 + 250 + 2 * len(run.trades)
    with opened(browser, run) as page:
        assert "of 4,800 candles in full detail" in page.inner_text(".prices")
        whole = drawn(page)
        assert (whole["high"].max(), whole["low"].min()) == pytest.approx((candles["high"].max(), candles["low"].min()))
        page.locator("tr[data-trade='5']").click()
        for end in ("entry", "exit"):
            page.locator(f"[data-do={end}]").click()
            assert_real(shown := drawn(page), candles)
            assert run.trades[f"{end}_time"][5] in shown["time"]


def test_zooming_shows_the_candle_of_a_real_crash(browser, real_data):
    candles = ep.read_candles(real_data / "history/spot/ETH.parquet")
    with opened(browser, ep.backtest(weekly, candles)) as page:
        span = {"xaxis.range[0]": "2025-05-18", "xaxis.range[1]": "2025-05-20"}
        page.evaluate("span => Plotly.relayout(document.querySelector('.prices .plot'), span)", span)
        assert_real(shown := drawn(page), candles.to_frame())
        assert datetime(2025, 5, 18, 20, tzinfo=UTC) in shown["time"]


@pytest.mark.parametrize("kind", ["tokens", "engine", "imported"])
def test_every_kind_shows_a_trade(browser, kind):
    if kind == "tokens":
        run = ep.backtest({"kind": "token_filter", "rank_by": "depth_usd"}, ep.simulate_launches(0.5))
    elif kind == "engine":
        run = ep.backtest({"kind": "dca"}, ep.simulate_history(20, coins=2, perps=1, pools=2))
    else:
        run = ep.read_run(ep.backtest(weekly, {"AAA": market()}).trades, cash=1000, data={"AAA": market()})
    with opened(browser, run, PHONE) as page:
        page.locator("tr[data-trade='0'] button").tap()
        assert page.inner_text(".chosen h3").startswith("Trade 1: Long")
        assert 0 in traces(page)["Long entry"]["customdata"]


def test_a_tag_stays_text_on_the_chart(browser):
    markup = "<a href='x'>link</a> %{y} </script><img src=x>"
    run = ep.backtest(weekly, market())
    with opened(browser, replace(run, trades=run.trades.with_columns(tag=pl.lit(markup)))) as page:
        page.locator("tr[data-trade='0']").click()
        assert markup in page.inner_text(".chosen h3")
        hover = traces(page)["Long entry"]["text"][0].split("<br>")[0]
        assert ("<" in hover, "%{" in hover, markup in html.unescape(hover)) == (False, False, True)
