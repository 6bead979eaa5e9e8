"""When an order fills, and which exit closes the position."""

import pytest

from tests.strategies.signals.helpers import LONG, QUIET, SHORT, both_sides, ending, minute, only_trade, play

PLAIN = {"stop_loss": 95, "take_profit": 110}
LIMIT = {"entry": 97, "stop_loss": 90, "take_profit": 103}
BREAKOUT = {"entry": 102, "stop_loss": 95, "take_profit": 110}


@both_sides
@pytest.mark.parametrize(
    ("terms", "candles", "fill", "reason", "exit_price", "pnl"),
    [
        (PLAIN, "100/111/94/105", 100, "stop_loss", 95, -50),
        (PLAIN, "100/101/94/98 90/91/89/90", 100, "stop_loss", 95, -50),
        (PLAIN, f"{QUIET} 80/82/78/81", 100, "stop_loss", 80, -200),
        (PLAIN, f"{QUIET} 115/116/90/91", 100, "take_profit", 110, 100),
        (PLAIN, "100/110/99/104", 100, "open", None, 40),
        (PLAIN | {"minutes": 2}, f"{QUIET} 100/103/99/102 103/120/90/100", 100, "time_expired", 103, 30),
        (LIMIT, "102/104/96/98", 97, "open", None, 10.3093),
        (PLAIN | {"entry": 99}, "100/100/94/96", 99, "stop_loss", 95, -40.4040),
        (PLAIN | {"entry": 99}, "90/92/88/91", 99, "stop_loss", 90, -90.9091),
        (BREAKOUT | {"take_profit": 108}, "100/110/99/105", 102, "take_profit", 108, 58.8235),
    ],
)
def test_worked_cases(side, terms, candles, fill, reason, exit_price, pnl):
    run = side.play(terms, candles)
    trade = only_trade(run)
    assert (trade["side"], trade["entry_price"]) == (side.name, side.price(fill))
    assert ending(run)[:2] == (reason, side.price(exit_price))
    # The mirrored fill buys another quantity with the same cash.
    assert trade["pnl"] == pytest.approx(pnl * fill / side.price(fill), abs=1e-4)
    assert run.final_equity == pytest.approx(1000 + trade["pnl"])


@pytest.mark.parametrize(("side", "pnl"), [(SHORT, 98.0020), (LONG, 97.8022)])
def test_the_fee_is_paid_on_both_sides(side, pnl):
    run = side.play(PLAIN, "100/111/99/108", fee_bps=10)
    assert ending(run) == ("take_profit", side.price(110), 0)
    assert only_trade(run)["pnl"] == pytest.approx(pnl, abs=1e-4)


@both_sides
def test_an_open_position_counts_in_the_drawdown(side):
    run = side.play({"stop_loss": 50, "take_profit": 199}, "100/100/60/60 60/110/60/110")
    assert ending(run) == ("open", None, None)
    assert (run.final_equity, run.max_drawdown_pct) == pytest.approx((1100, 40))


@both_sides
@pytest.mark.parametrize(
    ("entry", "candles", "fill"),
    [
        pytest.param(None, "103/104/102/103", (0, 103), id="market"),
        pytest.param(100, "103/104/102/103", (0, 103), id="market, named by the price"),
        pytest.param(None, "- - 103", (2, 103), id="market after a gap"),
        pytest.param(97, "100/103/97/102", None, id="limit only touched"),
        pytest.param(97, f"{QUIET} 100/101/96.99/99", (1, 97), id="limit passed"),
        pytest.param(97, "94/95/93/94", (0, 97), id="limit gapped through"),
        pytest.param(102, "100/101.99/99/100", None, id="breakout not reached"),
        pytest.param(102, f"{QUIET} 100/102/99/100", (1, 102), id="breakout touched"),
        pytest.param(102, "105/106/101/104", (0, 105), id="breakout gapped through"),
    ],
)
def test_entries(side, entry, candles, fill):
    run = side.play({"entry": entry, "stop_loss": 90, "take_profit": 110}, candles)
    fills = [(minute(time), price) for time, price in run.trades["entry_time", "entry_price"].rows()]
    assert fills == ([(fill[0], side.price(fill[1]))] if fill else [])
    assert fill or run.final_equity == 1000


@both_sides
@pytest.mark.parametrize(
    ("minutes", "candle", "reason", "price", "ambiguous"),
    [
        pytest.param(None, "95/120/94/115", "stop_loss", 95, False, id="open at the stop"),
        pytest.param(1, "93/120/92/115", "stop_loss", 93, False, id="open below the stop, before time"),
        pytest.param(1, "111/112/90/91", "take_profit", 110, False, id="open above the target, before time"),
        pytest.param(None, "110/110/94/96", "stop_loss", 95, False, id="open at the target is not above it"),
        pytest.param(1, "101/120/90/100", "time_expired", 101, False, id="time, before high and low"),
        pytest.param(1.5, "101", "open", None, False, id="time not yet up"),
        pytest.param(None, "100/101/95/100", "stop_loss", 95, False, id="low at the stop"),
        pytest.param(None, "100/111/95/111", "stop_loss", 95, True, id="both levels"),
        pytest.param(None, "100/110.01/96/97", "take_profit", 110, False, id="high above the target"),
        pytest.param(None, "100/110/95.01/100", "open", None, False, id="neither"),
    ],
)
def test_the_first_exit_rule_that_applies_closes(side, minutes, candle, reason, price, ambiguous):
    run = side.play(PLAIN | {"minutes": minutes}, f"{QUIET} {candle}")
    assert ending(run) == (reason, side.price(price), price and 1)
    assert only_trade(run)["ambiguous"] == run.figures["ambiguous_exits"] == ambiguous
    assert any("both the stop and the target" in warning for warning in run.warnings) == ambiguous


