"""Runs that may not be what the strategy's author meant say so."""

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, LONG, both_sides, ending, from_closes, play, table


def codes(run):
    return {warning.code for warning in run.warnings}


@both_sides
@pytest.mark.parametrize("terms", [{"trail_pct": 5}, {"breakeven_at_pct": 5}])
@pytest.mark.parametrize(
    ("candles", "doubtful"),
    [
        pytest.param("100/115/99/114", True, id="the low may have come after the high"),
        pytest.param("100/101/100/101 112/115/112/114", False, id="the low is above the new stop"),
        pytest.param("100/115/99/115", False, id="the high came last"),
        pytest.param("100/115/99/99.5", False, id="the next open sells"),
    ],
)
def test_a_stop_moved_past_its_own_candles_low_is_doubted(side, terms, candles, doubtful):
    assert ("doubtful_trails" in codes(side.play(terms, f"100 {candles}"))) == doubtful


@pytest.mark.parametrize(("stop", "distant"), [(0.05, True), (9, True), (50, False), (None, False)])
def test_a_distance_given_as_a_stop_price_is_pointed_out(stop, distant):
    assert ("distant_stops" in codes(LONG.play({"stop_loss": stop}, "100 100"))) == distant


def test_an_order_whose_data_has_ended_is_pointed_out():
    markets = [from_closes([100, 100], first=-2), from_closes([100] * 9, first=-2, symbol="B")]
    run = play({("A", 0): ep.long()}, markets)
    assert (run.funnel["pending"], "data_ends_early" in codes(run)) == (1, True)


def always(candles):
    return np.ones(len(candles))


@pytest.mark.parametrize(("default", "chosen"), [(50, {0: 50, 1: 2}), ({0: 50, 9: 40}, "2"), (None, {"0": 2})])
def test_a_flat_target_and_a_table_replace_each_other(default, chosen):
    strategy = ep.array_strategy(always, take_profit_pct=default)
    run = ep.backtest(strategy, table("100 100/103/100/100"), params={"take_profit_pct": chosen}, **FREE)
    assert ending(run) == ("take_profit", 102, 1)


def test_a_malformed_table_gets_its_spelling():
    with pytest.raises(ep.InputError, match=r"take_profit_pct.*\{ 0 = 8, 720 = 4 \}"):
        ep.backtest(ep.array_strategy(always), table("100"), params={"take_profit_pct": "{0:3}"})
    with pytest.raises(ep.InputError, match=r"scale_in_pct takes \{distance: share\}"):
        ep.array_strategy(always, scale_in_pct=[1, 2])
