"""What trading on an exchange costs, and how it rounds."""

import math
from decimal import Decimal

from edgeproof.execution.account import Fill, Trade
from edgeproof.execution.settings import Settings


class Exchange:
    """A fee on every fill, and slippage against the trader on every fill that is not a resting limit.

    A short sets aside its whole value, as a long does, so neither is leveraged.
    """

    __slots__ = ("fee", "price_step", "quantity_step", "slippage")

    def __init__(self, settings: Settings) -> None:
        self.fee = settings.fee_bps / 10_000
        self.slippage = settings.slippage_bps / 10_000
        self.price_step = settings.price_step
        self.quantity_step = settings.quantity_step

    def opening(self, side: int, quote: float, budget: float, *, resting: bool = False) -> Fill:
        price = quote if resting else quote * (1 + side * self.slippage)
        each = price * (1 + self.fee)
        quantity = self.round_quantity(budget / each)
        costs = quantity * (price * self.fee + abs(price - quote))
        return Fill(price, quantity, min(quantity * each, budget), costs)

    def closing(self, trade: Trade, quote: float, quantity: float, *, resting: bool = False) -> Fill:
        side = trade.side
        price = quote if resting else quote * (1 - side * self.slippage)
        cash = quantity * ((1 - side) * trade.entry_price + (side - self.fee) * price)
        return Fill(price, quantity, cash, quantity * (price * self.fee + abs(price - quote)))

    def worth(self, trade: Trade) -> tuple[float, float]:
        """What `closing` all of a trade fetches, as `fixed + per_quote * quote`, so that arrays can use it."""
        side = trade.side
        fixed = trade.held * (1 - side) * trade.entry_price
        return fixed, trade.held * (side - self.fee) * (1 - side * self.slippage)

    def breakeven(self, side: int, entry_price: float) -> float:
        """The quote at which a stop gives back exactly what the entry cost."""
        return entry_price * (1 + side * self.fee) / ((1 - side * self.fee) * (1 - side * self.slippage))

    def round_price(self, price: float) -> float:
        step = self.price_step
        return price if step is None else _multiple(round(price / step), step)

    def round_quantity(self, quantity: float) -> float:
        step = self.quantity_step
        return quantity if step is None else _multiple(math.floor(quantity / step * (1 + 1e-12)), step)


def _multiple(count: int, step: float) -> float:
    # In decimal, so that 3 steps of 0.1 are the 0.3 that the exchange prints.
    return float(count * Decimal(str(step)))
