"""Trailing stops, break-even, scaling out, and exits by rule."""

import json

import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import LONG, SHORT, at, both_sides, ending, minute, only_trade

WIDE = {"stop_loss": 80, "take_profit": 150}


@pytest.mark.parametrize(("side", "stop"), [(LONG, 120 * 0.95), (SHORT, 80 * 1.05)])
def test_a_trailing_stop_follows_the_best_price_from_the_next_candle(side, stop):
    run = side.play(WIDE | {"trail_pct": 5}, "100 100/120/99/119 119/119/117/118 118/118/105/106")
    assert ending(run) == ("stop_loss", pytest.approx(stop), 3)


@both_sides
def test_a_trailed_stop_that_the_close_has_passed_fills_at_the_next_open(side):
    run = side.play(WIDE | {"trail_pct": 5}, "100/120/99/101 102/119/102/118")
    assert ending(run) == ("stop_loss", side.price(102), 1)


@both_sides
def test_a_wide_trail_does_not_loosen_the_stop(side):
    run = side.play(WIDE | {"stop_loss": 98, "trail_pct": 10}, "100/101/99/100 100/100/85/90")
    assert ending(run) == ("stop_loss", side.price(98), 1)


@both_sides
@pytest.mark.parametrize("feature", [{"trail_pct": 5}, {"breakeven_at_pct": 5}, {"scale_out": {110: 0.5}}])
def test_a_high_that_may_have_come_before_a_limit_fill_earns_nothing(side, feature):
    run = side.play(WIDE | {"entry": 97} | feature, "100/120/96/97 97/97/96/97")
    assert (ending(run)[0], run.final_equity) == ("open", pytest.approx(1000))


@both_sides
@pytest.mark.parametrize("costs", [{}, {"fee_bps": 30, "slippage_bps": 20}])
def test_break_even_covers_costs(side, costs):
    run = side.play(WIDE | {"breakeven_at_pct": 5}, "100 100/106/95/104 104/104/90/91", **costs)
    assert ending(run)[::2] == ("stop_loss", 2)
    assert run.final_equity == pytest.approx(1000)


@both_sides
@pytest.mark.parametrize(("high", "reason"), [(104.99, "open"), (105, "stop_loss")])
def test_break_even_needs_its_gain(side, high, reason):
    run = side.play(WIDE | {"breakeven_at_pct": 5}, f"100 100/{high}/100/104 104/104/90/91")
    assert ending(run)[0] == reason


@both_sides
def test_break_even_rounds_to_the_step_that_covers_costs(side):
    run = side.play(WIDE | {"breakeven_at_pct": 5}, "100/106/100/104 104/104/90/91", fee_bps=10, price_step=1)
    assert ending(run) == ("stop_loss", side.price(101), 1)


@both_sides
@pytest.mark.parametrize("parts", [{"scale_out": {120: 0.25, 110: 0.5}}, {"scale_out_pct": {10: 0.5, 20: 0.25}}])
@pytest.mark.parametrize(
    ("candles", "reason", "pnl"),
    [
        pytest.param("100/110/100/100", "open", 0, id="only touched"),
        pytest.param("100/111/100/100 100/111/100/100", "open", 50, id="sold once"),
        pytest.param("100/111/100/100 100/100/70/70", "stop_loss", 50 - 100, id="the rest is stopped"),
        pytest.param("100/121/79/100", "stop_loss", -200, id="the stop comes first"),
        pytest.param("100/151/100/100", "take_profit", 50 + 50 + 125, id="all in one candle"),
        pytest.param("160", "take_profit", 50 + 50 + 125, id="a gap pays each level and no more"),
    ],
)
def test_scaling_out(side, parts, candles, reason, pnl):
    run = side.play(WIDE | parts, f"100 {candles}")
    assert (ending(run)[0], only_trade(run)["pnl"]) == (reason, pytest.approx(pnl))
    assert run.final_equity == pytest.approx(1000 + pnl)


@both_sides
def test_parts_that_add_up_to_everything_close_at_their_average_price(side):
    run = side.play(WIDE | {"scale_out": {110: 0.7, 120: 0.2, 130: 0.1}}, "100 100/131/100/100")
    assert ending(run) == ("scale_out", side.price(114), 1)


def test_a_part_is_rounded_to_the_quantity_step():
    run = LONG.play(WIDE | {"scale_out": {110: 0.38}}, "100/111/100/100", quantity_step=1)
    assert run.final_equity == pytest.approx(1030)


@both_sides
@pytest.mark.parametrize(
    ("candle", "reason", "price"),
    [("104/160/70/100", "exit", 104), ("70", "stop_loss", 70), ("160", "take_profit", 150)],
)
def test_manage_closes_at_the_next_open(side, candle, reason, price):
    def manage(market, position):
        return ep.close() if position.minutes_open >= 2 else None

    assert ending(side.play(WIDE, f"100 103 {candle}", manage=manage)) == (reason, side.price(price), 2)


def test_an_exit_by_rule_pays_slippage():
    run = LONG.play(WIDE, "100 100", manage=lambda market, position: ep.close(), slippage_bps=100)
    assert ending(run) == ("exit", 99, 1)


@both_sides
def test_manage_tightens_the_stop_from_the_next_candle_and_never_loosens_it(side):
    def manage(market, position):
        return ep.move_stop(side.price(98 if position.minutes_open == 1 else 85))

    run = side.play(WIDE, "100/100/90/100 100 100/100/97/100", manage=manage)
    assert ending(run) == ("stop_loss", side.price(98), 2)


@both_sides
def test_a_stop_moved_past_the_price_cannot_lock_in_a_gain_that_never_was(side):
    run = side.play(WIDE, "100 100", manage=lambda market, position: ep.move_stop(side.price(140)))
    assert ending(run) == ("stop_loss", 100, 1)


def test_manage_is_asked_on_the_schedule_of_the_strategy():
    asked = []
    LONG.play(WIDE, "100 " * 7, every="2m", manage=lambda market, position: asked.append(minute(market.time)))
    assert asked == [2, 4, 6]


@both_sides
def test_manage_sees_the_position_and_the_trade_keeps_its_note(side):
    seen = []
    terms = WIDE | {"note": "dip", "features": {"rsi": 25}}
    run = side.play(terms, "100/104/100/104", manage=lambda market, position: seen.append(position))
    (position,) = seen
    assert (position.side, position.entry_time, position.entry_price) == (side.name, at(0), 100)
    assert (position.stop_loss, position.take_profit) == (side.price(80), side.price(150))
    assert (position.quantity, position.pnl, position.return_pct) == pytest.approx((10, 40, 4))
    trade = only_trade(run)
    assert (position.note, position.features) == (trade["note"], json.loads(trade["features"]))
    assert (position.note, position.features) == ("dip", {"rsi": 25})
