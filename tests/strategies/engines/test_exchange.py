"""Coins and perps: fills, funding, stops, liquidations and holes in the data."""

import pytest

import edgeproof as ep
from tests.strategies.engines.helpers import at, built_in, follow, held, history, usd, warned

COSTS = {"fee_bps": 10, "slippage_bps": 5}


def test_an_order_fills_at_the_next_open_and_equity_is_net_of_closing():
    run = follow({1: [ep.spot("X", 50)]}, history({"X": [90, (100, 120, 100, 120)]}), **COSTS)
    assert run.trades.select("entry_time", "entry_price", "quantity").row(0) == (
        at(1),
        pytest.approx(100.05),
        pytest.approx(5),
    )
    assert run.final_equity == pytest.approx(1000 - 500 * 1.0005 * 1.001 + 600 * 0.9995 * 0.999)


def test_short_cash_shrinks_every_purchase_alike():
    run = follow({1: [ep.spot("X", 75), ep.spot("Y", 25)]}, history({"X": [1] * 3, "Y": [1] * 3}), **COSTS)
    assert run.trades["stake_usd"].to_list() == pytest.approx([750, 250])


@pytest.mark.parametrize(("side", "received"), [("long", -0.2), ("short", 0.2)])
@pytest.mark.parametrize("late_ms", [0, 24])
@pytest.mark.parametrize("interval", [1, 8])
def test_longs_pay_each_recorded_rate_whatever_the_interval(side, received, late_ms, interval):
    rates = [0.01, 0.0001, 0.0002, -0.0001, 0.01]  # the first is paid before the entry, and the last after the exit
    funding = {n * interval + late_ms / 3.6e6: rate for n, rate in enumerate(rates, 1)}
    data = history(perp={"X": [100] * 5 * interval}, funding={"X": funding})
    run = follow({interval: [ep.perp("X", side, 100)], 4 * interval: []}, data)
    assert (run.final_equity - 1000, usd(run, "funding")) == pytest.approx((received, received))
    assert not warned(run, "no record of funding")


@pytest.mark.parametrize(("paid_at", "paid"), [(2, 1.1), (2.5, 1.2), (3, 1.2)])
def test_funding_is_on_the_value_at_the_hour_that_it_falls_in(paid_at, paid):
    data = history(perp={"X": [100, (100, 110, 100, 110), 120]}, funding={"X": {1: 0, paid_at: 0.001, 9: 0}})
    assert usd(follow({1: [ep.perp("X", "long", 100)]}, data), "funding") == pytest.approx(-paid)


def test_holes_in_funding_and_rates_that_look_like_percentages_are_flagged():
    data = history(perp={"X": [100] * 20}, funding={"X": {1: 0.01, 20: 0.01}})
    run = follow({1: [ep.perp("X", "short", 100)]}, data)
    assert warned(run, "no record of funding", "X-PERP for 11 h")
    assert warned(run, "1.00% a payment", "divide them by 100")


def test_each_leg_of_a_hedge_is_marked_at_its_own_price():
    data = history({"X": [100, 100, 150]}, {"X": [100, 100, 153]})
    run = follow({1: [ep.spot("X", 50), ep.perp("X", "short", 50)]}, data)
    assert (run.final_equity, usd(run, "price")) == pytest.approx((985, -15))


@pytest.mark.parametrize(
    ("side", "leverage", "stop", "candle", "reason", "price", "equity"),
    [
        ("short", 1, None, (100, 210, 100, 120), "liquidated", 199.005, 0),
        ("short", 1, None, (100, 199, 100, 120), "open", None, 800),
        ("short", 1, None, (300, 300, 100, 100), "liquidated", 199.005, 0),
        ("long", 5, None, (100, 100, 80.4, 100), "liquidated", 80.402, 0),
        ("long", 5, None, (100, 100, 80.5, 100), "open", None, 1000),
        ("long", 1, None, (100, 100, 1, 1), "open", None, 10),
        ("long", 2, 10, (100, 100, 90, 100), "stop_loss", 90, 800),
        ("short", 2, 10, (100, 111, 100, 100), "stop_loss", 110, 800),
        ("long", 2, 10, (70, 100, 70, 100), "stop_loss", 70, 400),
        ("short", 2, 10, (130, 130, 100, 100), "stop_loss", 130, 400),
        ("long", 2, 10, (40, 100, 40, 100), "liquidated", 50.251, 0),
        ("long", 10, 20, (100, 100, 70, 100), "liquidated", 90.452, 0),
    ],
)
def test_stops_and_liquidations(side, leverage, stop, candle, reason, price, equity):
    target = ep.perp("X", side, 100, leverage=leverage, stop_loss_pct=stop)
    run = follow({1: [target]}, history(perp={"X": [100, 100, candle]}))
    assert run.trades.select("reason", "exit_price").row(0) == (reason, price and pytest.approx(price, abs=1e-3))
    assert run.final_equity == pytest.approx(equity)
    assert warned(run, "Liquidated", "X-PERP") == (reason == "liquidated")


