"""A simulated history for engines. Prices have no trend, while funding and APYs wander."""

import io

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.series import CandleColumns, Candles, columns_of
from edgeproof.market.clock import DAY, HOUR, TIME_TYPE, Floats
from edgeproof.market.history.files import History
from edgeproof.market.simulation.candles import SIMULATION_START, simulate_candles
from edgeproof.market.tables.table import SIMULATED_KEY

_COINS = ("BTC", "ETH", "SOL", "BNB", "XRP", "AVAX")
_CHAINS = ("Ethereum", "Base", "Arbitrum")
_PAIRS = ("WETH-USDC", "WBTC-USDC", "WBTC-WETH")


def simulate_history(days: int = 180, *, seed: int = 0, coins: int = 6, perps: int = 4, pools: int = 18) -> History:
    """A seeded history with every part. The coins borrow real names, and runs on it are labelled as simulated."""
    if not (2 <= days <= 3650 and 2 <= coins <= 200 and 1 <= perps <= 200 and 2 <= pools <= 2000):
        raise InputError("A simulated history has 2 to 3,650 days, 2 to 200 coins, 1 to 200 perps, 2 to 2,000 pools.")
    random, hours = np.random.default_rng(seed), 24 * days
    names = [*_COINS, *(f"SIM{number}" for number in range(max(coins, perps)))][: max(coins, perps)]
    common = simulate_candles(days, seed=int(random.integers(2**31)), interval="1h", volatility_pct=40).close / 100

    spot, perp, funding = {}, {}, []
    for number, name in enumerate(names):
        own = simulate_candles(
            days, seed=int(random.integers(2**31)), interval="1h", volatility_pct=min(20 + 12 * number, 80)
        )
        premium = _wander(random, hours, 10 * 24)
        if number < coins:
            spot[name] = _scaled(name, columns_of(own), common)
        if number < perps:
            perp[name] = _scaled(name, columns_of(own), common * (1 + 0.0005 * premium))
            rate = (0.08 + 0.12 * premium + 0.05 * random.normal(size=hours)) / (365 * 24)
            funding.append(pl.DataFrame({"symbol": name, "time": columns_of(own).close_time, "rate": rate}))

    points = []
    for number in range(pools):
        is_lp, chain = number % 2, _CHAINS[number // 2 % 3]
        symbol = _PAIRS[number // 6 % 3] if is_lp else "USDC"
        frame = pl.DataFrame(
            {
                "pool": f"simulated-{number:03}_{symbol}_{chain}",
                "time": SIMULATION_START + DAY * np.arange(days),
                "chain": chain,
                "symbol": symbol,
                "kind": "lp" if is_lp else "lending",
                "apy_pct": (18 if is_lp else 5)
                * np.exp(0.4 * _wander(random, days, 20) + random.normal(0, 0.15, days)),
                "tvl_usd": random.lognormal(17, 1) * np.exp(0.3 * _wander(random, days, 40)),
            }
        )
        # Some pools stop being reported.
        points.append(frame.head(int(random.integers(days // 2, days))) if number % 7 == 6 else frame)
    return History(
        dict(sorted(spot.items())),
        dict(sorted(perp.items())),
        pl.concat(funding).sort("symbol", "time"),
        pl.concat(points).sort("pool", "time"),
        simulated=True,
    )


def as_files(history: History) -> dict[str, bytes]:
    """A simulated history as the contents of a history folder."""
    frames = {
        f"{part}/{coin}": Candles(columns).to_frame()
        for part, markets in (("spot", history.spot), ("perp", history.perp))
        for coin, columns in markets.items()
    }
    for name, frame in (("funding", history.funding), ("pools", history.pools)):
        if frame is not None:
            frames[name] = frame.with_columns(pl.col("time").cast(TIME_TYPE))
    return {f"{name}.parquet": simulated_parquet(frame) for name, frame in frames.items()}


def simulated_parquet(frame: pl.DataFrame) -> bytes:
    """A Parquet file that readers label as simulated."""
    frame.write_parquet(buffer := io.BytesIO(), metadata={SIMULATED_KEY: "true"})
    return buffer.getvalue()


def _wander(random: np.random.Generator, count: int, memory: int) -> Floats:
    """Noise of unit size that forgets its past over about `memory` steps."""
    kernel = np.exp(-np.arange(4 * memory) / memory)
    noise = np.convolve(random.normal(size=count + len(kernel) - 1), kernel, "valid")
    return np.asarray(noise / np.linalg.norm(kernel), dtype=np.float64)


def _scaled(name: str, own: CandleColumns, factor: Floats) -> CandleColumns:
    open_, close = own.open * np.append(1.0, factor[:-1]), own.close * factor
    high = np.maximum(open_, close) * own.high / np.maximum(own.open, own.close)
    low = np.minimum(open_, close) * own.low / np.minimum(own.open, own.close)
    return CandleColumns(name, HOUR, own.time, open_, high, low, close, own.volume, simulated=True)
