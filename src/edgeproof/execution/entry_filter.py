"""The last check on an entry. AI filters, pre-trade checks and shadows all take this form."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from edgeproof.market.candles.view import CandleView
from edgeproof.notices import Notice


@dataclass(frozen=True)
class Entry:
    """A position that a strategy is about to open, with what was known then."""

    strategy: str
    time: int
    symbol: str
    side: str
    interval: int  # how often the strategy decides
    price: float  # the market's
    entry: float  # the order's
    take_profit: float | None
    stop_loss: float | None
    # A signal's features, or a token's whole row. A function, since the row may have to be fetched.
    facts: Callable[[], Mapping[str, Any]]
    candles: CandleView | None = None
    leverage: float | None = None

    @property
    def id(self) -> str:
        """The same in every run that makes this entry."""
        return hashlib.sha256(repr((self.strategy, self.time, self.symbol, self.side)).encode()).hexdigest()[:16]


class EntryFilter(Protocol):
    """One that also has a dict called `terms` gets that into the recipe of the run."""

    def veto(self, entry: Entry) -> str | None:
        """The reason to block this entry, or None to let it through."""

    def warnings(self) -> list[Notice]:
        """What a reader of the run should know about this filter."""


def failed_check(why: str) -> Notice:
    """What a filter gives when it has no answer. The entry is blocked, but was not judged."""
    return Notice("check_failed", f"the check failed: {why}")


# The reason of every vetoed entry. The filter's own words are the decision's detail.
VETOED = Notice("entry_vetoed", "The entry check")
