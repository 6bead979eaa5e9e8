"""Sizes by risk and by money, each symbol's own terms, leverage and funding."""

from datetime import timedelta

import polars as pl
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import (
    LONG,
    SHORT,
    at,
    both_sides,
    codes,
    counts,
    ending,
    only_trade,
    play,
    play_arrays,
    table,
)


@both_sides
@pytest.mark.parametrize("form", ["call", "array"])
@pytest.mark.parametrize(
    ("terms", "quantity", "cut"),
    [
        ({"size": 0.5, "leverage": 4}, 1000 * 0.5 * 4 / (100 * 1.04), 0),
        ({"stake_usd": 202}, 2, 0),
        ({"stake_usd": 208, "leverage": 4}, 8, 0),
        ({"stake_usd": 5000}, 1000 / 101, 1),
        ({"risk_pct": 1, "stop_loss_pct": 5}, 2, 0),
        ({"risk_pct": 1, "stop_loss_pct": 5, "leverage": 4}, 2, 0),
        ({"risk_pct": 1, "trail_pct": 4}, 2.5, 0),
        ({"risk_pct": 2, "stop_loss_pct": 1}, 1000 / 101, 1),
        ({"risk_pct": 2, "stop_loss_pct": 1, "leverage": 4}, 20, 0),
    ],
)
def test_the_quantity(side, form, terms, quantity, cut):
    if form == "call":
        run = side.play(terms, "100", fee_bps=100)
    else:
        run = play_arrays({0: side.enter()}, side.candles("100"), terms, fee_bps=100)
    assert (only_trade(run)["quantity"], run.funnel.get("cut", 0)) == (pytest.approx(quantity), cut)


@both_sides
def test_risk_is_measured_from_the_fill(side):
    run = side.play({"risk_pct": 2, "stop_loss": 90}, "110 110/110/80/80")
    assert (only_trade(run)["quantity"], run.final_equity) == pytest.approx((1, 980))


def test_each_symbol_has_its_own_steps_minimum_and_fees():
    own = {
        "A": {"price_step": 5, "quantity_step": 1, "taker_fee_bps": 100, "maker_fee_bps": 50},
        "B": {"min_order_usd": 251},
    }
    candles = [table("100 100/120/100/100", symbol) for symbol in "ABC"]
    run = play(ep.long(stake_usd=250, take_profit=109), candles, instruments=own)
    assert run.trades["symbol", "quantity", "exit_price"].rows() == [("A", 2, 110), ("C", 2.5, 109)]
    assert run.trades["pnl"].to_list() == pytest.approx([20 - 2 - 1.1, 22.5])
    assert (counts(run)["cancelled"], "orders_below_minimum" in codes(run)) == (1, True)


@pytest.mark.parametrize(
    ("terms", "fees"),
    [
        ({"minutes": 1}, 1 + 1),
        ({"entry": 100.5, "stop_loss": 95}, 1.005 + 0.95),
        ({"entry": 99, "take_profit": 110}, 0.099 + 0.11),
    ],
)
def test_only_resting_limits_pay_the_maker_fee(terms, fees):
    run = LONG.play(
        terms | {"stake_usd": 150}, "100/101/98/100 100/120/90/100", fee_bps=100, maker_fee_bps=10, quantity_step=1
    )
    assert only_trade(run)["costs_usd"] == pytest.approx(fees)


# Margin 100 and 10 units at 100: 100 + 10 (p - 100) = 0.02 * 10 p, and its mirror.
TENFOLD = {"size": 0.1, "leverage": 10}
LIQUIDATION = {LONG: 90 / 0.98, SHORT: 110 / 1.02}


