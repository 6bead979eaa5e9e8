from dataclasses import astuple

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, from_closes

DAY = 24 * 60
# From 6 January for 100 days. A rises 1% a day, and B falls 1% a day.
CANDLES = [
    from_closes(100 * rate ** np.arange(100), step=DAY, symbol=name) for name, rate in (("A", 1.01), ("B", 0.99))
]


def trading(**sides):
    """Stakes $100 on each tenth day, for one day."""

    @ep.array_strategy(stake_usd=100, minutes=DAY)
    def tenth_days(candles):
        return sides.get(candles.symbol, 0) * (np.arange(len(candles)) % 10 == 0)

    return ep.backtest(tenth_days, CANDLES, **FREE)


def test_the_gain_by_symbol_side_and_quarter():
    [result] = ep.compare(trading(A=1, B=1), trading(A=1, B=-1))
    found = result.breakdown
    assert [share.name for share in found.by_symbol] == ["B", "A"]
    assert [astuple(share)[1:] for share in found.by_symbol] == [pytest.approx(row) for row in ((-1, 1, 2), (1, 1, 0))]
    assert {share.name: share.gain_pct for share in found.by_side} == pytest.approx({"long": 1, "short": 1})
    assert [share.name for share in found.by_quarter] == ["2025 Q1", "2025 Q2"]
    assert found.by_quarter[0].gain_pct == pytest.approx(1.8)
    assert np.prod([1 + share.return_pct / 100 for share in found.by_quarter]) == pytest.approx(1.02)


@pytest.mark.parametrize(("old", "new"), [({}, {"A": 1}), ({"A": 1, "B": 1}, {"A": 1})])
def test_the_best_trades_are_wins_that_it_added_or_losses_that_it_avoided(old, new):
    [result] = ep.compare(trading(**old), trading(**new))
    assert (result.gain_pct, result.breakdown.gain_without_best_trades_pct) == pytest.approx((1, 0.5), abs=0.01)


def test_both_sides_stand_beside_cash_and_buy_and_hold():
    run = trading(B=1)
    found = ep.compare("hold", run)[0].breakdown
    assert astuple(found.candidate)[1:] == pytest.approx((run.return_pct, run.max_drawdown_pct, run.statistics.sharpe))
    assert (found.hold.return_pct, found.cash.return_pct) == (pytest.approx(run.benchmark_return_pct), 0)
    assert (found.by_symbol, found.gain_without_best_trades_pct) == ((), None)


def test_buy_and_hold_goes_on_after_the_candidates_ruin():
    candles = from_closes(100 * 1.02 ** np.arange(100), step=DAY)
    short, long = (
        ep.backtest(ep.array_strategy(lambda c, side=side: np.full(len(c), side)), candles) for side in (-1, 1)
    )
    assert short.final_equity == 0
    assert ep.compare(long, short)[0].breakdown.hold.return_pct == pytest.approx(long.benchmark_return_pct)
