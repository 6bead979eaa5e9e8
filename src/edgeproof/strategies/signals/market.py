"""The market as a strategy sees it."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from edgeproof.market.candle_view import CandleView
from edgeproof.market.candles import Candles
from edgeproof.market.clock import to_datetime
from edgeproof.strategies.base import WarmingUp


class Market:
    """One symbol at one moment. Only candles that have closed are in it."""

    __slots__ = ("_view", "state")

    def __init__(self, view: CandleView, state: dict[str, Any]) -> None:
        self._view = view
        # The strategy's own memory for this symbol. Unlike a global, it starts empty in every run.
        self.state = state

    @property
    def time(self) -> datetime:
        return to_datetime(self._view.now)

    @property
    def symbol(self) -> str:
        return self._view.symbol

    @property
    def price(self) -> float:
        """The last close."""
        return self._view.price

    def candles(self, interval: str, count: int) -> Candles:
        """The last `count` closed candles of `interval`. With fewer, the call ends as warming up."""
        if count < 1 or count % 1:
            raise ValueError(f"count must be a whole number from 1 up, not {count}")
        candles = self._view.latest(interval, int(count))
        if candles is None:
            raise WarmingUp(interval, count, self._view.closed(interval))
        return candles

    def __repr__(self) -> str:
        return f"<Market {self.symbol} at {self.time:%Y-%m-%d %H:%M}: {self.price:g}>"