@both_sides
@pytest.mark.parametrize(
    ("stop", "candle", "reason", "pnl"),
    [
        pytest.param(None, "100/100/92.2/95", "open", -50, id="not reached"),
        pytest.param(None, "100/100/91.8/100", "liquidated", -100, id="reached"),
        pytest.param(None, "50", "liquidated", -100, id="a gap costs no more than the margin"),
        pytest.param(95, "100/100/50/100", "stop_loss", -50, id="a nearer stop comes first"),
        pytest.param(95, "94/94/50/50", "stop_loss", -60, id="an open between them"),
        pytest.param(95, "91", "liquidated", -100, id="an open beyond both"),
        pytest.param(85, "100/100/50/100", "liquidated", -100, id="a further stop"),
    ],
)
def test_liquidation(side, stop, candle, reason, pnl):
    run = side.play(TENFOLD | {"stop_loss": stop}, f"100 {candle}", maintenance_margin_pct=2)
    assert (ending(run)[0], only_trade(run)["pnl"], run.final_equity) == (
        reason,
        pytest.approx(pnl),
        pytest.approx(1000 + pnl),
    )
    if reason == "liquidated":
        assert (ending(run)[1], "liquidated" in codes(run)) == (pytest.approx(LIQUIDATION[side]), True)


@both_sides
def test_a_liquidation_that_takes_the_last_cash_ends_the_run(side):
    run = play({0: side.signal(leverage=10), 2: side.signal()}, side.candles("100 80 100 100"))
    assert (ending(run)[::2], run.final_equity, len(run.equity)) == (("liquidated", 1), 0, 4)


def rates(*stamps, symbol="A", rate=0.01):
    """A table with a payment at each of these minutes."""
    return pl.DataFrame({"time": list(map(at, stamps)), "symbol": symbol, "rate": rate})


@both_sides
@pytest.mark.parametrize("leverage", [None, 2])
@pytest.mark.parametrize(
    ("stamp", "close"),
    [
        pytest.param(0, None, id="at the entry's open"),
        pytest.param(0.5, 102, id="inside a candle"),
        pytest.param(1, 102, id="at its close"),
        pytest.param(1 + timedelta(milliseconds=5) / timedelta(minutes=1), 102, id="a little late"),
        pytest.param(2, 104, id="at the exit's open"),
        pytest.param(2.5, None, id="after it"),
    ],
)
def test_funding_is_charged_at_the_close_to_what_is_held(side, leverage, stamp, close):
    terms = {"stake_usd": 500 / (leverage or 1), "leverage": leverage, "minutes": 2}
    run = side.play(terms, "100/102/100/102 104 100", funding=rates(stamp - 60, stamp, stamp + 60))
    paid = side.sign * 5 * side.price(close) * 0.01 if close else 0
    trade = only_trade(run)
    assert (trade["funding_usd"], trade["pnl"], run.final_equity) == pytest.approx((paid, -paid, 1000 - paid))
    assert "funding_missing" not in codes(run)


def test_what_was_sold_inside_the_candle_pays_no_funding():
    run = LONG.play({"scale_out": {110: 0.6}}, "100/111/100/100", funding=rates(-59, 1, 61))
    assert only_trade(run)["funding_usd"] == pytest.approx(4)


def test_funding_moves_the_liquidation_price():
    candles = "100 100/100/95/100"
    assert ending(LONG.play(TENFOLD, candles))[0] == "open"
    run = LONG.play(TENFOLD, candles, funding=rates(-59, 1, 61, rate=0.05))
    assert ending(run) == ("liquidated", pytest.approx(95 / 0.995), 1)
    assert run.final_equity == pytest.approx(900)


