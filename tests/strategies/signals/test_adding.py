"""Adding to a position: by a further signal, by `ep.add`, and by a ladder of resting orders."""

import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import (
    LONG,
    SHORT,
    both_sides,
    codes,
    counts,
    ending,
    managed,
    only_trade,
    play,
    play_arrays,
)


# Each stake buys about one unit, so two at 100 and 90 average 95, or 105 for a short.
def ladder(side, **terms):
    return {"size": 0.1, "scale_in_pct": {10: side.price(90) / 1000}} | terms


def bought(run):
    trade = only_trade(run)
    return trade["entries"], round(trade["quantity"], 9), round(trade["entry_price"], 9)


@both_sides
@pytest.mark.parametrize(
    ("candle", "entries", "reason", "pnl"),
    [
        pytest.param("100/100/90/95", 1, "open", -5, id="only touched"),
        pytest.param("100/100/89/96", 2, "open", 2, id="passed"),
        pytest.param("85/96/85/96", 2, "open", 2, id="a gap gives no better price"),
        pytest.param("100/100/70/96", 2, "stop_loss", -30, id="it fills before the stop"),
        pytest.param("70", 2, "stop_loss", -50, id="and before a stop at the open"),
        pytest.param("100/111/89/96", 1, "take_profit", 10, id="the target comes first"),
        pytest.param("85/111/85/96", 2, "open", 2, id="but not before the open"),
        pytest.param("85/111/85/111", 2, "take_profit", 30, id="the close may pass it"),
    ],
)
def test_a_ladder(side, candle, entries, reason, pnl):
    run = side.play(ladder(side, stop_loss=80, take_profit=110), f"100 {candle}")
    assert (bought(run)[0], ending(run)[0], only_trade(run)["pnl"]) == (entries, reason, pytest.approx(pnl))


@both_sides
def test_an_order_that_the_open_has_passed_fills_before_an_exit_there(side):
    run = side.play(ladder(side, minutes=1), "100 85")
    assert (ending(run), only_trade(run)["pnl"]) == (("time_expired", side.price(85), 1), pytest.approx(-20))


@both_sides
@pytest.mark.parametrize(
    ("candle", "entries"), [("100/106/90/105", 1), ("100/106/90/91", 2), ("100/106/70/105", 2), ("102/106/90/105", 2)]
)
def test_a_low_that_may_have_come_before_a_breakout_buys_nothing(side, candle, entries):
    run = side.play({"entry": 102, "stop_loss": 80, "size": 0.1, "scale_in_pct": {5: 0.1}}, candle)
    assert bought(run)[0] == entries


def test_what_a_ladder_adds_counts_towards_ruin_in_the_same_candle():
    candles = LONG.candles("100 100/300/100/100")
    assert ending(play(ep.short(size=0.1), candles))[0] == "open"
    run = play(ep.short(size=0.1, scale_in_pct={10: 0.9}), candles)
    assert (ending(run)[0], run.final_equity) == ("wiped_out", 0)


@pytest.mark.parametrize(("side", "target"), [(LONG, 95 * 1.04), (SHORT, 105 * 0.96)])
def test_a_target_in_percent_follows_the_average_cost(side, target):
    run = side.play(ladder(side, take_profit_pct=4), "100 100/100/89/90 90/100/90/100")
    assert (bought(run), ending(run)) == ((2, 2, side.price(95)), ("take_profit", pytest.approx(target), 2))


@both_sides
@pytest.mark.parametrize("terms", [{"trail_pct": 1, "trail_after_pct": 2}, {"breakeven_at_pct": 2}])
def test_a_high_from_before_the_average_fell_is_no_gain(side, terms):
    assert ending(side.play(ladder(side, **terms), "100 100/100/89/90 90 90"))[0] == "open"


