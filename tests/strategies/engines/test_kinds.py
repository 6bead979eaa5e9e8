"""What each field of the built-in engines does, and what each engine is compared with."""

import pytest

from tests.strategies.engines.helpers import at, built_in, held, history, points, warned

DAY = 24


def symbols(run):
    return set(run.trades["symbol"])


@pytest.mark.parametrize(
    ("fields", "spent"),
    [
        ({}, 400),
        ({"amount_usd": 10}, 40),
        ({"period_days": 2}, 200),
        ({"dip_multiplier": 3}, 800),
        ({"dip_multiplier": 3, "dip_pct": 25}, 400),
        ({"dip_multiplier": 3, "dip_lookback_days": 1}, 600),
        ({"coins": ["x", "YUSDT"], "dip_multiplier": 3}, 600),
    ],
)
def test_dca_buys_on_its_schedule_and_more_in_dips(fields, spent):
    data = history({"X": [100] * 2 * DAY + [80] * 2 * DAY, "Y": [100] * 4 * DAY})
    run = built_in("dca", data, **{"coins": ["X"], "period_days": 1, **fields})
    assert run.trades["stake_usd"].sum() == pytest.approx(spent)
    assert set(run.trades["reason"]) == {"open"}


def test_dca_says_when_its_cash_has_run_out():
    run = built_in("dca", history({"X": [100] * 4 * DAY}), coins=["X"], period_days=1, amount_usd=500)
    assert warned(run, "lack of cash: 2")


RANKED = history(
    {
        "OLD": [50] * DAY + [100] * (DAY + 9),
        "NEW": [100] * 2 * DAY + [110] * 9,
        "FELL": [100] * 2 * DAY + [90] * 9,
    }
)


@pytest.mark.parametrize(
    ("fields", "weights"),
    [
        ({"count": 1, "lookback_days": 2}, {"OLD": 100}),
        ({"count": 1, "lookback_days": 1}, {"NEW": 100}),
        ({"count": 2, "lookback_days": 2}, {"OLD": 50, "NEW": 50}),
        ({"count": 2, "lookback_days": 2, "trend_days": 1}, {"NEW": 50}),
        ({"weights_pct": {"FELL": 60, "new": 30}}, {"FELL": 60, "NEW": 30}),
        ({"weights_pct": {"FELL": 60, "NEW": 30}, "trend_days": 1}, {"NEW": 30}),
    ],
)
def test_what_a_basket_holds(fields, weights):
    run = built_in("basket", RANKED, {"start": at(2 * DAY + 1)}, **fields)
    assert dict(zip(run.trades["symbol"], run.trades["stake_usd"] / 10, strict=True)) == pytest.approx(weights)


@pytest.mark.parametrize(
    ("fields", "hours"), [({}, [1, 25]), ({"rebalance_days": 2}, [1, 49]), ({"drift_band_pct": 11}, [1])]
)
def test_a_basket_rebalances_when_it_is_due_and_has_drifted(fields, hours):
    data = history({"X": [100] * 5 + [150] * 60})
    run = built_in("basket", data, **{"weights_pct": {"X": 50}, "rebalance_days": 1, **fields})
    assert run.decisions["time"].to_list() == [at(hour) for hour in hours]


LENDERS = history(
    pools=points("plain", [5] * 2, tvl=9e8)
    + points("good", [8] * 2, chain="Base", tvl=1e8)
    + points("small", [20] * 2, tvl=1e6)
    + points("absurd", [80] * 2, tvl=1e8)
    + points("ether", [25] * 2, symbol="WETH")
)


@pytest.mark.parametrize(
    ("fields", "chosen"),
    [
        ({}, {"good"}),
        ({"pools_held": 3}, {"good", "plain"}),
        ({"min_tvl_usd": 1e6}, {"small"}),
        ({"max_apy_pct": 90}, {"absurd"}),
        ({"chains": ["free"]}, {"plain"}),
    ],
)
def test_which_lending_pools_are_held(fields, chosen):
    run = built_in("yield", LENDERS, **{"pools_held": 1, **fields})
    assert symbols(run) == chosen
    assert run.trades["stake_usd"].sum() == pytest.approx(1000)


