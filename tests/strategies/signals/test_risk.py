"""Signals that are invalid, and signals that a risk rule rejects."""

from math import inf, nan

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import LONG, both_sides, from_closes, minute, play, table

PLAIN = {"stop_loss": 95, "take_profit": 110}


@both_sides
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"stop_loss": 100}, "entry <"),
        ({"stop_loss": 105}, "entry <"),
        ({"take_profit": 100}, "entry <"),
        ({"entry": 94}, "entry <"),
        ({"entry": 110}, "entry <"),
        ({"stop_loss": nan}, "stop_loss"),
        ({"take_profit": inf}, "take_profit"),
        ({"entry": nan}, "entry"),
        ({"take_profit_pct": 2}, "only one"),
        ({"stop_loss": None, "stop_loss_pct": -1}, "stop_loss_pct"),
        ({"size": 0}, "size"),
        ({"size": 1.5}, "size"),
        ({"size": "half"}, "size"),
        ({"minutes": 0}, "minutes"),
        ({"trail_pct": -1}, "trail_pct"),
        ({"breakeven_at_pct": nan}, "breakeven_at_pct"),
        ({"scale_out": {115: 0.5}}, "between"),
        ({"scale_out": {99: 0.5}}, "between"),
        ({"scale_out": {103: 0.6, 105: 0.6}}, "add up"),
        ({"features": 3}, "features"),
    ],
)
def test_an_invalid_signal_is_counted_with_its_reason(side, change, reason):
    run = side.play(PLAIN | change, "100")
    assert (run.funnel["invalid"], len(run.trades)) == (1, 0)
    assert reason in run.tables["rejections"].rows["reason"].item()


@pytest.mark.parametrize(
    "signal",
    [
        ep.long(stop_loss=0, take_profit=110),
        ep.long(stop_loss_pct=100, take_profit=110),
        ep.short(stop_loss=105, take_profit_pct=100),
        ep.long(entry=-1, **PLAIN),
    ],
)
def test_every_price_must_be_positive(signal):
    assert play(signal, table("100")).funnel["invalid"] == 1


def test_an_unknown_side_is_not_traded_as_a_short():
    run = play(ep.Signal("buy", take_profit_pct=2, stop_loss_pct=1), table("100"))
    assert (run.funnel["invalid"], len(run.trades)) == (1, 0)


@pytest.mark.parametrize(
    ("rule", "price", "signal", "passes"),
    [
        (ep.min_take_profit(pct=1), 10, ep.long(take_profit=10.1, stop_loss=9), True),
        (ep.min_take_profit(pct=1), 10, ep.long(take_profit=10.09999, stop_loss=9), False),
        (ep.min_take_profit(pct=1), 10, ep.short(take_profit=9.9, stop_loss=11), True),
        (ep.min_take_profit(pct=1), 10, ep.short(take_profit=9.90001, stop_loss=11), False),
        (ep.min_take_profit(pct=1), 11, ep.long(entry=10, take_profit=10.1, stop_loss=9), True),
        (ep.min_take_profit(pct=0.3), 7, ep.long(take_profit_pct=0.3, stop_loss_pct=1), True),
        (ep.min_reward_risk(2), 1.1, ep.long(take_profit=1.3, stop_loss=1.0), True),
        (ep.min_reward_risk(2), 1.1, ep.long(take_profit=1.29999, stop_loss=1.0), False),
        (ep.min_reward_risk(2), 1.1, ep.short(take_profit=0.9, stop_loss=1.2), True),
        (ep.min_reward_risk(2), 1.1, ep.short(take_profit=0.9, stop_loss=1.20001), False),
        (ep.min_reward_risk(2), 1.25, ep.long(entry=1.1, take_profit=1.3, stop_loss=1.0), True),
        (ep.min_reward_risk(3), 7, ep.long(take_profit_pct=0.3, stop_loss_pct=0.1), True),
    ],
)
def test_a_signal_exactly_on_a_threshold_passes(rule, price, signal, passes):
    run = play({1: signal}, from_closes([price] * 2), risk=[rule])
    assert (run.funnel["rejected"], run.funnel["invalid"]) == (not passes, 0)


