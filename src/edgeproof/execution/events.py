"""What a run tells `on_event`. Match on the class, or compare `event.type`."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from edgeproof.notices import Notice


@dataclass(frozen=True)
class Event:
    type: ClassVar[str]
    time: datetime


@dataclass(frozen=True)
class Progress(Event):
    type = "progress"
    done_pct: float


@dataclass(frozen=True)
class Signalled(Event):
    type = "signal"
    symbol: str
    side: str
    note: str


@dataclass(frozen=True)
class Rejected(Event):
    """The signal was invalid, or failed these risk rules."""

    type = "rejected"
    symbol: str
    reasons: tuple[Notice, ...]


@dataclass(frozen=True)
class Scheduled(Event):
    """A limit or breakout order now waits for its price."""

    type = "scheduled"
    symbol: str
    side: str
    entry: float


@dataclass(frozen=True)
class Cancelled(Event):
    """The order did not fill. If `order` is "add" or "scale-in", the position that it was for is as it was."""

    type = "cancelled"
    symbol: str
    reason: Notice
    order: str = "market"


@dataclass(frozen=True)
class Opened(Event):
    type = "opened"
    symbol: str
    side: str
    price: float
    quantity: float


@dataclass(frozen=True)
class Added(Event):
    """An open position grew by `quantity`."""

    type = "added"
    symbol: str
    price: float
    quantity: float


@dataclass(frozen=True)
class PartialProfit(Event):
    """The price has come `level_pct` of the way to the target. Nothing is sold."""

    type = "partial_profit"
    symbol: str
    level_pct: int


@dataclass(frozen=True)
class PartialLoss(Event):
    """The price has come `level_pct` of the way to the first stop. Nothing is sold."""

    type = "partial_loss"
    symbol: str
    level_pct: int


@dataclass(frozen=True)
class ScaledOut(Event):
    type = "scaled_out"
    symbol: str
    price: float
    quantity: float


@dataclass(frozen=True)
class Closed(Event):
    type = "closed"
    symbol: str
    price: float
    pnl: float
    reason: str
    funding_usd: float = 0.0  # what it paid, which `pnl` is after


@dataclass(frozen=True)
class Error(Event):
    type = "error"
    symbol: str
    message: str


@dataclass(frozen=True)
class Done(Event):
    type = "done"
    complete: bool  # False after a cancellation