@pytest.mark.parametrize(("payback_days", "chosen"), [(20, {"A"}), (60, {"A", "B"})])
def test_a_move_must_repay_its_cost_in_time(payback_days, chosen):
    pools = points("A", [5] * 3) + points("B", [None, 6, 6], chain="Far")
    # The move costs $1, and gains $10 a year.
    run = built_in("yield", history(pools=pools, gas={"far": 0.25}), pools_held=1, payback_days=payback_days)
    assert symbols(run) == chosen


@pytest.mark.parametrize(
    ("first", "left"),
    [
        (points("A", [9] * 6, tvl=[6e6, 3e6, 2e6, 2e6, 2e6, 2e6]), 48),
        (points("A", [9]), 96),
        (points("A", [9, 9, 9, 1, 9, 9]), None),
    ],
    ids=["shrunk", "stale", "one bad day"],
)
def test_when_a_held_pool_is_left(first, left):
    assert held(built_in("yield", history(pools=first + points("B", [5] * 6)), pools_held=1))[0] == ("A", 0, left)


@pytest.mark.parametrize(
    ("fields", "chosen"),
    [
        ({}, {"calm"}),
        ({"max_volatility_pct": 200}, {"wild"}),
        ({"max_volatility_pct": 200, "apy_haircut_pct": 90}, {"calm"}),
        ({"apy_haircut_pct": 100}, set()),
    ],
)
def test_which_lp_pools_are_held(fields, chosen):
    pools = (
        points("calm", [10] * 5, symbol="WBTC-USDC")
        + points("wild", [140] * 5, symbol="WETH-USDC")
        + points("unpriced", [149] * 5, symbol="PEPE-USDC")
    )
    data = history({"BTC": [100] * 120, "ETH": [100, 101.5] * 60}, pools=pools)  # 139% a year
    assert symbols(built_in("lp", data, pools_held=1, **fields)) == chosen


def carry_history(interval=1, spot=(100,) * 64, perp=(100,) * 64):
    """X pays 30% a year until hour 32, and then nothing. Y always pays 15%."""
    hours = range(interval, 65, interval)
    rates = {
        "X": {h: 0.3 * (h <= 32) * interval / 8760 for h in hours},
        "Y": dict.fromkeys(hours, 0.15 * interval / 8760),
    }
    return history({"X": spot, "Y": [100] * 64}, {"X": perp, "Y": [100] * 64}, rates)


@pytest.mark.parametrize(
    ("fields", "coins"),
    [
        ({}, [("X", 8, 40), ("Y", 40, None)]),
        ({"markets_held": 2}, [("X", 8, 40), ("Y", 8, None)]),
        ({"entry_apr_pct": 20}, [("X", 8, 40)]),
        ({"exit_apr_pct": 10}, [("X", 8, 38), ("Y", 40, None)]),
        ({"exit_apr_pct": -1}, [("X", 8, None)]),
        ({"lookback_hours": 16}, [("X", 16, 47), ("Y", 48, None)]),
    ],
)
def test_carry_follows_past_funding(fields, coins):
    trades = held(built_in("carry", carry_history(), **{"lookback_hours": 8, "markets_held": 1, **fields}))
    assert trades[::2] == coins
    assert trades[1::2] == [(f"{coin}-PERP", *hours) for coin, *hours in coins]


@pytest.mark.parametrize(("entry_apr_pct", "entered"), [(29, True), (31, False)])
def test_eight_hourly_funding_gives_the_same_yearly_rate(entry_apr_pct, entered):
    run = built_in("carry", carry_history(8), lookback_hours=16, entry_apr_pct=entry_apr_pct)
    assert ("X" in symbols(run)) == entered


