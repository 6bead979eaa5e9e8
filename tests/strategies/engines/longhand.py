"""The documented accounting, worked hour by hour from raw rows. It shares no code with the package."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from math import copysign, prod

import polars as pl

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
FEE, SLIP, BRIDGE = 0.001, 0.0005, 0.0005
GAS = {"Ethereum": 5, "Arbitrum": 0.05, "Avalanche": 0.05, "Base": 0.03, "Optimism": 0.03, "Polygon": 0.02}
COINS = {"WETH": "ETH", "WBTC": "BTC", "CBBTC": "BTC", "TBTC": "BTC", "LINK": "LINK"}


def hours(start, end):
    return [start + n * HOUR for n in range((end - start) // HOUR)]


def cost(side):
    """Of a fill, as a share of its value at the quoted price."""
    return SLIP + FEE * (1 + side * SLIP)


@cache
def candles(folder, symbol):
    coin, _, perp = symbol.partition("-")
    rows = pl.read_parquet(folder / ("perp" if perp else "spot") / f"{coin}.parquet")
    return {row["time"]: row for row in rows.iter_rows(named=True)}


@cache
def funding(folder):
    rows = pl.read_parquet(folder / "funding.parquet").filter(pl.col("time").dt.year() >= 2025)
    return {(f"{coin}-PERP", time): rate for time, coin, rate in rows.select("time", "symbol", "rate").iter_rows()}


@dataclass
class Leg:
    quantity: float = 0.0  # negative for a short
    base: float = 0.0  # what the leg would be worth at a price of zero
    entry: float = 0.0


class Exchange:
    """Coins and perps. A coin is a long at a leverage of one that pays no funding."""

    def __init__(self, folder, cash):
        self.folder, self.cash, self.legs, self.parts = folder, cash, {}, Counter()

    def open(self, symbol, time):
        return candles(self.folder, symbol)[time]["open"]

    def close(self, symbol, time):
        return candles(self.folder, symbol)[time - HOUR]["close"]

    def worth(self, symbol, price):
        leg = self.legs.get(symbol, Leg())
        return leg.base + leg.quantity * price

    def fetch(self, symbol, price):
        quantity = self.legs[symbol].quantity
        return self.worth(symbol, price) - abs(quantity) * price * cost(-1 if quantity > 0 else 1)

    def equity(self, time):
        return self.cash + sum(self.fetch(symbol, self.close(symbol, time)) for symbol in self.legs)

    def hold(self, symbol, quantity, price, leverage=1):
        old = self.legs.get(symbol, Leg()).quantity
        side = 1 if quantity > old else -1
        fee = abs(quantity - old) * price * cost(side)
        margin = abs(quantity) * price / leverage
        self.cash += self.worth(symbol, price) - margin - fee
        self.parts["fees"] -= fee
        self.legs[symbol] = Leg(quantity, margin - quantity * price, price)
        if not quantity:
            del self.legs[symbol]

    def rebalance(self, time, weights, leverage=1):
        """Signed shares of equity, with costs on top. Sales come first, and purchases share what cash there is."""
        equity = self.cash + sum(self.worth(symbol, self.open(symbol, time)) for symbol in self.legs)
        purchases, needed, fixed = [], 0, 0
        for symbol, weight in weights.items():
            price, lever = self.open(symbol, time), leverage if "PERP" in symbol else 1
            if weight * self.legs.get(symbol, Leg()).quantity < 0:
                self.hold(symbol, 0, price)
            now, wanted = self.worth(symbol, price), abs(weight) * equity
            if wanted <= now:
                self.hold(symbol, weight * equity * lever / price, price, lever)
            else:
                purchases.append((symbol, now, wanted, price, lever))
                needed += (wanted - now) * (1 + lever * cost(1))
                fixed += abs(now * lever - abs(self.legs.get(symbol, Leg()).quantity) * price) * cost(1)
        share = min(1, (self.cash - fixed) / needed) if purchases else 0
        for symbol, now, wanted, price, lever in purchases:
            self.hold(symbol, copysign(now + share * (wanted - now), weights[symbol]) * lever / price, price, lever)

    def pay_funding(self, time):
        for symbol, leg in self.legs.items():
            paid = leg.quantity * self.close(symbol, time) * funding(self.folder).get((symbol, time), 0)
            leg.base -= paid
            self.parts["funding"] -= paid


class Pools:
    """Deposits, each a number of units. A unit of a pair is worth the geometric mean of its prices."""

    def __init__(self, folder, cash, earned_share, max_apy_pct):
        self.folder, self.earned_share, self.max_apy_pct = folder, earned_share, max_apy_pct
        self.purses, self.units, self.parts = Counter({None: cash}), {}, Counter()
        self.points = defaultdict(dict)
        for row in pl.read_parquet(folder / "pools.parquet").iter_rows(named=True):
            self.points[row["pool"]][row["time"]] = row

    def facts(self, pool):
        row = next(iter(self.points[pool].values()))
        return row["chain"], [COINS[token] for token in row["symbol"].split("-") if token in COINS]

    def price(self, pool, time, field):
        stamp = time if field == "open" else time - HOUR
        return prod(candles(self.folder, coin)[stamp][field] ** 0.5 for coin in self.facts(pool)[1])

    def fetch(self, pool, time, field):
        chain, coins = self.facts(pool)
        value = self.units[pool] * self.price(pool, time, field)
        return value * (1 - cost(-1) * len(coins) / 2) - GAS[chain]

    def equity(self, time, field):
        return self.purses.total() + sum(self.fetch(pool, time, field) for pool in self.units)

    def rebalance(self, time, weights):
        equity = self.purses.total() + sum(units * self.price(pool, time, "open") for pool, units in self.units.items())
        for pool in [pool for pool, weight in weights.items() if not weight]:
            self.purses[self.facts(pool)[0]] += self.fetch(pool, time, "open")
            self.parts["gas"] -= GAS[self.facts(pool)[0]]
            del self.units[pool]
        entering = {pool: self.facts(pool) for pool, weight in weights.items() if weight}
        swap = {pool: 1 + cost(1) * len(coins) / 2 for pool, (_, coins) in entering.items()}
        spare = self.purses.total() - sum(GAS[chain] for chain, _ in entering.values())
        spare -= BRIDGE * (self.purses.total() - self.purses[None])
        share = min(1, spare / (sum(weights[pool] * equity * swap[pool] for pool in entering) or 1))
        for pool, (chain, _) in entering.items():
            value = share * weights[pool] * equity
            owed = value * swap[pool] + GAS[chain]
            for purse in [chain, None, *self.purses]:
                toll = 0 if purse in (chain, None) else BRIDGE
                taken = min(owed, self.purses[purse] / (1 + toll))
                self.purses[purse] -= taken * (1 + toll)
                self.parts["bridging"] -= taken * toll
                owed -= taken
            self.parts["gas"] -= GAS[chain]
            self.units[pool] = value / self.price(pool, time, "open")

    def accrue(self, time):
        """For the hour that starts at `time`. A date's point is known the next midnight, and lasts three days."""
        today = time.replace(hour=0)
        for pool, units in self.units.items():
            dates = [today - n * DAY for n in range(1, 5) if time - (today - (n - 1) * DAY) < 3 * DAY]
            if point := next((self.points[pool][date] for date in dates if date in self.points[pool]), None):
                value = units * self.price(pool, time + HOUR, "close")
                apy = min(point["apy_pct"], self.max_apy_pct) / 100 * self.earned_share
                growth = (1 + apy * point["tvl_usd"] / (point["tvl_usd"] + value)) ** (1 / 8760)
                self.units[pool] *= growth
                self.parts["yield"] += value * (growth - 1)
