"""Seeded strategies that mix every feature, in a shape that both the product and the reference can run."""

import math
from dataclasses import replace
from random import Random

import numpy as np

import edgeproof as ep
from edgeproof.market.candles.series import columns_of
from tests.strategies.signals.helpers import MIDNIGHT, minute
from tests.strategies.signals.reference import SIZES, Reference
from tests.strategies.signals.scenarios import FIRST, LAST, as_candles, random_markets

FLAGS = ("enter_long", "exit_long", "enter_short", "exit_short")
# Ruin is rare, and the called strategies of these seeds reach it.
RUINED = (131, 612)


def sometimes(random, chance, *choices):
    return random.choice(choices) if random.random() < chance else None


def some_size(random):
    return random.choice(
        [{}, {"size": 0.15}, {"size": 0.3}, {"size": 1}, {"stake_usd": 120}, {"risk_pct": 0.3}, {"risk_pct": 2}]
    )


def some_levels(random):
    """Terms that either form can give. The distances are odd, so that no level is halfway between two steps."""
    trail = sometimes(random, 0.3, 0.713, 2.317)
    return some_size(random) | {
        "stop_loss_pct": sometimes(random, 0.6, 1.213, 2.917, 6.119),
        "take_profit_pct": sometimes(random, 0.6, 1.511, 3.119, {0: 4.113, 3: 1.617, 7: 0.213}, {4: 0.817, 5: 2.119}),
        "minutes": sometimes(random, 0.4, 1, 6, 15),
        "trail_pct": trail,
        "trail_after_pct": trail and sometimes(random, 0.5, 0.411, 1.713),
        "breakeven_at_pct": sometimes(random, 0.2, 0.113, 1.117),
        "scale_out_pct": sometimes(random, 0.25, {0.613: 0.5}, {0.417: 0.3, 1.319: 0.7}),
        "scale_in_pct": sometimes(random, 0.3, {0.519: 0.2}, {0.413: 0.1, 1.017: 0.2, 2.219: 0.5}),
        "leverage": sometimes(random, 0.4, 1, 3, 20, 50),
    }


