"""What a fill costs, and how the exchange rounds it."""

from typing import NamedTuple

from edgeproof.execution.kernel.records import SymbolRow, TradeRow
from edgeproof.execution.positions import FAR, beyond, exists, nowhere, value

# Less than this share of an amount is what float arithmetic leaves behind.
DUST = 1e-9


def round_price(symbol: SymbolRow, price: float) -> float:
    if symbol.price_units == 0 or not exists(price):
        return price
    steps = round(price / (symbol.price_units / symbol.price_scale))
    return steps * symbol.price_units / symbol.price_scale


def round_quantity(symbol: SymbolRow, quantity: float) -> float:
    if symbol.quantity_units == 0:
        return quantity
    steps = quantity / (symbol.quantity_units / symbol.quantity_scale) * (1 + 1e-12) // 1
    return steps * symbol.quantity_units / symbol.quantity_scale


def level(symbol: SymbolRow, price: float, distance: float, fill: float, direction: int) -> float:
    """A level that was given as a price, as a distance from the fill, or not at all."""
    if price != 0:
        return round_price(symbol, price)
    return round_price(symbol, (1 + direction * distance) * fill) if distance != 0 else nowhere(direction)


def proceeds(trade: TradeRow, quantity: float, price: float, fee: float) -> float:
    return value(trade, price) * (quantity / trade.held) - quantity * price * fee


def fetched(trade: TradeRow, quantity: float, price: float, fee: float) -> float:
    """The cash from selling at `price`. Isolated margin is the most that can be lost."""
    cash = proceeds(trade, quantity, price, fee)
    return max(cash, 0.0) if trade.leverage else cash


def worth(symbol: SymbolRow, trade: TradeRow, quote: float) -> float:
    """What selling all of it at market would fetch."""
    return worth_at(valuation(symbol, trade), quote)


class Valuation(NamedTuple):
    """A position's worth is `fixed + per_quote * quote`, and at least `floor`."""

    fixed: float
    per_quote: float
    floor: float


def valuation(symbol: SymbolRow, trade: TradeRow) -> Valuation:
    per_quote = trade.held * (trade.side - symbol.taker_fee) * (1 - trade.side * symbol.slippage)
    return Valuation(value(trade, 0.0), per_quote, 0.0 if trade.leverage else -FAR)


def worth_at(valued: Valuation, quote: float) -> float:
    return max(valued.fixed + valued.per_quote * quote, valued.floor)


def breakeven(symbol: SymbolRow, trade: TradeRow) -> float:
    """The nearest stop that gives back what the entry cost."""
    side, fee = trade.side, symbol.taker_fee
    exact = trade.average * (1 + side * fee) / ((1 - side * fee) * (1 - side * symbol.slippage))
    stop = round_price(symbol, exact)
    if beyond(side, exact, stop):
        return round_price(symbol, stop + side * symbol.price_units / symbol.price_scale)
    return stop
