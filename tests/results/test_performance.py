"""A run's figures, against the same sums done longhand."""

import math
import statistics
from itertools import pairwise

import numpy as np
import pytest

import edgeproof as ep
from edgeproof.results.performance import worst_drawdown
from tests.strategies.signals.helpers import FREE, at, both_sides, from_closes, play, table

DAY = 24 * 60
PLAIN = ep.long(stop_loss=95, take_profit=110)
HOLD = ep.long(stop_loss=1, take_profit=10_000)


def longhand_drawdown(equity, cash):
    top, worst = cash, 0.0
    for value in equity:
        top = max(top, value)
        worst = max(worst, 100 * (top - value) / top)
    return worst


@pytest.mark.parametrize(
    ("equity", "pct", "peak", "trough"),
    [([900, 950], 10, None, 0), ([1200, 900, 2000, 1600], 25, 0, 1), ([1100, 1000, 2000, 0], 100, 2, 3)],
)
def test_drawdown_counts_the_starting_cash_as_a_peak(equity, pct, peak, trough):
    assert worst_drawdown(np.array(equity, float), 1000) == (pytest.approx(pct), peak, trough)


def test_a_curve_that_never_falls_has_no_drawdown():
    assert worst_drawdown(np.array([1000.0, 1000, 1100]), 1000).pct == 0


@pytest.mark.parametrize("drift", [-1e-5, 0, 1e-5])
@pytest.mark.parametrize("length", [50, 32_768, 32_769, 140_000])
def test_drawdown_of_long_curves(length, drift):
    equity = 1000 * np.exp(np.random.default_rng(length).normal(drift, 1e-3, length).cumsum())
    pct, peak, trough = worst_drawdown(equity, 1000)
    assert pct == pytest.approx(longhand_drawdown(equity.tolist(), 1000))
    assert pct == pytest.approx(100 * (1 - equity[trough] / (1000 if peak is None else equity[peak])))


def test_a_peak_is_remembered_however_long_ago_it_was():
    equity = np.full(200_000, 1500.0)
    equity[[10, -10]] = 2000, 1000
    assert worst_drawdown(equity, 1000) == (50, 10, 199_990)


def test_trade_figures_count_closed_trades():
    win, loss = "100/111/100/100", "100/100/94/100"
    figures = play(dict.fromkeys(range(4), PLAIN), table(f"{win} {loss} {win} 100/109/100/109")).statistics
    assert figures.closed_trades == 3
    assert figures.win_rate_pct == pytest.approx(200 / 3)
    assert figures.expectancy_usd == pytest.approx((100 - 55 + 104.5) / 3)
    assert figures.profit_factor == pytest.approx(204.5 / 55)


def test_a_gain_smaller_than_its_costs_is_no_win():
    run = play(ep.long(stop_loss=95, take_profit=100.1), table("100/101/100/100"), fee_bps=10)
    assert (run.statistics.win_rate_pct, run.statistics.profit_factor) == (0, 0)


@both_sides
def test_a_trade_stopped_at_break_even_is_neither_a_win_nor_a_loss(side):
    terms = {"stop_loss": 80, "take_profit": 150, "breakeven_at_pct": 3}
    for price in range(96, 104):
        figures = side.play(terms, f"{price} 110 110/110/90/90", fee_bps=10, slippage_bps=5).statistics
        assert (figures.win_rate_pct, figures.profit_factor) == (0, None)


def test_undefined_figures_are_none():
    idle = play({}, from_closes([100] * 40, step=DAY)).statistics
    assert {idle.win_rate_pct, idle.expectancy_usd, idle.profit_factor, idle.breakeven_cost_bps} == {None}
    assert {idle.sharpe, idle.sortino} == {None}
    assert play(PLAIN, table("100/111/100/100")).statistics.profit_factor is None


def test_costs_are_fees_and_slippage_on_both_sides():
    run = play(PLAIN, table("100/100/94/94"), fee_bps=10, slippage_bps=100)
    quantity = 1000 / (101 * 1.001)
    assert run.statistics.costs_usd == pytest.approx(quantity * (1 + 0.95 + 0.001 * (101 + 94.05)))


