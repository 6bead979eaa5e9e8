"""How much is bought, on one account that several symbols share."""

import pytest
from polars.testing import assert_frame_equal

import edgeproof as ep
from tests.strategies.signals.helpers import (
    LONG,
    SHORT,
    both_sides,
    ending,
    minute,
    only_trade,
    play,
    scripted,
    table,
)

PLAIN = {"stop_loss": 95, "take_profit": 110}


def stakes(run):
    return {symbol: round(stake, 6) for symbol, stake in run.trades["symbol", "stake_usd"].rows()}


@both_sides
@pytest.mark.parametrize("size", [None, 1, 0.25])
def test_the_quantity_leaves_room_for_the_fee(side, size):
    run = side.play(PLAIN | {"size": size}, "100", cash=5000, fee_bps=20, slippage_bps=50)
    fill = 100 + side.sign * 0.5
    assert only_trade(run)["quantity"] == pytest.approx(5000 * (size or 1) / (fill * 1.002))


def test_costs_default_to_10_and_5_bps_and_an_open_position_is_valued_after_them():
    run = ep.backtest(scripted({0: ep.long(**PLAIN)}), table("100"))
    assert run.final_equity == pytest.approx(1000 / (100.05 * 1.001) * 99.95 * 0.999)
    assert run.statistics.costs_usd == pytest.approx(1000 - run.final_equity)


def test_gains_compound():
    run = play({0: ep.long(**PLAIN), 1: ep.long(**PLAIN)}, table("100/111/99/100 100"))
    assert run.trades["quantity"].to_list() == pytest.approx([10, 11])


def test_the_default_size_shares_equity_among_the_symbols():
    run = play(ep.long(**PLAIN), [table("100", symbol) for symbol in "ABCD"])
    assert stakes(run) == dict.fromkeys("ABCD", 250)


@both_sides
def test_size_is_a_share_of_equity_within_the_free_cash(side):
    run = play(side.signal(**PLAIN, size=0.7), [table("100", symbol) for symbol in "ABC"])
    assert stakes(run) == {"A": 700, "B": 300}
    assert run.funnel["cancelled"] == 1


def test_sizing_counts_open_gains_but_not_the_candle_of_the_fill():
    signal = ep.long(stop_loss=50, take_profit=300, size=0.25)
    data = [table("100/140/100/140 140/200/140/200", "A"), table("100 100", "B")]
    assert stakes(play({("A", 0): signal, ("B", 1): signal}, data)) == {"A": 250, "B": 275}


@pytest.mark.parametrize(("held", "waiting"), ["AB", "BA"])
@pytest.mark.parametrize("entry", [None, 99.5, 100.5])
@pytest.mark.parametrize(("candle", "stake"), [("100/111/99/100", None), ("111", 1100)])
def test_an_entry_spends_cash_from_an_exit_at_the_open_but_not_a_later_one(held, waiting, entry, candle, stake):
    script = {(held, 0): ep.long(**PLAIN, size=1), (waiting, 1): ep.long(**PLAIN, size=1, entry=entry)}
    run = play(script, [table(f"100 {candle}", held), table("100 100/101/99/100", waiting)])
    assert stakes(run).get(waiting) == stake


def test_a_fill_at_the_open_gets_the_cash_before_one_inside_the_candle():
    script = {("A", 0): ep.long(**PLAIN, size=1, entry=99.5), ("B", 0): ep.long(**PLAIN, size=1)}
    assert stakes(play(script, [table("100/101/99/100", symbol) for symbol in "AB"])) == {"B": 1000}


def test_the_order_in_which_symbols_are_given_does_not_decide_who_gets_the_cash():
    data = [table("100 104", "A"), table("100 97", "B")]
    signal = ep.long(**PLAIN, size=1)
    assert_frame_equal(play(signal, data).trades, play(signal, data[::-1]).trades)


def test_a_symbol_without_a_candle_keeps_its_last_price():
    run = play(ep.long(**PLAIN), [table("100 104 - 106", "A"), table("100 100 102", "B")])
    assert run.equity["equity"].to_list()[-4:] == pytest.approx([1000, 1020, 1030, 1040])


@pytest.mark.parametrize(("step", "quantity"), [(1, 9), (0.1, 9.7), (0.001, 9.708), (4, 8)])
def test_quantities_round_down_to_their_step(step, quantity):
    run = LONG.play(PLAIN, "103 104", quantity_step=step)
    assert only_trade(run)["quantity"] == quantity
    assert run.final_equity == pytest.approx(1000 + quantity)


def test_a_quantity_exactly_on_a_step_is_kept():
    assert only_trade(LONG.play(PLAIN, "100", cash=30, quantity_step=0.1))["quantity"] == 0.3


def test_less_than_one_step_is_no_trade():
    run = LONG.play(PLAIN, "100", quantity_step=11)
    assert (run.funnel["traded"], run.funnel["cancelled"], run.final_equity) == (0, 1, 1000)


@both_sides
def test_prices_round_to_their_step(side):
    run = side.play({"entry": 97.1, "stop_loss": 94.9, "take_profit": 103.3}, "100/100/96/98", price_step=0.5)
    levels = run.trades["entry_price", "stop_loss_price", "take_profit_price"].row(0)
    assert levels == tuple(map(side.price, (97, 95, 103.5)))


def test_a_stop_that_rounds_onto_the_entry_is_invalid():
    assert LONG.play(PLAIN | {"stop_loss": 99.8}, "100", price_step=1).funnel["invalid"] == 1


@pytest.mark.parametrize("skip", [True, False])
@pytest.mark.parametrize(
    ("stop", "candle"),
    [(105, "250"), (300, "100/250/100/100"), (300, "100/200/100/100"), (220, "100/250/100/100")],
)
def test_a_wiped_out_account_ends_the_run_at_zero(stop, candle, skip):
    signal = ep.short(stop_loss=stop, take_profit=50)
    run = play({0: signal, 3: signal}, table(f"100 {candle} 100 100 40"), skip=skip)
    assert (run.final_equity, run.max_drawdown_pct, minute(run.end)) == (0, 100, 2)
    assert only_trade(run)["pnl"] == pytest.approx(-1000)
    assert any("wiped out" in warning for warning in run.warnings)


def test_a_stop_that_comes_first_saves_the_account():
    run = SHORT.play(PLAIN, "100 100/100/-50/100 100")
    assert (ending(run), run.final_equity) == (("stop_loss", 105, 1), 950)


@pytest.mark.parametrize("skip", [True, False])
def test_a_short_that_loses_more_than_its_stake_draws_on_the_rest(skip):
    script = {("A", 0): ep.short(stop_loss=105, take_profit=90), ("B", 0): ep.long(**PLAIN)}
    run = play(script, [table("100 250 250", "A"), table("100 100 104", "B")], skip=skip)
    assert run.final_equity == pytest.approx(1000 - 750 + 20)


@pytest.mark.parametrize("skip", [True, False])
def test_a_wipe_out_is_seen_while_the_losing_short_has_no_candle(skip):
    script = {
        ("A", 0): ep.short(stop_loss=400, take_profit=50),
        ("B", 0): ep.long(stop_loss=10, take_profit=400),
    }
    data = [table("100 290 - - - 100", "A"), table("100 100 100 80 100 100", "B")]
    run = play(script, data, skip=skip)
    assert (run.final_equity, minute(run.end)) == (0, 4)