def test_funding_is_never_zero_in_silence():
    assert "funding_missing" in codes(LONG.play(TENFOLD, "100 100"))
    assert "funding_missing" not in codes(LONG.play({}, "100 100"))
    run = play(ep.long(**TENFOLD), [table("100 100", symbol) for symbol in "AB"], funding=rates(-59, 1, 61))
    (warning,) = [warning for warning in run.warnings if warning.code == "funding_missing"]
    assert "for B on" in warning


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ({"leverage": 0.5}, "leverage must be from 1 to 125.*lower the size"),
        ({"leverage": 0}, "leverage"),
        ({"leverage": 126}, "leverage.*at most 125"),
        ({"risk_pct": 1}, "risk_pct needs a stop. Give one"),
        ({"risk_pct": 1, "trail_pct": 1, "trail_after_pct": 2}, "risk_pct needs a stop"),
        ({"risk_pct": 0, "stop_loss": 90}, "risk_pct"),
        ({"stake_usd": -5}, "stake_usd"),
        ({"stake_usd": float("nan")}, "stake_usd"),
        ({"size": 0.5, "stake_usd": 100}, "size.*stake_usd"),
        ({"trail_after_pct": 2}, "trail_after_pct.*trail_pct"),
        ({"stop_loss": 95, "scale_in_pct": {10: 0.1}}, "between the entry and the stop"),
        ({"scale_in_pct": {10: 5}}, "scale_in"),
        ({"take_profit_pct": {-5: 1}}, "take_profit_pct"),
    ],
    ids=str,
)
def test_a_bad_value_makes_the_signal_invalid_and_says_why(terms, advice):
    run = LONG.play(terms, "100")
    assert run.decisions["action"].to_list() == ["invalid"]
    assert run.decisions["reason"].str.contains(advice).all(), run.decisions["reason"][0]


@pytest.mark.parametrize(
    ("levels", "values", "advice"),
    [
        ({"leverage": 0.5}, {}, "leverage.*1"),
        ({"risk_pct": 1}, {}, "risk_pct needs a stop.*Set stop_loss_pct"),
        ({}, {"risk_pct": 1}, "risk_pct needs a stop"),
        ({"size": 0.5}, {"stake_usd": 100}, "both size and stake_usd. Keep one"),
        ({"on_opposite": "flip"}, {}, "on_opposite.*reverse"),
        ({"max_entries": 0}, {}, "max_entries"),
        ({}, {"exit_reason": "open"}, "Use another word"),
    ],
    ids=str,
)
def test_an_array_strategy_with_a_bad_value_is_refused(levels, values, advice):
    with pytest.raises(ep.InputError, match=advice):
        play_arrays({0: LONG.enter(**values)}, table("100"), levels)


@pytest.mark.parametrize(
    "values",
    [{"leverage": 0.5}, {"leverage": 0}, {"size": 0}, {"size": 1.5}, {"stop_loss": 0}, {"stake_usd": float("inf")}],
    ids=str,
)
def test_a_bad_value_in_an_array_makes_that_signal_invalid(values):
    run = play_arrays({0: LONG.enter(**values)}, table("100"))
    assert (counts(run)["invalid"], "invalid_signals" in codes(run)) == (1, True)


@pytest.mark.parametrize("params", [{}, {"leverage": 0.25, "risk_pct": 7}])
def test_a_strategy_may_have_parameters_of_its_own_named_like_newer_levels(params):
    seen = []

    @ep.array_strategy(take_profit_pct=2, stop_loss_pct=1)
    def own(candles, leverage: float = 3, risk_pct: float = 0.5):
        seen.append({"leverage": leverage, "risk_pct": risk_pct})
        return candles.close > 0

    trade = only_trade(ep.backtest(own, table("100"), params=params, fee_bps=0, slippage_bps=0))
    assert (trade["quantity"], trade["leverage"]) == (10, None)
    assert seen[0] == {"leverage": 3, "risk_pct": 0.5} | params


def test_a_symbol_can_have_its_own_slippage():
    candles = [table("100 100 100 100", symbol) for symbol in "AB"]
    own = {"A": {"slippage_bps": 100}}
    run = play(ep.long(stake_usd=250, minutes=1), candles, slippage_bps=10, instruments=own)
    prices = run.trades["symbol", "entry_price", "exit_price"].rows()[:2]
    assert prices == [("A", pytest.approx(101), pytest.approx(99)), ("B", pytest.approx(100.1), pytest.approx(99.9))]
