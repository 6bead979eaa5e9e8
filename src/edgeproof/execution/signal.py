"""What a strategy says: an entry, or a change to an open position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

ScaleOut = Mapping[float, float] | Sequence[tuple[float, float]]


class Signal(NamedTuple):
    """A wish to open a position. Make one with `long` or `short`."""

    side: Literal["long", "short"]
    take_profit: float | None = None
    stop_loss: float | None = None
    take_profit_pct: float | None = None
    stop_loss_pct: float | None = None
    entry: float | None = None
    minutes: float | None = None
    size: float | None = None
    trail_pct: float | None = None
    breakeven_at_pct: float | None = None
    scale_out: ScaleOut | None = None
    scale_out_pct: ScaleOut | None = None
    note: str = ""
    features: Mapping[str, Any] | None = None


class SignalTerms(TypedDict, total=False):
    take_profit: float | None
    stop_loss: float | None
    take_profit_pct: float | None
    stop_loss_pct: float | None
    entry: float | None
    minutes: float | None
    size: float | None
    trail_pct: float | None
    breakeven_at_pct: float | None
    scale_out: ScaleOut | None
    scale_out_pct: ScaleOut | None
    note: str
    features: Mapping[str, Any] | None


def long(**terms: Unpack[SignalTerms]) -> Signal:
    """A signal to buy. It needs a target and a stop.

    Args:
        take_profit, stop_loss: The levels, as prices.
        take_profit_pct, stop_loss_pct: Or as distances from the fill price.
        entry: Below the price it is a limit order, and above it a breakout. Leave it out to buy at market.
        minutes: Close after this long.
        size: The share of equity to stake, up to 1. The default is 1 over the number of symbols.
        trail_pct: Keep the stop this far behind the best price since the entry.
        breakeven_at_pct: After this gain, move the stop to where the trade covers its costs.
        scale_out: Part exits, as {price: share of the position}.
        scale_out_pct: The same, as {distance from the fill price: share}.
        note, features: Words and facts to keep with the trade.
    """
    return Signal("long", **terms)


def short(**terms: Unpack[SignalTerms]) -> Signal:
    """A signal to sell short. It takes the terms of `long`, mirrored."""
    return Signal("short", **terms)


@dataclass(frozen=True)
class Position:
    """An open position, as a `manage` function or a risk rule sees it."""

    symbol: str
    side: Literal["long", "short"]
    entry_time: datetime
    entry_price: float
    quantity: float
    stop_loss: float
    take_profit: float
    minutes_open: float
    pnl: float  # if it were closed now, after costs
    return_pct: float
    note: str
    features: Mapping[str, Any]


@dataclass(frozen=True)
class Adjustment:
    """What a `manage` function may return. Make one with `close` or `move_stop`."""

    close: bool = False
    stop: float | None = None


def close() -> Adjustment:
    """Closes the position at the next open."""
    return Adjustment(close=True)


def move_stop(price: float) -> Adjustment:
    """Moves the stop, from the next candle on. A move that would loosen it is ignored."""
    if not 0 < price < float("inf"):
        raise ValueError(f"a stop must be a finite price above zero, not {price}")
    return Adjustment(stop=float(price))