@pytest.mark.parametrize("order", [[], [ep.perp("X", "long", 10)]])
def test_an_order_cannot_rescue_a_position_from_a_gap(order):
    run = follow({1: [ep.perp("X", "long", 50, leverage=5)], 2: order}, history(perp={"X": [100, 100, 50, 100]}))
    assert run.trades["reason"].to_list() == ["liquidated"]
    assert run.final_equity == pytest.approx(500)


def test_funding_moves_the_liquidation_price():
    data = history(perp={"X": [100, 100, (100, 100, 91, 100)]}, funding={"X": {1: 0, 2: 0.01, 3: 0}})
    assert follow({1: [ep.perp("X", "long", 100, leverage=10)]}, data).trades["reason"][0] == "liquidated"


@pytest.mark.parametrize("price", [90, 110])
def test_a_fully_invested_perp_is_brought_back_to_its_leverage_without_borrowing(price):
    target = [ep.perp("X", "long", 100, leverage=3)]
    run = follow({1: target, 3: target}, history(perp={"X": [100, 100, price, price, 2 * price]}), **COSTS)
    before, after = run.equity["equity"][-2:]
    assert after / before == pytest.approx(4, rel=0.005)
    assert run.plots["holdings_usd"].rows["In cash"].min() > -1e-9


def test_an_order_waits_through_a_gap_which_is_flagged():
    run = follow({1: [ep.spot("X", 100)], 2: []}, history({"X": [100, 100, None, None, 70, 80]}))
    assert held(run) == [("X", 1, 4)]
    assert run.equity["equity"].to_list() == pytest.approx([1000, 1000, 1000, 1000, 700, 700])
    assert warned(run, "no candle", "X for 2 h")
    assert run.coverage_pct == pytest.approx(100 * 4 / 6)


def test_the_loss_of_a_coin_whose_data_ends_stays_in_the_result():
    data = history({"X": [50] * 24 + [100] * 6 + [20], "Y": [100] * 120})
    run = built_in("basket", data, count=1, lookback_days=1, rebalance_days=1)
    assert run.final_equity == pytest.approx(200)
    assert held(run) == [("X", 25, None)]
    assert warned(run, "no candle", "X for 89 h")


@pytest.mark.parametrize(("low", "flagged"), [(95, False), (60, True)])
def test_a_wick_in_a_holding_is_flagged(low, flagged):
    run = follow({1: [ep.spot("X", 100)]}, history({"X": [100, 100, (100, 100, low, 100)]}))
    assert warned(run, "wild prices", "X 40% at 2025-01-01T02") == flagged


def test_the_holdings_chart_adds_up_to_equity_and_tells_shorts_from_longs():
    coins = "ABCDEFGH"
    script = {1: [ep.perp("A", "long", 90)], 3: [ep.perp("A", "short", 60), *(ep.spot(coin, 4) for coin in coins)]}
    run = follow(script, history(dict.fromkeys(coins, range(100, 106)), {"A": range(100, 106)}), **COSTS)
    rows = run.plots["holdings_usd"].rows.drop("time")
    assert {"In cash", "A-PERP", "A-PERP short", "All others"} <= {name.strip() for name in rows.columns}
    assert rows.sum_horizontal().to_list() == pytest.approx(run.equity["equity"].to_list())


def test_funding_under_other_names_is_refused():
    with pytest.raises(ep.InputError, match=r"no row for BTC.*'XBT'"):
        follow({}, history(perp={"BTC": [1] * 3}, funding={"BTC": {}, "XBT": {1: 0, 3: 0}}))
