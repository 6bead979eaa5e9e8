"""The two places where a token trades. Amounts are in raw units, and prices are raw quote for a raw token."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

SUPPLY = 10**27
Q96 = 2**96

_DUST = 100_000  # In a smaller amount, rounding hides rates and prices.
_DRIFT = 1e-4
_FULL_RANGE_TICK = 800_000


class Swap(NamedTuple):
    quote: int  # what the market took in, so negative for a sale
    price_before: float | None


@dataclass(slots=True)
class BondingCurve:
    """Constant product. `quote` includes a virtual reserve, which is 40% of the real one at which the curve ends."""

    threshold: int
    quote: int
    tokens: int = SUPPLY
    fee_bps: int | None = None
    tax_bps: int | None = None
    swept: bool = False

    @classmethod
    def launch(cls, threshold: int) -> Self:
        return cls(threshold, threshold * 2 // 5)

    @property
    def price(self) -> float | None:
        """Unknown until a trade has confirmed the reserves."""
        return None if self.tax_bps is None else self.quote / self.tokens

    @property
    def progress(self) -> float:
        return min(max((self.quote - self._virtual) / self.threshold, 0), 1)

    @property
    def depth(self) -> float:
        return 0 if self.swept or self.progress > 1 - 1e-9 else self.quote

    @property
    def _virtual(self) -> int:
        return self.threshold * 2 // 5

    def buy(self, paid: int, tokens: int, fee: int, tax: int) -> Swap:
        return self._trade(paid - fee - tax, tokens, paid, fee, tax)

    def sell(self, tokens: int, received: int, fee: int, tax: int) -> Swap:
        gross = received + fee + tax
        return self._trade(-gross, -tokens, gross, fee, tax)

    def _trade(self, quote_in: int, tokens_out: int, gross: int, fee: int, tax: int) -> Swap:
        if min(abs(quote_in), abs(tokens_out)) >= _DUST:
            self._reconcile(quote_in, tokens_out)
            # The snipe tax of the first seconds is counted in the fee, so the lowest is the lasting one.
            rate = _bps(fee, gross)
            self.fee_bps = rate if self.fee_bps is None else min(self.fee_bps, rate)
            self.tax_bps = max(self.tax_bps or 0, _bps(tax, gross))
        before = self.price
        self.quote += quote_in
        self.tokens -= tokens_out
        return Swap(quote_in, before)

    def _reconcile(self, quote_in: int, tokens_out: int) -> None:
        """Buybacks move reserves unseen, as do trades before we came. But a trade fits only one point of a curve."""
        if math.isclose(quote_in * self.tokens, tokens_out * (self.quote + quote_in), rel_tol=_DRIFT):
            return
        product = self._virtual * SUPPLY
        self.quote = (math.isqrt(quote_in**2 + 4 * product * quote_in // tokens_out) - quote_in) // 2
        self.tokens = product // self.quote


@dataclass(slots=True)
class UniswapPool:
    """A Uniswap V4 pool. Only full-range liquidity counts: a narrow range would overstate depth many times over."""

    id: str
    quote_first: bool
    sqrt_price: int = 0  # until it opens
    liquidity: int = 0
    swap_fee_bps: float = 0
    fee_bps: int | None = None  # the hook's
    tax_bps: int | None = None
    last_quote: int = 0
    last_tokens: int = 0

    @property
    def price(self) -> float | None:
        return self._price_at(self.sqrt_price)

    @property
    def depth(self) -> float:
        return self.liquidity * math.sqrt(self.price or 0)

    def change_liquidity(self, lower_tick: int, upper_tick: int, change: int) -> None:
        if lower_tick <= -_FULL_RANGE_TICK and upper_tick >= _FULL_RANGE_TICK:
            self.liquidity = max(self.liquidity + change, 0)

    def swap(self, amount0: int, amount1: int, sqrt_price: int, liquidity: int, fee_millionths: int) -> Swap:
        """Amounts are the trader's: negative is paid."""
        before = self._price_at(sqrt_price + amount1 * Q96 // liquidity) if liquidity else None
        self.sqrt_price, self.swap_fee_bps = sqrt_price, fee_millionths / 100
        self.liquidity = min(self.liquidity, liquidity)
        self.last_quote, self.last_tokens = (amount0, amount1) if self.quote_first else (amount1, amount0)
        return Swap(-self.last_quote, before)

    def charge(self, fee: int, tax: int, *, in_quote: bool) -> None:
        """The hook's charge on the last swap. The highest rate is kept, since one that was let off says nothing."""
        if (amount := abs(self.last_quote if in_quote else self.last_tokens)) >= _DUST:
            self.fee_bps = max(self.fee_bps or 0, _bps(fee, amount))
            self.tax_bps = max(self.tax_bps or 0, _bps(tax, amount))

    def _price_at(self, sqrt_price: int) -> float | None:
        if sqrt_price <= 0:
            return None
        return (Q96 / sqrt_price if self.quote_first else sqrt_price / Q96) ** 2


def _bps(part: int, whole: int) -> int:
    return round(10_000 * part / whole)
