"""Strategies that fail, return the wrong thing, or are async."""

import asyncio

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, LONG, at, counts, ending, from_closes, table

PLAIN = {"stop_loss": 95, "take_profit": 110}
DATA = from_closes([100, 101, 102, 103])


@ep.strategy
def fragile(market):
    if market.price == 101:
        raise KeyError("rsi")


@ep.strategy
async def fragile_async(market):
    await asyncio.sleep(0)
    return fragile(market)


@pytest.mark.parametrize("strategy", [fragile, fragile_async])
def test_an_exception_stops_the_run_with_the_traceback_and_the_replay_time(strategy):
    with pytest.raises(ep.StrategyError, match=r'(?s)2025-01-06T00:02.*raise KeyError\("rsi"\)') as caught:
        ep.backtest(strategy, DATA)
    assert isinstance(caught.value.__cause__, KeyError)
    assert "trader.py" not in str(caught.value)


@pytest.mark.parametrize("strategy", [fragile, fragile_async])
def test_when_told_to_continue_an_exception_is_an_event_and_never_a_wait(strategy):
    events = []
    run = ep.backtest(strategy, DATA, on_error="continue", on_event=events.append)
    assert counts(run) == {"asked": 4, "waited": 3, "failed": 1}
    assert [(e.time, e.message) for e in events if e.type == "error"] == [(at(2), "KeyError: 'rsi'")]
    assert any("Errors in the strategy: 1" in warning for warning in run.warnings)


@pytest.mark.parametrize("answer", [1, False, "long", ep.close()])
def test_anything_but_a_signal_or_none_is_an_error(answer):
    with pytest.raises(ep.StrategyError, match=r"returns ep\.long"):
        ep.backtest(ep.strategy(lambda market: answer), DATA)


@pytest.mark.parametrize("count", [0, -1, 1.5])
def test_a_count_of_candles_must_be_whole_and_positive(count):
    with pytest.raises(ep.StrategyError, match="whole number"):
        ep.backtest(ep.strategy(lambda market: market.candles("1m", count)), DATA)


@pytest.mark.parametrize(
    "manage",
    [
        lambda market, position: 1 / 0,
        lambda market, position: True,
        lambda market, position: ep.move_stop(np.nan),
    ],
)
def test_a_failing_manage_stops_the_run_or_leaves_the_stop_working(manage):
    with pytest.raises(ep.StrategyError, match="2025-01-06T00:01"):
        LONG.play(PLAIN, "100 90", manage=manage)
    run = LONG.play(PLAIN, "100 90", manage=manage, on_error="continue")
    assert ending(run) == ("stop_loss", 90, 1)
    assert any("Errors in the strategy: 1" in warning for warning in run.warnings)


@pytest.mark.parametrize("inside_a_loop", [False, True])
def test_async_functions_run_on_one_event_loop(inside_a_loop):
    loops = set()

    async def leave(market, position):
        loops.add(asyncio.get_running_loop())
        return ep.close()

    @ep.strategy(manage=leave)
    async def patient(market):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return ep.long(**PLAIN) if len(market.candles("1m", 2)) and market.time == at(0) else None

    def backtest():
        return ep.backtest(patient, table("100 104"), **FREE)

    async def notebook():
        return backtest()

    run = asyncio.run(notebook()) if inside_a_loop else backtest()
    assert (ending(run), run.funnel["warming_up"], len(loops)) == (("exit", 104, 1), 1, 1)


def as_array_strategy(function):
    return ep.array_strategy(take_profit_pct=20, stop_loss_pct=10)(function)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda candles: np.zeros(len(candles) - 1), "one number for each of the 4 candles"),
        (lambda candles: None, "one number for each"),
        (lambda candles: ["long"] * len(candles), "one number for each"),
        (lambda candles: (candles.close == 101) * 0.5, "0.5 for the candle of 2025-01-06T00:01"),
        (lambda candles: np.full(len(candles), 257), "257 for the candle"),
        (lambda candles: np.full(len(candles), np.inf), "inf for the candle"),
    ],
)
def test_an_array_needs_one_side_for_each_candle(function, message):
    with pytest.raises(ep.InputError, match=message):
        ep.backtest(as_array_strategy(function), DATA)


def test_nan_in_an_array_is_a_wait():
    run = ep.backtest(as_array_strategy(lambda candles: np.where(candles.close > 101, -1, np.nan)), DATA)
    assert run.trades["side", "entry_time"].rows() == [("short", at(3))]


def test_an_exception_in_an_array_strategy_shows_the_traceback():
    with pytest.raises(ep.StrategyError, match=r"(?s)test_user_functions.*ZeroDivisionError"):
        ep.backtest(as_array_strategy(lambda candles: 1 / 0), DATA)
