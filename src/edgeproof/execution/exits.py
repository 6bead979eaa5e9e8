"""When an open position is sold, candle by candle."""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

from edgeproof.execution.account import LONG, Trade
from edgeproof.execution.exchange import Exchange
from edgeproof.execution.orders import Band, Order, beyond, price_of
from edgeproof.market.candles.view import Candle
from edgeproof.market.clock import NEVER

# Quote, quantity (None for all that is held), reason, and whether it was a resting limit.
Sale = tuple[float, float | None, str, bool]


def tenths_reached(entry: Any, goal: Any, price: Any) -> Any:
    """How many whole tenths of the way from `entry` to `goal` a price has come. Takes arrays too."""
    return ((price - entry) / (goal - entry) * 10 + 1e-9) // 1


@dataclass(slots=True)
class Exits:
    """The exits that a position was opened with, and how far they have moved."""

    side: int
    entry_price: float
    target: float
    first_stop: float
    stop: float
    parts: list[tuple[float, float]]  # price and quantity, nearest first
    expires: int
    trail: float | None
    breakeven_trigger: float | None
    note: str
    features: str | None
    signal_time: int
    best: float
    worst: float
    closing_from: int = NEVER  # `manage` wants it sold at the first open from then on
    ambiguous: bool = False
    ended_inside: bool = False

    @classmethod
    def of(cls, order: Order, trade: Trade, exchange: Exchange) -> Self:
        side, price = trade.side, trade.entry_price
        stop = price_of(order.stop, price, exchange)
        parts = []
        if order.parts:
            parts = [(price_of(level, price, exchange), share * trade.quantity) for level, share in order.parts]
            parts = [(level, exchange.round_quantity(quantity)) for level, quantity in parts]
            parts = sorted((part for part in parts if part[1] > 0), reverse=side != LONG)
        return cls(
            side,
            price,
            price_of(order.target, price, exchange),
            stop,
            stop,
            parts,
            NEVER if order.lifetime is None else trade.entry_time + ceil(order.lifetime - 1e-6),
            order.trail,
            None if order.breakeven_at is None else price * (1 + side * order.breakeven_at),
            order.note,
            order.features,
            order.placed,
            price,
            price,
        )

    def at_open(self, candle: Candle, *, just_filled: bool = False) -> list[Sale]:
        time, open_, _, _, _ = candle
        if not beyond(self.side, open_, self.stop):
            return [(open_, None, "stop_loss", False)]
        sales = self._targets_passed(open_)
        if just_filled:
            # No order was resting at those levels, so they can only be sold at market.
            return [(open_, quantity, reason, False) for _, quantity, reason, _ in sales]
        if time >= self.expires:
            sales.append((open_, None, "time_expired", False))
        elif time >= self.closing_from:
            sales.append((open_, None, "exit", False))
        return sales

    def inside(self, best: float, worst: float, extreme: float) -> list[Sale]:
        """`best` is the best price that surely came after the entry, and `extreme` the best in the candle."""
        if not beyond(self.side, worst, self.stop):
            self.ambiguous = beyond(self.side, extreme, self.target)
            return [(self.stop if beyond(self.side, extreme, self.stop) else extreme, None, "stop_loss", False)]
        return self._targets_passed(best)

    def _targets_passed(self, price: float) -> list[Sale]:
        side, parts = self.side, self.parts
        sales: list[Sale] = []
        while parts and beyond(side, price, parts[0][0]) and beyond(side, self.target, parts[0][0]):
            level, quantity = parts.pop(0)
            sales.append((level, quantity, "scale_out", True))
        if beyond(side, price, self.target):
            sales.append((self.target, None, "take_profit", True))
        return sales

    def reach(self, price: float) -> None:
        if self.side * (price - self.best) > 0:
            self.best = price
        elif self.side * (price - self.worst) < 0:
            self.worst = price

    def new_tenths(self, price: float) -> range:
        """The tenths of the way to the target, or to the first stop, that `price` is the first to reach."""
        entry = self.entry_price
        goal, before = (self.target, self.best) if self.side * (price - entry) > 0 else (self.first_stop, self.worst)
        if (goal - entry) * (price - entry) <= 0:
            return range(0)
        return range(int(tenths_reached(entry, goal, before)) + 1, min(int(tenths_reached(entry, goal, price)), 9) + 1)

    def follow(self, exchange: Exchange) -> None:
        """Moves the stop after a candle has closed, so that it applies from the next one."""
        if self.trail is not None:
            self.tighten(exchange.round_price(self.best * (1 - self.side * self.trail)))
        if self.breakeven_trigger is not None and not beyond(self.side, self.breakeven_trigger, self.best):
            self.breakeven_trigger = None
            breakeven = exchange.breakeven(self.side, self.entry_price)
            stop = exchange.round_price(breakeven)
            if exchange.price_step and beyond(self.side, breakeven, stop):
                stop = exchange.round_price(stop + self.side * exchange.price_step)
            self.tighten(stop)

    def tighten(self, stop: float) -> None:
        if self.side * (stop - self.stop) > 0:
            self.stop = stop

    def band(self, *, tenths: bool) -> Band:
        """With `tenths`, it also ends at the next tenth of the way to the target and to the stop."""
        ahead, behind = self.target, self.stop
        nearest, furthest = (min, max) if self.side == LONG else (max, min)
        if self.parts:
            ahead = nearest(ahead, self.parts[0][0])
        if self.trail is not None:
            ahead = nearest(ahead, self.best)
        if self.breakeven_trigger is not None:
            ahead = nearest(ahead, self.breakeven_trigger)
        if tenths:
            ahead = nearest(ahead, self._next_tenth(self.target, self.best))
            behind = furthest(behind, self._next_tenth(self.first_stop, self.worst))
        deadline = self.expires if self.closing_from == NEVER else 0
        return (behind, ahead, deadline) if self.side == LONG else (ahead, behind, deadline)

    def _next_tenth(self, goal: float, reached: float) -> float:
        entry = self.entry_price
        tenth: float = 10 if goal == entry else tenths_reached(entry, goal, reached) + 1
        return entry + (goal - entry) * (tenth - 1e-6) / 10
