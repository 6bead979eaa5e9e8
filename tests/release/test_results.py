"""Strategies that were written for the release give the trades, events and figures that they gave there."""

import pytest

from tests.release import cases
from tests.release.expectations import ANY_TEXT, as_released, load

pytestmark = pytest.mark.usefixtures("files")
BACKTESTS = load("backtests")


@pytest.mark.parametrize("name", BACKTESTS)
def test_a_backtest_gives_what_it_gave(name):
    assert not (found := as_released(BACKTESTS[name], cases.backtest(name))), found


def test_a_seed_gives_the_market_that_it_gave():
    assert not (found := as_released(load("simulations"), cases.simulations())), found


@pytest.mark.parametrize(
    ("then", "now", "found"),
    [
        ({"pnl": 1.0}, {"pnl": 1 + 1e-10, "new": 2}, ""),
        ({"why": ANY_TEXT}, {"why": "Other words."}, ""),
        ({"price": 2e-6}, {"price": 2.00001e-6}, ".price was 2e-06, and is 2.00001e-06"),
        ({"pnl": None}, {"pnl": 0.0}, ".pnl was None, and is 0.0"),
        ({"trades": [{"pnl": 1}]}, {"trades": [{}]}, ".trades[0].pnl is gone"),
        ({"trades": [1]}, {"trades": [1, 2]}, ".trades had 1 items, and has 2"),
    ],
)
def test_new_keys_rounding_and_wording_are_no_difference(then, now, found):
    assert as_released(then, now) == found