@pytest.mark.parametrize("leverage", [1, 4])
def test_carry_holds_as_much_short_as_long(leverage):
    run = built_in("carry", carry_history(perp=[102] * 64), lookback_hours=8, markets_held=1, leverage=leverage)
    (long, _), (short, margin) = run.trades.select("quantity", "stake_usd").rows()[:2]
    assert (short, short * 102 / margin) == pytest.approx((long, leverage))


@pytest.mark.parametrize(("then", "reason"), [((120, 160, 160, 160), "exit"), ((160, 160, 160, 160), "liquidated")])
def test_carry_tops_up_its_margin_if_it_has_time_and_never_keeps_one_leg(then, reason):
    prices = [100] * 10 + [then[0]] * 2 + [then[1]] * 52
    run = built_in("carry", carry_history(spot=prices, perp=prices), lookback_hours=8, markets_held=1)
    (_, _, sold), (_, _, closed) = held(run)[:2]
    assert run.trades["reason"][1] == reason
    assert sold - closed == (reason == "liquidated")
    assert run.final_equity == pytest.approx(1000 if reason == "exit" else 1067, abs=3)


SWING = [100, 101, 102, 103, 104, 103, 102, 101, 100, 101, 102, 103, 104]


@pytest.mark.parametrize(
    ("fields", "trades"),
    [
        ({}, [("long", 2), ("short", 6), ("long", 10)]),
        ({"slow_hours": 4}, [("long", 4), ("short", 7), ("long", 11)]),
        ({"fast_hours": 4, "slow_hours": 5}, [("long", 5), ("short", 8), ("long", 12)]),
        ({"shorts": False}, [("long", 2), ("long", 10)]),
    ],
)
def test_trend_follows_its_averages(fields, trades):
    run = built_in("trend", history(perp={"X": SWING}), **{"coins": ["X"], "fast_hours": 1, "slow_hours": 2, **fields})
    assert run.trades.select("side", "entry_time").rows() == [(side, at(hour)) for side, hour in trades]


def test_after_a_stop_trend_waits_for_the_next_cross():
    data = history(perp={"X": [98, 99, (100, 101, 94, 101), 102, 103, 102, 101]})
    run = built_in("trend", data, coins=["X"], fast_hours=1, slow_hours=2, stop_loss_pct=5, leverage=3)
    assert held(run) == [("X-PERP", 2, 2), ("X-PERP", 6, None)]
    assert run.trades["pnl"][0] == pytest.approx(-150)


@pytest.mark.parametrize(
    ("kind", "fields", "name", "return_pct"),
    [
        ("dca", {"coins": ["X"]}, "Buy and hold", 100),
        ("basket", {"weights_pct": {"X": 20, "Y": 20}}, "Buy and hold", 10),
        ("basket", {"lookback_days": 1}, "Buy and hold, all 2 coins", 25),
        ("trend", {"coins": ["X"], "fast_hours": 1, "slow_hours": 2}, "Buy and hold", 200),
        ("carry", {}, "Cash", 0),
        ("yield", {}, "Largest lending pool", 100 * ((1.05 * 1.2) ** (1 / 365) - 1)),
    ],
)
def test_each_kind_has_a_fitting_benchmark(kind, fields, name, return_pct):
    spot = {"X": [1] * 47 + [2], "Y": [2] * 30 + [1], "LATE": [None] * 40 + [1] * 7 + [9]}
    pools = points("A", [5, 5], tvl=2e7) + points("B", [20, 20], tvl=[1e7, 3e7])
    run = built_in(kind, history(spot, {"X": [1] * 47 + [3]}, pools=pools), **fields)
    assert (run.benchmark.name, run.benchmark_return_pct) == (name, pytest.approx(return_pct))


def test_a_run_covers_the_period_that_its_parts_share_and_says_if_more_was_asked():
    data = history({"X": [1] * 30}, {"X": [None] * 10 + [1] * 40})
    run = built_in("carry", data)
    assert (run.start, run.end, warned(run, "covers only")) == (at(10), at(30), False)
    assert warned(built_in("carry", data, {"end": at(50)}), "covers only", "2025-01-02T06")
