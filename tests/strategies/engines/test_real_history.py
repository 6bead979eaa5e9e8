"""One run of each kind on recorded history, against a longhand calculation from the raw rows."""

import shutil
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from tests.strategies.engines.helpers import warned
from tests.strategies.engines.longhand import DAY, GAS, HOUR, Exchange, Pools, candles, hours

CASH = 10_000
CRASH = datetime(2025, 10, 10, 21, tzinfo=UTC)
JANUARY, JUNE = datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 6, 1, tzinfo=UTC)
AUGUST, MARCH = datetime(2025, 8, 25, tzinfo=UTC), datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture
def folder(real_data):
    return real_data / "history"


def backtest(kind, folder, start, end, **params):
    return ep.backtest({"kind": kind}, folder, cash=CASH, start=start, end=end, params=params)


def orders(run):
    """Signed shares of equity by time and symbol, to the four digits that the decisions give."""
    found = defaultdict(dict)
    for time, symbol, action, detail in run.decisions["time", "symbol", "action", "detail"].iter_rows():
        weight = 0 if action == "close" else float(detail.partition("%")[0]) / 100
        found[time][symbol] = -weight if action == "short" else weight
    return found


def agree(run, equity, parts, within):
    assert len(run.trades) >= 2
    assert run.final_equity == pytest.approx(equity, abs=within)
    for name, usd in parts.items():
        assert run.figures["return_parts"][f"{name}_pct"] / 100 * CASH == pytest.approx(usd, abs=within)


def test_dca_agrees_with_longhand(folder):
    book = Exchange(folder, CASH)
    for time in hours(JANUARY, MARCH)[:: 7 * 24]:
        for coin in ("BTC", "ETH"):
            price = book.open(coin, time)
            book.hold(coin, (book.worth(coin, price) + 50) / price, price)
    agree(backtest("dca", folder, JANUARY, MARCH), book.equity(MARCH), {}, 0.01)


def test_basket_agrees_with_longhand(folder):
    book, coins = Exchange(folder, CASH), [path.stem for path in (folder / "spot").iterdir()]
    for time in hours(JANUARY, MARCH)[:: 7 * 24]:
        best = sorted(coins, key=lambda coin: book.close(coin, time - 30 * DAY) / book.close(coin, time))[:4]
        equity = book.cash + sum(book.worth(coin, book.close(coin, time)) for coin in book.legs)
        if set(best) != set(book.legs) or any(
            abs(book.worth(coin, book.close(coin, time)) / equity - 0.25) > 0.05 for coin in best
        ):
            book.rebalance(time, dict.fromkeys(book.legs, 0) | dict.fromkeys(best, 0.25))
    agree(backtest("basket", folder, JANUARY, MARCH), book.equity(MARCH), {}, 0.01)


def test_trend_agrees_with_longhand(folder):
    book, stopped = Exchange(folder, CASH), {}
    closes = {s: [book.close(s, t) for t in hours(AUGUST - 240 * HOUR, AUGUST)] for s in ("BTC-PERP", "ETH-PERP")}
    for time in hours(AUGUST, MARCH):
        weights = {}
        for symbol, past in closes.items():
            past.append(book.close(symbol, time))
            side = 1 if sum(past[-48:]) / 48 > sum(past[-240:]) / 240 else -1
            if stopped.get(symbol) != side:
                stopped.pop(symbol, None)
                if symbol not in book.legs or book.legs[symbol].quantity * side < 0:
                    weights[symbol] = side / 2
        book.rebalance(time, weights)
        for symbol, leg in list(book.legs.items()):
            side, candle = 1 if leg.quantity > 0 else -1, candles(folder, symbol)[time]
            stop = leg.entry * (1 - side * 0.1)
            if candle["low"] <= stop if side > 0 else candle["high"] >= stop:
                book.hold(symbol, 0, (min if side > 0 else max)(stop, candle["open"]))
                stopped[symbol] = side
        book.pay_funding(time + HOUR)
    run = backtest("trend", folder, AUGUST, MARCH)
    agree(run, book.equity(MARCH), {"funding": book.parts["funding"]}, 0.01)