@pytest.mark.parametrize(("target", "rejected"), [(101.4, 1), (101.6, 0)])
def test_rules_see_rounded_prices(target, rejected):
    rule = ep.min_take_profit(pct=1.2 if rejected else 1.8)
    run = LONG.play(PLAIN | {"take_profit": target}, "100", risk=[rule], price_step=1)
    assert run.funnel["rejected"] == rejected


@pytest.mark.parametrize("minutes", [(0, 0, 0), (0, 1, 2)], ids=["together", "in turn"])
@pytest.mark.parametrize("most", [1, 2, 3])
def test_most_open_positions(most, minutes):
    script = dict.fromkeys(zip("ABC", minutes, strict=True), ep.long(**PLAIN))
    run = play(script, [table("100 100 100", symbol) for symbol in "ABC"], risk=[ep.max_open_positions(most)])
    assert (run.funnel["traded"], run.funnel["rejected"]) == (most, 3 - most)


@pytest.mark.parametrize(("pct", "entries"), [(5, [0, 3]), (4.999, [0, 24])])
def test_the_daily_loss_limit_holds_until_midnight(pct, entries):
    script = {hour * 60: ep.long(**PLAIN) for hour in (0, 3, 23, 24)}
    data = from_closes([100, 100, 95, *[100] * 24], first=-60, step=60)
    run = play(script, data, risk=[ep.max_daily_loss(pct)])
    assert [minute(time) / 60 for time in run.trades["entry_time"]] == entries


@pytest.mark.parametrize("skip", [True, False])
def test_the_days_loss_counts_from_what_an_open_position_was_worth_at_midnight(skip):
    signal = ep.long(stop_loss=50, take_profit=200, minutes=6)
    data = from_closes([100, 100, 110, 120, 118, 115, 112, 110, 110], first=-4)
    run = play({-3: signal, 4: signal}, data, risk=[ep.max_daily_loss(8)], skip=skip)
    assert run.tables["rejections"].rows["example"].to_list() == ["it is 8.333%"]


@pytest.mark.parametrize(
    ("answer", "passes"),
    [(None, True), (True, True), (np.True_, True), (False, False), (np.False_, False), ("late", False)],
)
def test_a_rule_passes_or_gives_a_reason(answer, passes):
    run = LONG.play(PLAIN, "100", risk=[lambda signal, market, account: answer])
    assert (run.funnel["traded"], run.funnel["rejected"]) == (passes, not passes)


def test_every_failing_rule_is_recorded_and_an_exception_rejects():
    @ep.risk_rule("Never on a Monday")
    def weekday(signal, market, account):
        return f"it is {market.time:%A}"

    def broken(signal, market, account):
        """Divides by the open positions"""
        return 1 / len(account.positions)

    run = LONG.play(PLAIN, "100", risk=[weekday, ep.min_take_profit(1), broken])
    monday, division = run.decisions["reason", "detail"].rows()
    assert monday == ("Never on a Monday", "it is Monday")
    assert division[0] == "Divides by the open positions"
    assert "ZeroDivisionError" in division[1]
    assert run.decisions["code"].to_list() == ["risk_rule", "risk_rule_error"]
    assert "risk_rule_errors" in [warning.code for warning in run.warnings]
    assert (run.funnel["rejected"], run.funnel["traded"]) == (1, 0)


def test_a_rule_sees_the_signal_as_prices_and_the_account_as_it_stands():
    seen = []
    signal = ep.long(take_profit_pct=10, stop_loss_pct=5)
    data = [table("100/104/100/104", "A"), table("100", "B")]
    play({("A", 0): signal, ("B", 1): signal}, data, risk=[lambda *given: seen.append(given)])
    signal, market, account = seen[-1]
    assert (signal.entry, signal.take_profit, signal.stop_loss) == pytest.approx((100, 110, 95))
    assert (market.symbol, account.cash, account.equity) == ("B", 500, 1020)
    assert [position.symbol for position in account.positions] == ["A"]


@pytest.mark.parametrize("rule", [ep.min_take_profit, ep.min_reward_risk, ep.max_open_positions, ep.max_daily_loss])
@pytest.mark.parametrize("value", [0, -1, nan])
def test_a_threshold_must_be_above_zero(rule, value):
    with pytest.raises(ep.InputError, match=rule.__name__):
        rule(value)
