"""Positions without levels, exit signals, reversals, levels that vary, and more signals than slots."""

import math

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
    story,
    table,
)


@pytest.fixture(params=["call", "array"])
def enter(request):
    """Runs one entry at minute 0, in either form."""
    if request.param == "call":
        return lambda side, terms, candles, **settings: side.play(terms, candles, **settings)
    return lambda side, terms, candles, **settings: play_arrays(
        {0: side.enter()}, side.candles(candles), terms, **settings
    )


@both_sides
@pytest.mark.parametrize(
    ("terms", "reason", "pnl"),
    [({}, "open", 100), ({"stop_loss_pct": 5}, "stop_loss", -50), ({"take_profit_pct": 20}, "take_profit", 200)],
)
def test_a_level_may_be_left_out(enter, side, terms, reason, pnl):
    run = enter(side, terms, "100 100/150/50/110")
    assert (ending(run)[0], only_trade(run)["pnl"], only_trade(run)["ambiguous"]) == (reason, pytest.approx(pnl), False)


@pytest.mark.parametrize(
    ("rule", "terms", "lacking"),
    [(ep.min_take_profit(1), {"stop_loss": 90}, "target"), (ep.min_reward_risk(1), {"take_profit": 150}, "stop")],
)
def test_a_rule_that_needs_a_missing_level_rejects_the_signal(rule, terms, lacking):
    run = LONG.play(terms, "100", risk=[rule])
    assert run.decisions["action", "detail"].rows() == [("rejected", f"the signal has no {lacking}")]


@both_sides
@pytest.mark.parametrize(("given", "reason"), [({}, "exit"), ({"exit_reason": "tired"}, "tired")])
def test_an_exit_signal_sells_at_the_next_open(side, given, reason):
    script = {0: side.enter(), 1: side.other.exit(), 2: side.exit(**given)}
    assert ending(play_arrays(script, side.candles("100 101 104/110/90/95"))) == (reason, side.price(104), 2)


@both_sides
def test_manage_closes_a_share_of_what_is_held_and_names_its_reason(side):
    manage = managed({1: ep.close("half", share=0.5), 2: ep.close(share=0.2), 3: ep.close("tired")})
    run = side.play({}, "100 110 120 130", manage=manage)
    assert (ending(run)[0], only_trade(run)["pnl"]) == ("tired", pytest.approx(5 * 10 + 1 * 20 + 4 * 30))


@both_sides
def test_an_entry_with_its_own_exit_is_no_entry(side):
    assert story(play_arrays({0: side.enter() | side.exit()}, side.candles("100 100"))) == []


def test_both_entries_at_once_are_neither_and_get_a_warning():
    run = play_arrays({0: LONG.enter() | SHORT.enter()}, table("100 100"))
    assert (story(run), "conflicting_entries" in codes(run)) == ([], True)


@both_sides
@pytest.mark.parametrize("how", ["exit signal", "on_opposite", "manage"])
def test_a_reversal_spends_what_its_exit_freed_at_the_same_open(side, how):
    candles = side.candles("100 110")
    if how == "manage":
        run = play(side.signal(), candles, manage=managed({1: side.other.signal()}))
    elif how == "on_opposite":
        run = play_arrays({0: side.enter(), 1: side.other.enter()}, candles, {"on_opposite": "reverse"})
    else:
        run = play_arrays({0: side.enter(), 1: side.other.enter() | side.exit()}, candles)
    assert story(run) == [(side.name, 0, 1, "exit"), (side.other.name, 1, None, "open")]
    assert run.trades["stake_usd"].to_list() == pytest.approx([1000, 1100])


@both_sides
def test_an_opposite_signal_may_only_close(side):
    run = play_arrays({0: side.enter(), 1: side.other.enter()}, side.candles("100 110"), {"on_opposite": "close"})
    assert story(run) == [(side.name, 0, 1, "exit")]


@both_sides
def test_ignored_signals_are_counted_and_opposite_ones_get_a_warning(side):
    run = play_arrays({0: side.enter(), 1: side.enter(), 2: side.other.enter()}, side.candles("100 100 100"))
    assert (ending(run)[0], run.funnel["ignored"], run.funnel["ignored_opposite"]) == ("open", 2, 1)
    assert any("on_opposite" in warning for warning in run.warnings)


@both_sides
def test_a_reversal_closes_even_if_its_entry_is_refused(side):
    run = side.play({}, "100 100", manage=managed({1: side.other.signal(size=2)}))
    assert (story(run), run.funnel["invalid"]) == ([(side.name, 0, 1, "exit")], 1)


@both_sides
@pytest.mark.parametrize(
    ("candle", "reason", "price"), [("100/100/80/80", "stop_loss", 90), ("130", "take_profit", 120)]
)
def test_levels_sizes_and_tags_are_read_at_the_entry_signal(side, candle, reason, price):
    first = side.enter(stop_loss=side.price(90), take_profit=side.price(120), size=0.4, tag="dip")
    later = {"stop_loss": side.price(99), "take_profit": side.price(101), "size": 1, "tag": "late"}
    run = play_arrays({0: first, 1: later}, side.candles(f"100 {candle}"))
    assert ending(run) == (reason, side.price(price), 1)
    assert (only_trade(run)["stake_usd"], only_trade(run)["tag"]) == (pytest.approx(400), "dip")