@pytest.mark.parametrize(("side", "stop"), [(LONG, 98 * 0.99), (SHORT, 102 * 1.01)])
def test_a_late_trail_starts_from_the_high_that_set_it_off(side, stop):
    terms = ladder(side, trail_pct=1, trail_after_pct=2)
    run = side.play(terms, "100 100/100/89/90 90/98/90/98 98/98/90/90")
    assert ending(run) == ("stop_loss", pytest.approx(stop), 3)


@both_sides
def test_manage_adds_at_the_next_open_and_sees_the_average_cost(side):
    seen = []

    def manage(market, position):
        seen.append((position.entries, position.quantity, position.entry_price))
        return ep.add(stake_usd=3 * side.price(120), stop_loss=side.price(105)) if position.minutes_open == 2 else None

    run = side.play({"size": 0.1}, "100 110 120 120/120/100/100", manage=manage)
    assert seen == [(1, 1, 100), (1, 1, 100), (2, 4, side.price(115))]
    assert (ending(run), run.final_equity) == (("stop_loss", side.price(105), 3), pytest.approx(960))


@both_sides
def test_an_order_to_add_is_cancelled_if_the_position_has_closed(side):
    run = side.play({"size": 0.1, "stop_loss": 90}, "100 80", manage=managed({1: ep.add()}))
    assert (bought(run)[0], counts(run)["cancelled"]) == (1, 1)


@both_sides
@pytest.mark.parametrize(("most", "average", "ignored"), [(1, 100, 2), (2, 105, 1), (3, 110, 0)])
def test_further_signals_add_up_to_max_entries(side, most, average, ignored):
    script = {time: side.enter(stake_usd=side.price(100 + 10 * time)) for time in range(3)}
    run = play_arrays(script, side.candles("100 110 120"), {"max_entries": most})
    assert (bought(run), run.funnel.get("ignored", 0)) == ((most, most, side.price(average)), ignored)


@both_sides
@pytest.mark.parametrize(("second", "stop"), [(95, 95), (80, 90)])
def test_a_further_signal_only_tightens_the_stop(side, second, stop):
    script = {0: side.enter(stop_loss=side.price(90)), 1: side.enter(stop_loss=side.price(second))}
    run = play_arrays(script, side.candles("100 100 100/100/70/70"), {"max_entries": 2, "size": 0.1})
    assert ending(run) == ("stop_loss", side.price(stop), 2)


def test_a_sale_leaves_the_average_cost_alone():
    """Short 10 at 100, cover 5 at 100, add 5 at 200, and cover all at 200."""
    manage = managed({1: ep.close(share=0.5), 2: ep.add(stake_usd=1000), 3: ep.close()})
    run = play(ep.short(stake_usd=1000), LONG.candles("100 100 200 200"), manage=manage, cash=10_000)
    trade = only_trade(run)
    assert (trade["quantity"], trade["pnl"], run.final_equity) == pytest.approx((15, -500, 9500))
    assert (trade["entry_price"], trade["exit_price"]) == pytest.approx((2000 / 15, 2500 / 15))


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ([ep.add(size=0.1), ep.add(size=0.3)], "Add up the sizes"),
        ([ep.short(), ep.add()], "or choose"),
        ([ep.close(share=0.5), ep.close(share=0.25)], "Add up the shares"),
    ],
)
def test_orders_from_manage_that_would_replace_each_other_are_refused(changes, advice):
    with pytest.raises(ep.StrategyError, match=advice):
        play(ep.long(size=0.1), LONG.candles("100 100 100"), manage=managed({1: changes}))


@pytest.mark.parametrize("levels", [{"max_entries": 2}, {"scale_in_pct": {5: 0.1}}], ids=["signal", "ladder"])
@pytest.mark.parametrize(("size", "entries"), [(None, 1), (0.1, 2)])
def test_a_first_entry_that_leaves_no_cash_to_add_with_gets_a_warning(levels, size, entries):
    run = play_arrays({0: LONG.enter(), 1: LONG.enter()}, LONG.candles("100 90 90"), levels | {"size": size})
    assert (bought(run)[0], "adds_without_cash" in codes(run)) == (entries, entries == 1)
