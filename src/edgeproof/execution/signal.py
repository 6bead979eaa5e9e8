"""What a strategy says: an entry, or a change to an open position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

ScaleOut = Mapping[float, float] | Sequence[tuple[float, float]]
# One distance, or a distance from each number of minutes on.
Target = float | Mapping[float, float]


class Signal(NamedTuple):
    """A wish to open a position. Make one with `long` or `short`."""

    side: Literal["long", "short"]
    take_profit: float | None = None
    stop_loss: float | None = None
    take_profit_pct: Target | None = None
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
    risk_pct: float | None = None
    stake_usd: float | None = None
    leverage: float | None = None
    trail_after_pct: float | None = None
    scale_in_pct: ScaleOut | None = None
    tag: str = ""


class SignalTerms(TypedDict, total=False):
    take_profit: float | None
    stop_loss: float | None
    take_profit_pct: Target | None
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
    risk_pct: float | None
    stake_usd: float | None
    leverage: float | None
    trail_after_pct: float | None
    scale_in_pct: ScaleOut | None
    tag: str


def long(**terms: Unpack[SignalTerms]) -> Signal:
    """A signal to buy. Every term may be left out.

    Args:
        take_profit, stop_loss: The levels, as prices.
        take_profit_pct, stop_loss_pct: Or as distances from the fill price. A target may change with time,
            as {minutes open: distance}.
        entry: Below the price it is a limit order, and above it a breakout. Leave it out to buy at market.
        minutes: Close after this long.
        size: The share of equity to stake, up to 1. The default is 1 over the number of symbols.
        risk_pct: In place of `size`, buy as much as loses this percentage of equity at the stop.
        stake_usd: In place of `size`, stake this much.
        leverage: Trade a perp with isolated margin, and hold this many times the stake.
        trail_pct: Keep the stop this far behind the best price since the entry.
        trail_after_pct: Start to trail only after this gain.
        breakeven_at_pct: After this gain, move the stop to where the trade covers its costs.
        scale_out: Part exits, as {price: share of the position}.
        scale_out_pct: The same, as {distance from the fill price: share}.
        scale_in_pct: Further entries against the first, as {distance from the fill price: share of equity}.
        note, tag, features: Words, a label and facts to keep with the trade.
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
    entry_price: float  # the average cost of what is held
    quantity: float
    stop_loss: float | None
    take_profit: float | None
    minutes_open: float
    pnl: float  # what closing it now would make, after costs
    return_pct: float
    note: str
    features: Mapping[str, Any]
    entries: int = 1
    leverage: float | None = None
    liquidation_price: float | None = None
    funding_usd: float = 0.0
    tag: str = ""


@dataclass(frozen=True)
class Adjustment:
    """What a `manage` function may return. Make one with `close`, `add`, `move_stop` or `move_target`."""

    close: bool = False
    stop: float | None = None
    target: float | None = None
    share: float = 1.0
    reason: str = "exit"
    add: SignalTerms | None = None


def close(reason: str = "exit", share: float = 1) -> Adjustment:
    """Sells `share` of what is held at the next open. `reason` is the trade's, if that ends it."""
    if not isinstance(reason, str) or reason in ("", "open"):
        raise ValueError(f'a reason is a word such as "rsi_high", not {reason!r}. For a part, write close(share=0.5)')
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share}")
    return Adjustment(close=True, share=float(share), reason=reason)


def add(
    *,
    size: float | None = None,
    risk_pct: float | None = None,
    stake_usd: float | None = None,
    stop_loss: float | None = None,
    take_profit: float | None = None,
) -> Adjustment:
    """Buys more at the next open. Without a size, it is sized as the first entry was.

    `stop_loss` and `take_profit` are prices for the whole position, from that fill on. The stop only tightens.
    """
    sizes: SignalTerms = {"size": size, "risk_pct": risk_pct, "stake_usd": stake_usd}
    return Adjustment(add={**sizes, "stop_loss": stop_loss, "take_profit": take_profit})


def move_stop(price: float) -> Adjustment:
    """Moves the stop, from the next candle on. A move that would loosen it is ignored."""
    return Adjustment(stop=_price("stop", price))


def move_target(price: float) -> Adjustment:
    """Moves the target either way, from the next candle on."""
    return Adjustment(target=_price("target", price))


def _price(name: str, price: float) -> float:
    if not 0 < price < float("inf"):
        raise ValueError(f"a {name} must be a finite price above zero, not {price}")
    return float(price)
