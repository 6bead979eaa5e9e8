"""Simulated candles in which each hour tends to follow the last, and a strategy that may or may not use that."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import edgeproof as ep
from benchmarks.comparison import autoregressive
from edgeproof.market.clock import parse_time
from edgeproof.trials.ledger import TrialLedger

START, SEAL = datetime(2025, 1, 1, tzinfo=UTC), "2025-01-31"
PARAMS = {"follow": True}


def candles(days=90, seed=0, symbol="AAA", drift=0.0, momentum=0.6):
    [moves] = 0.01 / (1 - momentum) * autoregressive(momentum, np.random.default_rng(seed), (1, 24 * 120)) + drift
    prices = 100 * np.exp(np.append(0, moves.cumsum()))[: 24 * days + 1]
    opens, closes = prices[:-1], prices[1:]
    times = [START + timedelta(hours=hour) for hour in range(24 * days)]
    columns = {"open": opens, "high": np.maximum(opens, closes), "low": np.minimum(opens, closes), "close": closes}
    return pl.DataFrame({"time": times, "symbol": symbol, **columns, "volume": 1e9})


@ep.strategy(every="1h")
def rules(
    market: ep.Market,
    follow: bool = False,
    seed: int = 0,
    size: float = 0.1,
    each: int = 4,
    minutes: int = 60,
    longs: float = 0.5,
):
    if market.time.hour % each:
        return None
    last = market.candles("1h", 1)
    up = last.close[0] > last.open[0] if follow else hash((seed, market.price)) % 997 < 997 * longs
    return (ep.long if up else ep.short)(size=size, minutes=minutes)


def seal(home="home", at=SEAL):
    with TrialLedger(home) as ledger:
        ledger.seal_from(parse_time(at, "seal"))
