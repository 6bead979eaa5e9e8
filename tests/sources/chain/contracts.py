"""The logs that Pons and Uniswap V4 emit, worked out longhand from their formulas."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from edgeproof.sources.chain import events
from edgeproof.sources.chain.settings import ChainSettings

KNOWN = ChainSettings(rpc_url="http://127.0.0.1")
FACTORY, HOOK, MANAGER, USDG = KNOWN.pons_factory, KNOWN.pons_hook, KNOWN.v4_pool_manager, KNOWN.usdg_address
ROUTER = "0x" + "77" * 20
ETHER, Q96, FULL_RANGE = 10**18, 2**96, 887_200


class Event(NamedTuple):
    emitter: str
    topics: list[str]
    data: str


def word(value):
    return f"{(int(value, 16) if isinstance(value, str) else value) % 2**256:064x}"


def event(emitter, topics, *data):
    return Event(emitter, ["0x" + word(topic) for topic in topics], "0x" + "".join(map(word, data)))


def wallet(number):
    return f"0xee{number:038x}"


def dollar_pool(number=1, *, hook=0, currencies=(events.ETH, USDG)):
    return event(MANAGER, [events.INITIALIZE, number, *currencies], 500, 10, hook, Q96, 0)


def dollar_swap(price, *, usd=5_000, pool=1, eth_first=True):
    amounts, root = [-int(usd / price * ETHER), usd * 10**6], math.sqrt(price * 1e-12)
    if not eth_first:
        amounts, root = amounts[::-1], 1 / root
    return event(MANAGER, [events.SWAP, pool, ROUTER], *amounts, int(root * Q96), 10**18, 0, 500)


@dataclass
class Coin:
    """Each method returns the logs of one transaction. `quote` and `tokens` are the true reserves."""

    number: int
    tax_bps: int = 200
    pair: str = events.ETH
    threshold: int = 42 * ETHER // 10
    liquidity: int = 0

    def __post_init__(self):
        self.address, self.curve = f"0x35{self.number:038x}", f"0xcc{self.number:038x}"
        self.pool, self.name = f"0xaa{self.number:062x}", f"robinhood:{self.address}"
        self.quote, self.tokens = self.threshold * 2 // 5, 10**27

    @property
    def price(self):
        return self.quote / self.tokens

    def launch(self, factory=FACTORY):
        return [event(factory, [events.LAUNCHED, self.address, self.curve, ROUTER], self.pair, 0, self.threshold)]

    def buy(self, paid, fee_bps=100):
        if self.liquidity:
            out = self._take(paid)
            return self._swap(-paid, out, self.address, out)
        fee, tax = paid * fee_bps // 10_000, paid * self.tax_bps // 10_000
        return [event(self.curve, [events.BUY, ROUTER, ROUTER], paid, self._take(paid - fee - tax), fee, tax)]

    def sell(self, tokens):
        gross = tokens * self.quote // (self.tokens + tokens)
        self.quote, self.tokens = self.quote - gross, self.tokens + tokens
        if self.liquidity:
            return self._swap(gross, -tokens, self.pair, gross)
        fee, tax = gross // 100, gross * self.tax_bps // 10_000
        return [event(self.curve, [events.SELL, ROUTER, ROUTER], tokens, gross - fee - tax, fee, tax)]

    def finish(self):
        last = self.buy((self.threshold * 7 // 5 - self.quote) * 10_000 // (9_900 - self.tax_bps))
        return [*last, event(FACTORY, [events.SWEPT, self.address], self.threshold, self.tokens)]

    def open_pool(self):
        self.quote, self.tokens = self.threshold, self.tokens * self.threshold // self.quote
        currencies = sorted([self.pair, self.address])
        return [
            event(MANAGER, [events.INITIALIZE, self.pool, *currencies], 0, 200, HOOK, self._sqrt_price(), 0),
            event(HOOK, [events.REGISTERED, self.pool], self.address, self.pair, ROUTER),
            *self.change_liquidity(math.isqrt(self.quote * self.tokens)),
        ]

    def change_liquidity(self, change, ticks=(-FULL_RANGE, FULL_RANGE)):
        self.liquidity += change
        return [event(MANAGER, [events.LIQUIDITY, self.pool, ROUTER], *ticks, change, 0)]

    def _take(self, net):
        out = net * self.tokens // (self.quote + net)
        self.quote, self.tokens = self.quote + net, self.tokens - out
        return out

    def _in_order(self, quote, tokens):
        return (quote, tokens) if self.pair < self.address else (tokens, quote)

    def _sqrt_price(self):
        first, second = self._in_order(self.quote, self.tokens)
        return math.isqrt(second * Q96**2 // first)

    def _swap(self, quote, tokens, currency, out):
        after = self._sqrt_price(), self.liquidity, 0, 0
        return [
            event(MANAGER, [events.SWAP, self.pool, ROUTER], *self._in_order(quote, tokens), *after),
            event(HOOK, [events.HOOK_FEE, self.pool], currency, out // 100, out * self.tax_bps // 10_000),
        ]