class Mixed:
    """Each answer depends on the seed, the symbol, the time and the last close alone."""

    def __init__(self, form, seed):
        self.form, self.seed, self.scale = form, seed, 1
        random = Random(f"mixed {form} {seed}")
        self.every = random.choice([1, 1, 1, 2, 5])
        self.levels = some_levels(random)
        self.on_opposite = random.choice(["ignore", "close", "reverse"])
        self.max_entries, self.max_open = random.choice([1, 1, 2, 4]), sometimes(random, 0.4, 1, 2)
        optional = ("exit_long", "exit_short", "stop_loss", "take_profit", "trail_stop", "rank", "tag", "exit_reason")
        self.arrays = ["enter_long", "enter_short", *(name for name in optional if random.random() < 0.4)]
        sizes = [name for name in SIZES if name in self.levels] or SIZES
        self.arrays += filter(None, [sometimes(random, 0.4, *sizes)])
        self.arrays += filter(None, [sometimes(random, 0.2, "leverage")])
        has_stop = self.levels["stop_loss_pct"] or "stop_loss" in self.arrays
        if not has_stop and (self.levels.get("risk_pct") or "risk_pct" in self.arrays):
            self.levels["stop_loss_pct"] = 2.917
        if (self.levels["stop_loss_pct"] or 100) < max(self.levels["scale_in_pct"] or [0]):
            self.levels["stop_loss_pct"] = 2.917
        self.manages = random.random() < 0.7
        self.funding, self.always_funded = random.random() < 0.6, random.random() < 0.5
        self.leaps = random.random() < 0.25
        own = {"price_step": 0.25, "quantity_step": 0.5, "min_order_usd": 140, "maker_fee_bps": 1, "taker_fee_bps": 25}
        self.settings = {
            "fee_bps": random.choice([0, 10]),
            "maker_fee_bps": sometimes(random, 0.5, 0, 3),
            "slippage_bps": random.choice([0, 5, 40]),
            "order_timeout_minutes": random.choice([2, 15]),
            "price_step": sometimes(random, 0.3, 0.07),
            "quantity_step": sometimes(random, 0.3, 0.07),
            "min_order_usd": sometimes(random, 0.3, 110),
            "maintenance_margin_pct": random.choice([0.5, 1.3]),
            "instruments": {"A": dict(random.sample(sorted(own.items()), random.choice([0, 0, 2, 5])))},
        }

    def __str__(self):
        return f"mixed-{self.form}-{self.seed}"

    def markets(self):
        markets = random_markets(self.seed)
        if self.leaps:
            # The price leaps tenfold, inside a candle or between two, which ruins a large short.
            rows, at = markets["A"], 60 + self.seed % 50
            rows[at + 1 :] = [(time, *(price + 900 for price in prices)) for time, *prices in rows[at + 1 :]]
            if self.seed % 2:
                time, open_, high, low, close = rows[at]
                rows[at] = (time, open_, high + 900, low, close + 900)
        return markets

    def rates(self, symbol):
        """By the candle at whose close each is due."""
        random = Random(f"{self.seed} {symbol}")
        return {time: random.uniform(-0.002, 0.004) for time in range(FIRST, LAST, 4)}

    def _dice(self, symbol, time):
        return Random(f"{self.seed} {symbol} {time}")

    def _signal(self, random, side, price):
        sign, terms = (1 if side == "long" else -1), some_levels(random)
        offset = random.choice([0, random.randint(-8, 8) / 4]) * self.scale
        entry = price + offset
        if random.random() < 0.3:
            terms |= {"stop_loss_pct": None, "stop_loss": entry - sign * random.randint(0, 20) / 4 * self.scale}
        if random.random() < 0.3:
            terms |= {"take_profit_pct": None, "take_profit": entry + sign * random.randint(0, 20) / 4 * self.scale}
        if random.random() < 0.1:
            terms |= {"scale_out_pct": None, "scale_out": {entry + sign * 0.75 * self.scale: 0.4}}
        return ep.Signal(side, entry=entry if offset else None, tag=random.choice(["", "a"]), **terms)

    def decide(self, symbol, time, price):
        random = self._dice(symbol, time)
        side = sometimes(random, 0.5, "long", "short")
        return side and self._signal(random, side, price)

    def manage(self, symbol, time, price, side):
        random, sign = self._dice(symbol, time), 1 if side == "long" else -1
        if not self.manages or random.random() < 0.6:
            return []
        stop = price - sign * random.randint(-2, 16) / 4 * self.scale
        target = price + sign * random.randint(-2, 16) / 4 * self.scale
        levels = {"stop_loss": sometimes(random, 0.3, stop), "take_profit": sometimes(random, 0.3, target)}
        add = ep.add(**some_size(random), **levels)
        return random.choice(
            [
                [ep.close(random.choice(["exit", "tired"]))],
                [ep.close("half", share=0.5)],
                [ep.move_stop(stop)],
                [ep.move_target(target)],
                [ep.move_stop(stop), ep.move_target(target), ep.close(share=0.3)],
                [add],
                [ep.close(share=0.25), add],
                [self._signal(random, "short" if side == "long" else "long", price)],
            ]
        )

    def row(self, symbol, time, price):
        """The array form's values for the candle that closes at `time`."""
        random = self._dice(symbol, time)
        row = {name: random.random() < (0.17 if name.startswith("enter") else 0.1) for name in FLAGS}
        sign = -1 if row["enter_short"] else 1
        row |= {
            "stop_loss": price - sign * random.randint(0, 20) / 4 * self.scale,
            "take_profit": price + sign * random.randint(0, 20) / 4 * self.scale,
            "size": random.choice([0.1, 0.4, 1]),
            "risk_pct": random.choice([0.2, 1.5]),
            "stake_usd": random.choice([90, 450]),
        }
        if random.random() < 0.1:
            row[random.choice(["stop_loss", "take_profit", "size", "risk_pct", "stake_usd"])] = math.nan
        row |= {
            "trail_stop": sometimes(random, 0.3, price - sign * random.randint(-1, 16) / 4 * self.scale),
            "leverage": random.choice([1, 4, 40]),
            "rank": random.randint(-1, 2),
            "tag": random.choice(["", "a", "b"]),
            "exit_reason": random.choice(["", "tired"]),
        }
        return {name: row[name] for name in self.arrays}

    def _signals(self, candles):
        opened = (candles.time - np.datetime64(MIDNIGHT.replace(tzinfo=None))) // np.timedelta64(1, "m")
        closes = zip((opened + self.every).tolist(), candles.close.tolist(), strict=True)
        rows = [self.row(candles.symbol, time, price) for time, price in closes]
        return ep.Signals(**{name: [row[name] for row in rows] for name in self.arrays})

    def _decide(self, market):
        return self.decide(market.symbol, int(minute(market.time)), market.price)

    def _manage(self, market, position):
        return self.manage(market.symbol, int(minute(market.time)), market.price, position.side)

    def strategy(self, **options):
        options["every"] = f"{self.every}m"
        if self.form == "call":
            return ep.strategy(**options | {"manage": self._manage})(self._decide)
        options |= {name: getattr(self, name) for name in ("on_opposite", "max_entries", "max_open")}
        return ep.array_strategy(**self.levels, **options)(self._signals)

    def _with_funding(self, candles, rows):
        rates = self.rates(candles.symbol)
        funding = np.array([rates.get(row[0], 0.0) for row in rows])
        return ep.Candles(replace(columns_of(candles), funding=funding, always_funded=self.always_funded))

    def run(self, markets=None, *, scale=1, **options):
        markets, self.scale = markets or self.markets(), scale
        data = as_candles(markets, scale)
        if self.funding:
            data = list(map(self._with_funding, data, markets.values()))
        return ep.backtest(self.strategy(), data, check_look_ahead=False, **self._scaled_settings(options))

    def _scaled_settings(self, options):
        def scaled(terms):
            terms = terms | ({"price_step": options["price_step"]} if "price_step" in options else {})
            return terms | {"quantity_step": (step := terms.get("quantity_step")) and step / self.scale}

        return scaled(self.settings) | {"instruments": {"A": scaled(self.settings["instruments"]["A"])}} | options

    def reference(self):
        markets, self.scale = self.markets(), 1
        funding = {symbol: self.rates(symbol) for symbol in markets} if self.funding else None
        return Reference(markets, self, self.settings, funding, self.always_funded)


class MixedWithRules(Mixed):
    """Adds what the reference leaves out: risk rules, and `manage` beside arrays."""

    def strategy(self):
        random = Random(f"rules {self.seed}")
        rules = [ep.max_daily_loss(5), ep.max_open_positions(2), ep.min_take_profit(0.9)]
        manage = sometimes(random, 0.5, self._manage)
        return super().strategy(risk=random.sample(rules, random.choice([0, 0, 1, 2])), manage=manage)
