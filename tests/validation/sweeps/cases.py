"""Strategies and markets for the sweep tests."""

from pathlib import Path

import numpy as np
import polars as pl

import edgeproof as ep

FREE = {"fee_bps": 0, "slippage_bps": 0}
GRID = {"lookback": [2, 4, 8, 16], "minutes": [120, 240]}

_MOMENTUM = """
import os, time
from pathlib import Path
import numpy as np
import edgeproof as ep

@ep.array_strategy(take_profit_pct=20, stop_loss_pct=20, minutes=180)
def momentum(candles, lookback: int = 4):
    {prelude}
    sides = np.zeros(len(candles))
    sides[lookback:] = np.sign(candles.close[lookback:] - candles.close[:-lookback])
    return sides
"""


def momentum(prelude="pass"):
    """Writes the strategy's file. `prelude` is a line that runs at each call."""
    Path("momentum.py").write_text(_MOMENTUM.format(prelude=prelude))
    return "momentum.py"


def random_walk(days=20, seed=0):
    return ep.simulate_candles(days, seed=seed, interval="1h")


def trending(days=60, seed=0, drift=0.003):
    """Hourly candles whose drift keeps its sign for two days at a time."""
    random = np.random.default_rng(seed)
    drift = np.repeat(random.choice([-drift, drift], days // 2), 48)
    close = 100 * np.exp(np.cumsum(drift + random.normal(0, 0.004, len(drift))))
    open_ = np.append(100, close[:-1])
    prices = {"open": open_, "high": np.maximum(open_, close), "low": np.minimum(open_, close), "close": close}
    return random_walk(days).to_frame().with_columns(pl.Series(name, values) for name, values in prices.items())
