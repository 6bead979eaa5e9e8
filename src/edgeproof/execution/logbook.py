"""Where a trader notes what it did and why."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edgeproof.execution import events
from edgeproof.execution.account import Trade
from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.market.clock import to_datetime
from edgeproof.notices import Notice


class Decision(NamedTuple):
    time: int
    symbol: str
    action: str
    reason: Notice  # one of a few, to count by
    detail: str  # particular to this one


@dataclass(slots=True)
class Logbook:
    listening: bool = False
    funnel: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    decisions: list[Decision] = field(default_factory=list)
    # Held until the step ends, so that a listener never sees a half-made step.
    unsent: list[events.Event] = field(default_factory=list)
    # Orders in full, for a bot to carry out. Only the worker keeps them.
    instructions: list[tuple[int, str, str, dict[str, Any]]] | None = None

    def instruct(self, time: int, symbol: str, action: str, **terms: Any) -> None:
        if self.instructions is not None:
            self.instructions.append((time, symbol, action, terms))

    def decide(self, time: int, symbol: str, action: str, reason: Notice, detail: str = "") -> None:
        self.decisions.append(Decision(time, symbol, action, reason, detail))

    def tell(self, event: type[events.Event], time: int, *fields: Any) -> None:
        if self.listening:
            self.unsent.append(event(to_datetime(time), *fields))

    def opened(self, trade: Trade) -> None:
        if self.listening:
            side = SIDE_NAMES[trade.side]
            self.tell(events.Opened, trade.entry_time, trade.symbol, side, trade.entry_price, trade.quantity)

    def closed(self, trade: Trade, time: int) -> None:
        if self.listening:
            self.tell(events.Closed, time, trade.symbol, trade.exit_price, trade.pnl(), trade.reason)

    def funnel_with(self, keys: Iterable[str]) -> dict[str, int]:
        """The counts of these keys, then those of any others that are not zero."""
        return dict.fromkeys(keys, 0) | {key: count for key, count in self.funnel.items() if count}
