"""How many trades equal real freqtrade's under `fills="freqtrade"`, on four hourly coins.

The coins are those in EDGEPROOF_TEST_DATA, or else simulated ones.
"""

import os
import tempfile
from pathlib import Path

import edgeproof as ep
from tests.interop.freqtrade import parity

COINS = ("SOL", "BTC", "DOGE", "ETH")
HOURS = 3_000


def coins() -> dict[str, ep.Candles]:
    if not (folder := os.environ.get("EDGEPROOF_TEST_DATA")):
        print("  The coins are simulated.")
        return {coin: ep.simulate_candles(HOURS // 24, seed=seed, interval="1h") for seed, coin in enumerate(COINS)}
    return {coin: ep.read_candles(Path(folder, f"history/spot/{coin}.parquet"))[-HOURS - 500 : -500] for coin in COINS}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        names = list(parity.STRATEGIES)
        for name, found in zip(names, parity.agreements(names, coins(), folder), strict=True):
            gap_pct = 100 * abs(found.equity / found.real_equity - 1)
            print(f"  {name:<18} {found.equal:>5,} of {found.trades:>5,} trades equal, equity within {gap_pct:.3f}%")