def test_carry_agrees_with_longhand(folder):
    run, book = backtest("carry", folder, AUGUST, MARCH), Exchange(folder, CASH)
    wanted = orders(run)
    for time in hours(AUGUST, MARCH):
        book.rebalance(time, wanted[time], leverage=2)
        book.pay_funding(time + HOUR)
    agree(run, book.equity(MARCH), book.parts, 0.5)


@pytest.mark.parametrize(("kind", "earned_share", "max_apy_pct"), [("yield", 1, 30), ("lp", 0.5, 150)])
def test_pools_agree_with_longhand(folder, kind, earned_share, max_apy_pct):
    run, book = backtest(kind, folder, JANUARY, JUNE), Pools(folder, CASH, earned_share, max_apy_pct)
    wanted = orders(run)
    for time in hours(JANUARY, JUNE):
        if time in wanted:
            book.rebalance(time, wanted[time])
        book.accrue(time)
    book.parts["gas"] -= sum(GAS[book.facts(pool)[0]] for pool in book.units)
    agree(run, book.equity(JUNE, "close"), book.parts, 0.25)


@pytest.mark.parametrize(("leverage", "stop_loss_pct", "reason"), [(2, 10, "stop_loss"), (10, 50, "liquidated")])
def test_the_wicks_of_october_10_close_longs_and_are_flagged(folder, leverage, stop_loss_pct, reason):
    @ep.engine(needs=["perp"])
    def longs(markets, portfolio):
        if markets.time == CRASH:
            return [ep.perp(c, "long", 40, leverage=leverage, stop_loss_pct=stop_loss_pct) for c in ("AVAX", "DOGE")]
        return None

    run = ep.backtest(longs, folder, cash=CASH, start=CRASH, days=1)
    assert run.trades.select("reason", "exit_time").rows() == [(reason, CRASH)] * 2
    assert run.final_equity == pytest.approx(1880 if reason == "liquidated" else 8354, abs=1)
    assert warned(run, "wild prices", "AVAX-PERP", "2025-10-10T21")


@pytest.mark.parametrize(
    ("kind", "params"), [("carry", {"leverage": 5}), ("trend", {"leverage": 10, "coins": "XRP,SOL"})]
)
def test_high_leverage_through_october_10_keeps_its_books(folder, kind, params):
    run = backtest(kind, folder, CRASH - 9 * DAY, CRASH + 5 * DAY, **params)
    assert sum(run.figures["return_parts"].values()) == pytest.approx(run.return_pct)
    assert run.plots["holdings_usd"].rows.drop("time").to_numpy().min() > -1e-6


def test_binance_funding_is_paid_once_for_each_record_though_it_is_stamped_late(real_data, folder):
    Path("history/perp").mkdir(parents=True)
    shutil.copyfile(folder / "perp/BTC.parquet", "history/perp/BTC.parquet")
    shutil.copyfile(real_data / "funding_binance.parquet", "history/funding.parquet")

    @ep.engine(needs=["perp"])
    def short(markets, portfolio):
        return None if portfolio.holdings else [ep.perp("BTC", "short", 50)]

    run = ep.backtest(short, "history", start=AUGUST, days=30)
    rows = pl.read_parquet("history/funding.parquet").filter(symbol="BTCUSDT")
    payments = rows.select(pl.col("time").dt.truncate("1h"), "rate").rows()
    closes = candles(folder, "BTC-PERP")
    each = [rate * closes[time - HOUR]["close"] for time, rate in payments if AUGUST < time <= run.end]
    assert len(each) == 90
    assert run.trades["funding_pnl"][0] == pytest.approx(run.trades["quantity"][0] * sum(each))


def test_the_same_lp_trades_make_nothing_at_the_breakeven_haircut(folder):
    run = backtest("lp", folder, JANUARY, JUNE)
    wanted, haircut = orders(run), run.figures["apy_haircut"]["breakeven_pct"]

    @ep.engine(needs=["lp"], every="1d")
    def again(markets, portfolio):
        weights = dict.fromkeys(portfolio.holdings) | {name: 100 * w for name, w in wanted[markets.time].items()}
        return [ep.pool(name, weight, apy_haircut_pct=haircut, max_apy_pct=150) for name, weight in weights.items()]

    assert run.return_pct < -5
    assert ep.backtest(again, folder, cash=CASH, start=JANUARY, end=JUNE).return_pct == pytest.approx(0, abs=0.1)
