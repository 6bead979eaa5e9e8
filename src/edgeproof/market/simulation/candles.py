"""A simulated market, for demos, tests and benchmarks."""

import numpy as np

from edgeproof.errors import InputError
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import DAY, Floats, parse_interval, parse_time

SIMULATION_START = parse_time("2025-01-01", "start")
_MOST_CANDLES = 20_000_000


def simulate_candles(
    days: float = 90,
    *,
    seed: int = 0,
    interval: str = "1m",
    symbol: str = "SIMULATED",
    volatility_pct: float = 50,
    edge: bool = False,
) -> Candles:
    """A seeded random walk with fat tails, and calm and wild spells. Runs on it are labelled as simulated.

    `volatility_pct` is yearly. No strategy has an edge on it, unless `edge` is true: then a large move on heavy volume
    tends to be undone over the next 12 candles.
    """
    step = parse_interval(interval)
    if not 2 <= days * DAY / step <= _MOST_CANDLES:
        raise InputError(f"{days} days of {interval} candles: a simulation has from 2 to {_MOST_CANDLES:,} candles.")
    count = round(days * DAY / step)
    random = np.random.default_rng(seed)
    time = SIMULATION_START + step * np.arange(count, dtype=np.int64)

    knots = np.arange(time[0], time[-1] + DAY, DAY // 2)
    mood = np.exp(np.interp(time, knots, random.normal(0, 0.35, len(knots))))
    spread = volatility_pct / 100 * np.sqrt(step / (365 * DAY)) * mood
    moves = spread * random.standard_t(5, count) * np.sqrt(3 / 5)
    above, below = spread * random.exponential(0.3, (2, count))
    crowd = random.lognormal(0, 0.5, count)
    volume = 100 * mood * crowd * (1 + np.abs(moves) / spread)
    if edge:
        panics = moves * ((np.abs(moves) > spread) & (crowd > 1.5))
        moves = moves - np.convolve(panics, [0] + [1 / 12] * 12)[:count]
    close: Floats = 100 * np.exp(np.cumsum(moves - spread**2 / 2))
    open_ = np.append(100.0, close[:-1])
    high, low = np.maximum(open_, close) * np.exp(above), np.minimum(open_, close) * np.exp(-below)
    return Candles(CandleColumns(symbol, step, time, open_, high, low, close, volume, simulated=True))
