"""The benchmark that fits each engine."""

from collections.abc import Mapping

import numpy as np

from edgeproof.market.clock import HOUR, Floats, Times
from edgeproof.market.history.hourly import DOLLAR, POINT_LIFETIME, YEAR_HOURS
from edgeproof.results.builder import equity_frame
from edgeproof.results.run import Benchmark
from edgeproof.strategies.engines.costs import Costs
from edgeproof.strategies.engines.data import EngineData
from edgeproof.strategies.engines.engine import equal_shares
from edgeproof.strategies.engines.trader import EngineTrader


def benchmark(trader: EngineTrader, data: EngineData, times: Times, cash: float) -> Benchmark | None:
    if not len(times):
        return None
    engine, book = trader.engine, trader.book
    pools = [holding for holding in book.all_holdings if holding.kind == "lp"]
    name, growth = "Cash", np.ones(len(times))
    if engine.benchmark_kind == "largest_lender":
        name, growth = "Largest lending pool", largest_lender(data, times)
    elif engine.benchmark_kind == "first_pair" and pools:
        # The tokens of the pools that it entered first, from then on.
        since = pools[0].trade.entry_time
        coins = [coin for holding in pools if holding.trade.entry_time == since for coin in holding.coins]
        shares = {coin: coins.count(coin) / len(coins) for coin in coins if coin != DOLLAR}
        name, growth = "Holding its first pools' tokens", _holding(data, shares, since, times, book.costs)
    elif engine.benchmark_kind == "coins":
        markets = data.history.spot or data.history.perp
        listed = [coin for coin, columns in markets.items() if columns.time[0] <= data.first <= columns.time[-1]]
        shares = dict(engine.named_coins() or equal_shares(listed))
        growth = _holding(data, shares, data.first, times, book.costs)
        # An engine that names no coins may trade only one of those that are held here.
        name = "Buy and hold" if engine.named_coins() or len(shares) < 2 else f"Buy and hold, all {len(shares)} coins"
    return Benchmark(name, equity_frame(times, cash * growth))


def _holding(data: EngineData, shares: Mapping[str, float], since: int, times: Times, costs: Costs) -> Floats:
    """Each coin is bought at its first open from `since` on, and valued after the same costs."""
    growth, markets = np.ones(len(times)), data.history.spot or data.history.perp
    for coin, share in shares.items():
        columns = markets[coin]
        if (bought := int(np.searchsorted(columns.time, since))) < len(columns):
            rows = np.searchsorted(columns.close_time, times, side="right") - 1
            kept = (1 - costs.swap((coin,), -1)) / (1 + costs.swap((coin,), 1))
            growth += np.where(rows >= bought, share * (kept * columns.close[rows] / columns.open[bought] - 1), 0)
    return growth


def largest_lender(data: EngineData, times: Times) -> Floats:
    """In each hour, the APY of the dollar lending pool with the highest TVL, before any cost."""
    largest, apy_pct = np.zeros(len(times)), np.zeros(len(times))
    began = times - HOUR
    for series in data.hourly.pools.values():
        if series.coins == (DOLLAR,):
            known = np.asarray(series.known_at)
            rows = np.searchsorted(known, began, side="right") - 1
            tvl = np.asarray(series.tvl_usd)[rows]
            larger = (rows >= 0) & (began - known[rows] < POINT_LIFETIME) & (tvl > largest)
            largest[larger], apy_pct[larger] = tvl[larger], np.asarray(series.apy_pct)[rows[larger]]
    return np.cumprod((1 + apy_pct / 100) ** (1 / YEAR_HOURS), dtype=np.float64)
