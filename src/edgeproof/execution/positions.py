"""The accounting of spot and perp positions, and the rules for their stops and liquidation.

A position is a side, a quantity, an average cost and a margin. Each rule is written for a long, and multiplying by
`side` mirrors it for a short. The kernel compiles these functions, and the engines call them as they stand.
"""

from typing import Literal, Protocol

LONG, SHORT = 1, -1
SIDE_NAMES: dict[int, Literal["long", "short"]] = {LONG: "long", SHORT: "short"}

# Prices this close, as a share of their size, are the same price: 100 * 1.15 is 115, whatever floats say.
SAME = 1e-12
# A stop at break-even must not count as a win, or a loss, by rounding alone. This share of a stake is nothing.
NOISE = 1e-11
# A level that no price reaches. It is finite, so that sums with it are too.
FAR = 1e300


class Booked(Protocol):
    side: int
    held: float
    average: float  # the cost of one unit of what is held. A sale leaves it alone
    margin: float  # the cash that stands behind what is held

    # Totals over the position's life.
    quantity: float
    entry_price: float
    stake: float
    proceeds: float
    exit_value: float
    costs: float
    funding: float


def beyond(side: int, price: float, level: float) -> bool:
    """Whether `price` is above `level` for a long, or below it for a short."""
    return side * (price - level) > SAME * level


def nowhere(direction: int) -> float:
    """Stands for a missing level, above every price or below."""
    return FAR if direction > 0 else 0.0


def exists(level: float) -> bool:
    return 0 < level < FAR


def add(position: Booked, quantity: float, price: float, margin: float, paid: float, costs: float) -> None:
    """Books a purchase. `paid` is the cash that it took: its `margin` and its fees."""
    position.held += quantity
    position.quantity += quantity
    position.average += (price - position.average) * (quantity / position.held)
    position.entry_price += (price - position.entry_price) * (quantity / position.quantity)
    position.margin += margin
    position.stake += paid
    position.costs += costs


def reduce(position: Booked, quantity: float, price: float, received: float, costs: float) -> None:
    """Books a sale, which frees its share of the margin."""
    position.margin -= position.margin * (quantity / position.held)
    position.held -= quantity
    position.exit_value += price * quantity
    position.proceeds += received
    position.costs += costs


def value(position: Booked, price: float) -> float:
    """The margin plus the unrealised PnL."""
    return position.margin + position.side * position.held * (price - position.average)


def pnl(position: Booked, still_to_come: float) -> float:
    gain = position.proceeds + still_to_come - position.stake
    return gain if abs(gain) > NOISE * position.stake else 0.0


def pay_funding(position: Booked, price: float, rate: float) -> float:
    """Takes a payment out of the margin, and gives its amount. Longs pay a positive rate."""
    paid = position.side * position.held * price * rate
    position.margin -= paid
    position.funding += paid
    return paid


def liquidation_price(position: Booked, maintenance: float) -> float:
    """Where `value` falls to the share `maintenance` of what the position is worth."""
    side = position.side
    price = (position.average - side * position.margin / position.held) / (1 - side * maintenance)
    return max(price, 0.0)


def is_liquidated(side: int, first: float, stop: float, liquidation: float) -> bool:
    """For a price that starts at `first` and moves against a position: does liquidation come before the stop?"""
    return not (beyond(side, stop, liquidation) and beyond(side, first, liquidation))
