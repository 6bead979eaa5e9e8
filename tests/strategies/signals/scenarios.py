"""Seeded markets with gaps, and seeded strategies that use every kind of order and exit."""

from dataclasses import dataclass
from random import Random

import numpy as np

import edgeproof as ep
from tests.strategies.signals.helpers import from_rows, minute

FIRST, LAST = -60, 140  # minutes, so that a midnight falls inside


def random_rows(random, first, last):
    """Prices are whole quarters, so they often land exactly on a level."""
    rows, close, time = [], 400, first
    while time < last:
        jump = random.randint(-16, 16) if random.random() < 0.15 else 0
        open_ = max(close + jump, 100)
        close = open_ + random.randint(-4, 4)
        reach = 16 if random.random() < 0.1 else 2
        high, low = max(open_, close) + random.randint(0, reach), min(open_, close) - random.randint(0, reach)
        rows.append((time, open_ / 4, high / 4, low / 4, close / 4))
        time += random.randint(2, 9) if random.random() < 0.06 else 1
    return rows


def random_markets(seed):
    random = Random(seed)
    return {
        symbol: random_rows(random, FIRST + random.randint(0, 12), LAST - random.randint(0, 12))
        for symbol in "ABC"[: 1 + seed % 3]
    }


def as_candles(markets, scale=1):
    return [
        from_rows([(time, *(price * scale for price in prices)) for time, *prices in rows], symbol)
        for symbol, rows in markets.items()
    ]


def plain_signal(random, price, scale=1):
    """A valid signal with a fixed stop and target, or None."""
    if random.random() < 0.5:
        return None
    side = random.choice([1, -1])
    offset = random.choice([0, random.randint(-8, 8) / 4]) * scale
    terms = {"minutes": random.choice([None, 1, 4, 15]), "size": random.choice([None, 0.3, 0.8, 1])}
    for name, sign in (("take_profit", side), ("stop_loss", -side)):
        distance = random.randint(1, 20) / 4
        if random.random() < 0.5:
            terms[name] = price + offset + sign * distance * scale
        else:
            terms[f"{name}_pct"] = distance
    return (ep.long if side > 0 else ep.short)(entry=price + offset if offset else None, **terms)


def moving_exits(random):
    return {
        "trail_pct": random.choice([None, None, 0.7, 2.3]),
        "breakeven_at_pct": random.choice([None, None, 0.1, 1.1]),
        "scale_out_pct": random.choice([None, None, {0.6: 0.5}, {0.4: 0.3, 1.3: 0.7}]),
    }


@dataclass(frozen=True)
class Scenario:
    form: str
    seed: int

    def __str__(self):
        return f"{self.form}-{self.seed}"

    def markets(self):
        return random_markets(self.seed)

    def run(self, markets=None, *, scale=1, **options):
        random = Random(f"terms {self.seed}")
        settings = {
            "fee_bps": random.choice([0, 10]),
            "slippage_bps": random.choice([0, 5, 30]),
            "order_timeout_minutes": random.choice([3, 20]),
            "price_step": random.choice([None, None, 0.05 * scale]),
            "quantity_step": random.choice([None, None, 0.07 / scale]),
            "on_error": "continue",
        }
        rules = [ep.max_daily_loss(3), ep.max_open_positions(2), ep.min_reward_risk(0.5)]
        shared = {
            "every": random.choice([None, None, "2m", "5m"]),
            "risk": random.sample(rules, random.randint(0, 2)),
            "manage": random.choice([None, None, self._manage]),
        }
        if self.form == "call":
            strategy = ep.strategy(**shared)(lambda market: self._ask(market, scale))
        else:
            levels = {"minutes": random.choice([None, 12]), "size": random.choice([None, 0.6])}
            levels |= moving_exits(random) | shared
            strategy = ep.array_strategy(take_profit_pct=3.1, stop_loss_pct=2.3, **levels)(self._sides)
        data = as_candles(markets or self.markets(), scale)
        return ep.backtest(strategy, data, **settings | options)

    def _dice(self, market):
        return Random(f"{self.seed} {market.symbol} {minute(market.time)}")

    def _ask(self, market, scale):
        random = self._dice(market)
        if random.random() < 0.05:
            raise RuntimeError("a passing fault")
        earlier, later = market.candles("5m", 2).close
        random.seed(random.random() + (later > earlier))
        signal = plain_signal(random, market.price, scale)
        return signal and signal._replace(**moving_exits(random))

    def _manage(self, market, position):
        random = self._dice(market)
        stop = ep.move_stop(market.price * random.uniform(0.97, 1.03))
        return random.choices([None, ep.close(), stop], [8, 1, 2])[0]

    def _sides(self, candles):
        dice = (candles.time.astype("datetime64[m]").astype(int) + self.seed) ** 2 % 1009
        return np.where(dice % 5 == 0, np.sign(candles.close - candles.open), 0)
