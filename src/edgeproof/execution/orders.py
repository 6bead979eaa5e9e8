"""From a signal to an order, and from an order to its fill.

Every rule is written once, for a long; multiplying by `side` mirrors it for a short.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from pydantic_core import to_json

from edgeproof.execution.account import LONG, SHORT
from edgeproof.execution.exchange import Exchange
from edgeproof.execution.signal import Signal
from edgeproof.market.candles.view import Candle
from edgeproof.market.clock import MINUTE, NEVER
from edgeproof.notices import Notice

# Prices this close, as a share of their size, are the same price: 100 * 1.15 is 115, whatever floats say.
SAME = 1e-12

# Nothing happens while prices stay strictly between the first two, in candles that open before the third.
Band = tuple[float, float, int]

# A fixed price, plus a multiple of the fill price. One of the two is zero.
Level = tuple[float, float]


class InvalidSignalError(Exception):
    """The signal cannot be traded. `reason` is the same for all signals with this fault."""

    def __init__(self, reason: Notice, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


def beyond(side: int, price: float, level: float) -> bool:
    """Whether `price` is above `level` for a long, or below it for a short."""
    return side * (price - level) > SAME * level


@dataclass(slots=True)
class Order:
    """A checked signal that waits for its fill."""

    side: int
    kind: Literal["market", "limit", "breakout"]
    entry: float
    target: Level
    stop: Level
    parts: list[tuple[Level, float]]
    size: float | None
    lifetime: float | None
    trail: float | None
    breakeven_at: float | None
    note: str
    features: str | None  # as JSON, so that later changes to the user's objects cannot reach it
    placed: int
    expires: int
    ready: int  # it cannot fill in a candle that opened before this

    def band(self) -> Band:
        if self.kind == "market":
            return 0.0, inf, 0
        from_above = (self.kind == "limit") == (self.side == LONG)
        return (self.entry, inf, self.expires) if from_above else (0.0, self.entry, self.expires)

    def fill(self, candle: Candle) -> tuple[float, bool] | None:
        """The quote at which it fills in this candle, if it does, and whether that is at the open."""
        _, open_, high, low, _ = candle
        side, entry = self.side, self.entry
        if self.kind == "market":
            return open_, True
        best, worst = (high, low) if side == LONG else (low, high)
        if self.kind == "limit":
            return (entry, beyond(side, entry, open_)) if beyond(side, entry, worst) else None
        if beyond(side, entry, best):
            return None
        return (entry, False) if beyond(side, entry, open_) else (open_, True)


def price_of(level: Level, fill_price: float, exchange: Exchange) -> float:
    return exchange.round_price(level[0] + level[1] * fill_price)


def make_order(signal: Signal, price: float, now: int, timeout: int, exchange: Exchange) -> Order:
    """Checks and rounds a signal given at `price`."""
    if signal.side not in ("long", "short"):
        raise InvalidSignalError(Notice("invalid_side", "the side must be long or short"), f"side={signal.side}")
    side = LONG if signal.side == "long" else SHORT
    entry = price
    kind: Literal["market", "limit", "breakout"] = "market"
    if signal.entry is not None and abs(_positive("entry", signal.entry) - price) > SAME * price:
        entry = exchange.round_price(float(signal.entry))
        kind = "limit" if beyond(side, price, entry) else "breakout" if beyond(side, entry, price) else "market"

    target = _level("take_profit", signal.take_profit, signal.take_profit_pct, side)
    stop = _level("stop_loss", signal.stop_loss, signal.stop_loss_pct, -side)
    target_price, stop_price = price_of(target, entry, exchange), price_of(stop, entry, exchange)
    if not (beyond(side, target_price, entry) and beyond(side, entry, stop_price) and stop_price > 0 < target_price):
        order = "0 < stop < entry < target" if side == LONG else "0 < target < entry < stop"
        detail = f"entry {entry:.8g}, stop {stop_price:.8g}, target {target_price:.8g}"
        raise InvalidSignalError(Notice("invalid_levels", f"a {signal.side} needs {order}"), detail)

    parts = _parts(signal, side) if signal.scale_out or signal.scale_out_pct else []
    for level, _ in parts:
        part_price = price_of(level, entry, exchange)
        if not (beyond(side, part_price, entry) and beyond(side, target_price, part_price)):
            raise InvalidSignalError(
                Notice("invalid_scale_out", "a scale_out level must lie between the entry and the target"),
                f"{part_price:.8g}",
            )

    return Order(
        side,
        kind,
        entry,
        target,
        stop,
        parts,
        None if signal.size is None else _positive("size", signal.size, 1),
        None if signal.minutes is None else _positive("minutes", signal.minutes) * MINUTE,
        None if signal.trail_pct is None else _positive("trail_pct", signal.trail_pct, 100) / 100,
        None if signal.breakeven_at_pct is None else _positive("breakeven_at_pct", signal.breakeven_at_pct) / 100,
        str(signal.note or ""),
        None if signal.features is None else _as_json(signal.features),
        now,
        NEVER if kind == "market" else now + timeout,
        now,
    )


def with_prices(signal: Signal, order: Order, exchange: Exchange) -> Signal:
    """The signal as risk rules see it: its entry, target and stop are all rounded prices."""
    target, stop = (price_of(level, order.entry, exchange) for level in (order.target, order.stop))
    return signal._replace(
        entry=order.entry,
        take_profit=target,
        stop_loss=stop,
        take_profit_pct=100 * abs(target / order.entry - 1),
        stop_loss_pct=100 * abs(stop / order.entry - 1),
    )


def _positive(name: str, value: Any, most: float = 1e300) -> float:
    try:
        if 0 < value <= most:
            return float(value)
    except (TypeError, ValueError):
        pass
    limit = f" and at most {most}" if most < 1e300 else ""
    raise InvalidSignalError(
        Notice("invalid_number", f"{name} must be a finite number above zero{limit}"), f"{name}={value}"[:200]
    )


def _level(name: str, price: float | None, pct: float | None, direction: int) -> Level:
    if (price is None) == (pct is None):
        raise InvalidSignalError(Notice("invalid_levels", f"give exactly one of {name} and {name}_pct"))
    if price is not None:
        return _positive(name, price), 0.0
    return 0.0, 1 + direction * _positive(name + "_pct", pct) / 100


def _parts(signal: Signal, side: int) -> list[tuple[Level, float]]:
    try:
        levels = [(price, None, share) for price, share in dict(signal.scale_out or {}).items()]
        distances = [(None, pct, share) for pct, share in dict(signal.scale_out_pct or {}).items()]
    except (TypeError, ValueError):
        raise InvalidSignalError(
            Notice("invalid_scale_out", "scale_out takes {level: share of the position}, as in {105: 0.5}")
        ) from None
    parts = [
        (_level("scale_out", price, pct, side), _positive("a scale_out share", share, 1))
        for price, pct, share in [*levels, *distances]
    ]
    if sum(share for _, share in parts) > 1 + SAME:
        raise InvalidSignalError(Notice("invalid_scale_out", "scale_out shares must add up to 1 or less"))
    return parts


def _as_json(features: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    try:
        return to_json(dict(features), inf_nan_mode="null", fallback=plain).decode()
    except (TypeError, ValueError) as error:
        raise InvalidSignalError(
            Notice("invalid_features", "features must be a dict of plain values"), str(error)
        ) from None
