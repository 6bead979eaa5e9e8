"""The markets as an engine sees them."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal

from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, Floats, to_datetime
from edgeproof.market.history.files import Part
from edgeproof.market.history.hourly import DOLLAR, YEAR_HOURS, HourView, PoolQuote
from edgeproof.strategies.base import WarmingUp

# A market that has been silent for longer than this has ended, as far as anyone can know.
_SILENCE = DAY
_LONGEST_FUNDING_HOURS = 8


class Markets:
    """Coins, perps and pools at one hour. Only what was known by then is in it.

    `state` is a dict in which the engine can keep what it likes. It starts empty in every run.
    """

    __slots__ = ("_parts", "_view", "state")

    def __init__(self, view: HourView, parts: Collection[Part], state: dict[str, Any]) -> None:
        self._view = view
        self._parts = parts
        self.state = state

    @property
    def time(self) -> datetime:
        return to_datetime(self._view.now)

    def coins(self, hours: int = 1, *, perp: bool = False) -> list[str]:
        """The coins that have `hours` of history, and a candle within the last day."""
        self._require("perp" if perp else "spot")
        return self._view.coins(perp, max(hours, 1), _SILENCE)

    def closes(self, coin: str, hours: int, *, perp: bool = False, least: int | None = None) -> Floats:
        """The last `hours` hourly closes. With fewer, or fewer than `least`, the call ends as warming up."""
        self._require("perp" if perp else "spot")
        closes = self._view.closes(coin.upper(), perp, hours)
        if len(closes) < (needed := max(hours if least is None else least, 1)):
            raise WarmingUp(f"{coin} 1h", needed, len(closes))
        return closes

    def price(self, coin: str, *, perp: bool = False) -> float:
        return float(self.closes(coin, 1, perp=perp)[0])

    def funding_apr_pct(self, coin: str, hours: int) -> float | None:
        """What a short earned over the last `hours`, as a yearly rate. None if the record does not span them."""
        self._require("perp")
        view, coin = self._view, coin.upper()
        if view.funding_age(coin) < (hours - 1) * HOUR or not view.funding(coin, _LONGEST_FUNDING_HOURS)[0]:
            return None
        return 100 * view.funding(coin, hours)[1] * YEAR_HOURS / hours

    def pools(self, kind: Literal["lending", "lp"]) -> list[PoolQuote]:
        """The pools that have a usable point, and a price for each of their tokens."""
        self._require(kind)
        priced = {DOLLAR, *self._view.coins(False, 1, _SILENCE)}
        return [quote for quote in self._view.pools(kind) if priced.issuperset(quote.coins)]

    def _require(self, part: Part) -> None:
        if part not in self._parts:
            raise InputError(f"The engine reads {part} data, so add {part!r} to its `needs`.")