@both_sides
@pytest.mark.parametrize(
    ("terms", "candle", "reason", "price"),
    [
        pytest.param(PLAIN, "115/120/90/100", "take_profit", 115, id="market above the target"),
        pytest.param(BREAKOUT, "115/120/90/100", "take_profit", 115, id="breakout above the target"),
        pytest.param(PLAIN, "90/120/89/100", "stop_loss", 90, id="market below the stop"),
        pytest.param(LIMIT, "105/106/96/98", "open", None, id="the open came before a limit fill"),
        pytest.param(BREAKOUT, "90/103/89/103", "stop_loss", 95, id="the open came before a breakout"),
        pytest.param(LIMIT, "100/105/96/103", "open", None, id="limit, close at the target"),
        pytest.param(LIMIT, "100/105/96/104", "take_profit", 103, id="limit, close above the target"),
        pytest.param(LIMIT, "96/105/95/100", "open", None, id="limit at the open, high above the target"),
        pytest.param(BREAKOUT, "100/111/99/100", "take_profit", 110, id="breakout, high above the target"),
    ],
)
def test_the_entry_candle(side, terms, candle, reason, price):
    assert ending(side.play(terms, candle))[:2] == (reason, side.price(price))


@both_sides
def test_after_a_limit_fill_the_next_candle_needs_only_its_high(side):
    assert ending(side.play(LIMIT, "100/101/96/98 98/104/98/99")) == ("take_profit", side.price(103), 1)


@both_sides
@pytest.mark.parametrize(
    ("terms", "candles", "entry", "exit_"),
    [
        pytest.param(PLAIN, "100/111/99/100", (100, True), (110, False), id="market to target"),
        pytest.param(LIMIT, "100/100/89/92", (97, False), (90, True), id="limit to stop"),
        pytest.param(BREAKOUT, "100/103/99/103 90", (102, True), (90, True), id="breakout to gap"),
        pytest.param(PLAIN, f"{QUIET} 115", (100, True), (110, False), id="gap over a resting target"),
        pytest.param(PLAIN, "115", (115, True), (115, True), id="filled beyond the target"),
        pytest.param(PLAIN | {"minutes": 1}, "100 104", (100, True), (104, True), id="expiry"),
    ],
)
def test_slippage_falls_on_every_fill_but_a_resting_limit(side, terms, candles, entry, exit_):
    trade = only_trade(side.play(terms, candles, slippage_bps=100))
    assert trade["entry_price"] == pytest.approx(side.price(entry[0]) * (1 + side.sign * entry[1] / 100))
    assert trade["exit_price"] == pytest.approx(side.price(exit_[0]) * (1 - side.sign * exit_[1] / 100))


@both_sides
def test_distances_count_from_the_fill_price(side):
    trade = only_trade(side.play({"take_profit_pct": 10, "stop_loss_pct": 5}, "104", slippage_bps=100))
    levels = trade["take_profit_price"] / trade["entry_price"], trade["stop_loss_price"] / trade["entry_price"]
    assert levels == pytest.approx((1 + side.sign * 0.1, 1 - side.sign * 0.05))


@both_sides
@pytest.mark.parametrize("pct", [7, 10, 13, 15, 29])
def test_float_noise_neither_passes_a_target_nor_spares_a_stop(side, pct):
    terms = {"take_profit_pct": pct, "stop_loss_pct": pct}
    assert ending(side.play(terms, f"100 100/{100 + pct}/100/100"))[0] == "open"
    assert ending(side.play(terms, f"100 100/100/{100 - pct}/100"))[0] == "stop_loss"


@both_sides
def test_minutes_count_from_the_fill_and_run_through_gaps(side):
    run = side.play(LIMIT | {"minutes": 2}, "100 100 100/100/96/98 98 - - 99")
    assert ending(run) == ("time_expired", side.price(99), 6)


@both_sides
@pytest.mark.parametrize(("entry", "candle"), [(97, "100/100/96/98"), (102, "100/103/100/101")])
@pytest.mark.parametrize("filler", ["100 ", "- "])
@pytest.mark.parametrize(
    ("settings", "opens", "fills"),
    [
        ({}, 119, True),
        ({}, 120, False),
        ({"order_timeout_minutes": 5}, 4, True),
        ({"order_timeout_minutes": 5}, 5, False),
    ],
)
def test_a_resting_order_cannot_fill_once_it_times_out(side, entry, candle, filler, settings, opens, fills):
    run = side.play(PLAIN | {"entry": entry}, "100 100 " + filler * (opens - 2) + candle, **settings)
    assert (run.funnel["traded"], run.funnel["cancelled"]) == (fills, not fills)


def test_the_time_out_counts_from_the_asking_not_from_the_last_candle():
    signal = LONG.signal(**LIMIT)
    run = play({5: signal}, LONG.candles("100 100 - - - 100 100 96"), every="5m", order_timeout_minutes=3)
    assert minute(only_trade(run)["entry_time"]) == 7
