"""Figures on recorded Bitcoin candles, from a separate plain implementation of the fill rules."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import talib

import edgeproof as ep


@ep.strategy(every="5m", risk=[ep.min_take_profit(pct=1), ep.min_reward_risk(2)])
def trend(market: ep.Market, lookback: int = 24) -> ep.Signal | None:
    price = market.price
    if price > market.candles("5m", lookback).close.mean():
        return ep.long(take_profit=price * 1.02, stop_loss=price * 0.99, minutes=360)
    return ep.short(take_profit=price * 0.98, stop_loss=price * 1.01, minutes=360)


@ep.array_strategy(take_profit_pct=2, stop_loss_pct=1)
def cross(candles: ep.Candles, fast: int = 20, slow: int = 100) -> np.ndarray:
    lead = talib.SMA(candles.close, fast) - talib.SMA(candles.close, slow)
    return np.append(False, (lead[:-1] <= 0) & (lead[1:] > 0))


@ep.strategy
def cross_by_call(market: ep.Market) -> ep.Signal | None:
    close = market.candles("1m", 101).close
    if close[-21:-1].mean() <= close[:-1].mean() and close[-20:].mean() > close[1:].mean():
        return ep.long(take_profit_pct=2, stop_loss_pct=1)
    return None


CROSS = ({"stop_loss": 65, "take_profit": 35, "open": 1}, 829.1358, 21.3573)


@pytest.mark.parametrize(
    ("strategy", "reasons", "equity", "drawdown"),
    [
        (trend, {"time_expired": 307, "stop_loss": 76, "take_profit": 21, "open": 1}, 297.9594, 70.3570),
        (cross, *CROSS),
        (cross_by_call, *CROSS),
    ],
    ids=["trend", "cross", "cross by call"],
)
def test_known_figures(real_data, strategy, reasons, equity, drawdown):
    run = ep.backtest(strategy, ep.read_candles(real_data / "candles" / "BTCUSDT_1m.parquet"))
    assert Counter(run.trades["reason"]) == reasons
    assert (run.final_equity, run.max_drawdown_pct) == pytest.approx((equity, drawdown), abs=5e-5)


EXAMPLES = [path for path in sorted((Path(__file__).parents[3] / "examples").glob("*.py")) if path.stem != "receiver"]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_run_on_recorded_history(real_data, path):
    # These two ask for candles shorter than the history's hours.
    by_minute = path.stem in ("cross", "trend")
    run = ep.backtest(path, real_data / ("candles/BTCUSDT_1m.parquet" if by_minute else "history"))
    assert len(run.trades) > 20
    assert run.trades["pnl"].sum() == pytest.approx(run.final_equity - 1000)
    assert "unchecked_signals" not in {warning.code for warning in run.warnings}
    assert (run.trades["funding_usd"] != 0).any() == (path.stem == "breakout")