@pytest.mark.parametrize(
    ("name", "fallback"), [("stop_loss", "stop_loss_pct"), ("take_profit", "take_profit_pct"), ("size", "size")]
)
def test_a_missing_value_falls_back_on_the_decorator_or_is_invalid(name, fallback):
    script = {0: LONG.enter(**{name: math.nan})}
    assert counts(play_arrays(script, table("100"), {fallback: 0.5}))["traded"] == 1
    assert counts(play_arrays(script, table("100")))["invalid"] == 1


@both_sides
def test_a_trail_stop_applies_from_the_next_candle_and_only_tightens(side):
    script = {0: side.enter(), 1: {"trail_stop": side.price(97)}, 2: {"trail_stop": side.price(80)}}
    run = play_arrays(script, side.candles("100/100/90/100 100 100 100/100/85/85"))
    assert ending(run) == ("stop_loss", side.price(97), 3)


@both_sides
def test_a_trail_stop_beside_the_entry_signal_guards_the_entry_candle_and_must_lie_below(side):
    candles = side.candles("100/100/90/100")
    assert ending(play_arrays({0: side.enter(trail_stop=side.price(97))}, candles)) == ("stop_loss", side.price(97), 0)
    assert counts(play_arrays({0: side.enter(trail_stop=side.price(101))}, candles))["invalid"] == 1


@both_sides
@pytest.mark.parametrize(
    ("candles", "price", "time"),
    [
        pytest.param("100 100/105/100/100 100/105/100/100", 104, 2, id="from its minute"),
        pytest.param("100 100/109/100/100", 108, 1, id="the first"),
        pytest.param("100 100 106", 104, 2, id="a gap pays the target"),
        pytest.param("100 100 109", 108, 2, id="the old target is checked first"),
        pytest.param("100 106 105", 105, 2, id="the last close had passed it"),
        pytest.param("100 106 103/107/103/107", 104, 2, id="and the open fell back"),
        pytest.param("100 - - 100/105/100/100", 104, 3, id="after missing candles"),
    ],
)
def test_a_target_that_shrinks(enter, side, candles, price, time):
    assert ending(enter(side, {"take_profit_pct": {0: 8, 2: 4}}, candles)) == ("take_profit", side.price(price), time)


@both_sides
@pytest.mark.parametrize(
    ("target", "candle", "price"), [(103, "100/104/100/100", 103), (130, "100/140/100/100", 130), (95, "98", 98)]
)
def test_manage_moves_the_target_either_way(side, target, candle, price):
    run = side.play({"take_profit": 110}, f"100 {candle}", manage=managed({1: ep.move_target(side.price(target))}))
    assert ending(run) == ("take_profit", side.price(price), 1)


@pytest.mark.parametrize(("side", "stop"), [(LONG, 103 * 0.98), (SHORT, 97 * 1.02)])
def test_a_trail_that_starts_late(enter, side, stop):
    terms = {"trail_pct": 2, "trail_after_pct": 3}
    run = enter(side, terms, "100/102.9/90/100 100/103/90/102 102/102/90/90")
    assert ending(run) == ("stop_loss", pytest.approx(stop), 2)


@both_sides
def test_a_trail_guards_the_entry_candle(enter, side):
    assert ending(enter(side, {"trail_pct": 2}, "100/110/97/105 105")) == ("stop_loss", side.price(98), 0)


@both_sides
@pytest.mark.parametrize(
    ("entry", "candle", "fill"),
    [(95, "100/110/90/105", 95), (95, "94/110/90/105", 95), (104, "100/110/97/105", 104), (104, "106/110/97/105", 106)],
)
def test_a_trail_guards_the_entry_candle_of_a_limit_or_a_breakout(side, entry, candle, fill):
    run = side.play({"entry": entry, "trail_pct": 2, "stop_loss": 80}, f"{candle} 105")
    assert ending(run) == ("stop_loss", pytest.approx(side.price(fill) * (1 - side.sign * 0.02)), 0)


def three(candles="100 100 100"):
    return [table(candles, symbol) for symbol in "ABC"]


@pytest.mark.parametrize(("ranks", "held"), [((1, 2, 3), "BC"), ((0, 0, 0), "AB"), ((math.nan, -5, -9), "BC")])
def test_the_highest_ranks_get_the_slots(ranks, held):
    script = {(symbol, 0): LONG.enter(rank=rank) for symbol, rank in zip("ABC", ranks, strict=True)}
    run = play_arrays(script, three(), {"max_open": 2})
    assert ("".join(sorted(run.trades["symbol"])), run.funnel["no_slot"]) == (held, 1)


def test_the_highest_rank_gets_the_cash():
    run = play_arrays({("A", 0): LONG.enter(rank=1), ("C", 0): LONG.enter(rank=2)}, three(), {"size": 0.7})
    assert dict(run.trades["symbol", "stake_usd"].rows()) == pytest.approx({"C": 700, "A": 300})


def test_an_exit_signal_frees_its_slot_for_the_same_open():
    script = {("C", 0): LONG.enter(), ("A", 1): LONG.enter(), ("A", 2): LONG.enter(), ("C", 2): LONG.exit()}
    run = play_arrays(script, three(), {"max_open": 1})
    assert (story(run), run.funnel["no_slot"]) == ([("long", 0, 2, "exit"), ("long", 2, None, "open")], 1)