def held_for(days, missing=()):
    """Buys at midnight and holds, on six-hour candles. Gives the run and the price at each midnight."""
    closes = [100, 100, *(100 * np.exp(np.random.default_rng(1).normal(0, 0.02, 4 * days - 1).cumsum()))]
    kept = [None if row in missing else close for row, close in enumerate(closes)]
    midnights = [next(filter(None, kept[row::-1])) for row in range(0, len(kept), 4)]
    return play(HOLD, from_closes(kept, first=-360, step=360), start=at(0)), midnights


@pytest.mark.parametrize("missing", [(), range(50, 63)], ids=["whole", "with a gap"])
@pytest.mark.parametrize("days", [30, 75])
def test_sharpe_and_sortino_come_from_daily_returns_on_a_365_day_year(days, missing):
    run, midnights = held_for(days, missing)
    returns = [after / before - 1 for before, after in pairwise(midnights)]
    yearly = statistics.mean(returns) * math.sqrt(365)
    downside = math.sqrt(sum(change**2 for change in returns if change < 0) / days)
    assert run.statistics.sharpe == pytest.approx(yearly / statistics.stdev(returns))
    assert run.statistics.sortino == pytest.approx(yearly / downside)


def test_ratios_are_withheld_under_30_days():
    figures = held_for(29)[0].statistics
    assert (figures.sharpe, figures.sortino) == (None, None)


@pytest.mark.parametrize("symbols", ["A", "AB"])
@pytest.mark.parametrize("size", [0.2, 0.5])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("costs", [FREE, {"fee_bps": 40, "slippage_bps": 5}], ids=["free", "dear"])
def test_a_rerun_at_the_break_even_cost_ends_about_where_it_began(symbols, size, side, costs):
    @ep.array_strategy(take_profit_pct=50, stop_loss_pct=50, minutes=3, size=size)
    def ride(candles):
        return np.full(len(candles), side)

    moves = np.random.default_rng(2).normal(side * 0.002, 0.004, (2, 300))
    data = [from_closes(100 * np.exp(moves[row].cumsum()), symbol=name) for row, name in enumerate(symbols)]
    cost = ep.backtest(ride, data, **costs).statistics.breakeven_cost_bps
    returns = [ep.backtest(ride, data, fee_bps=cost * k, slippage_bps=0).return_pct for k in (0.98, 1.02)]
    assert returns[0] > 0 > returns[1]


def test_a_strategy_that_loses_for_free_has_no_break_even_cost():
    assert play(PLAIN, table("100/100/94/94")).statistics.breakeven_cost_bps is None


@pytest.mark.parametrize(
    ("candles", "pct"),
    [
        pytest.param("100 " * 8, 80, id="still open"),
        pytest.param("100 100 90 " + "100 " * 5, 20, id="left at an open"),
        pytest.param("100 100 100/100/90/100 " + "100 " * 5, 30, id="left inside a candle"),
        pytest.param("100 - - - 90 100 100 100", 40, id="held through a gap"),
    ],
)
def test_time_in_position(candles, pct):
    assert play(PLAIN, table(candles)).time_in_position_pct == pytest.approx(pct)


@pytest.mark.parametrize(("second", "minutes", "pct"), [(1, 1, 40), (2, 4, 60), (5, 2, 60)])
def test_overlapping_positions_count_once(second, minutes, pct):
    script = {("A", 0): PLAIN._replace(minutes=4), ("B", second): PLAIN._replace(minutes=minutes)}
    run = play(script, [table("100 " * 8, symbol) for symbol in "AB"])
    assert run.time_in_position_pct == pytest.approx(pct)


def test_buy_and_hold_covers_the_same_period_and_pays_the_same_costs():
    run = play({}, table("80/90/80/90 100 120 500"), start=at(0), end=at(3), fee_bps=10, slippage_bps=5)
    assert run.benchmark_return_pct == pytest.approx(100 * (120 * 0.9995 * 0.999 / (80 * 1.0005 * 1.001) - 1))


def test_buy_and_hold_takes_equal_parts_of_each_symbol_from_its_first_candle():
    run = play({}, [from_closes([100, 110, 120, 150]), from_closes([10, 9], first=2, symbol="B")])
    assert run.benchmark.equity["equity"].to_list() == pytest.approx([1000, 1050, 1100, 1200])
