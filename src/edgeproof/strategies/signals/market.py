"""The market as a strategy sees it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from edgeproof.errors import InputError
from edgeproof.llm.calls import Message
from edgeproof.market.candles.series import Candles
from edgeproof.market.candles.view import CandleSeries, CandleView
from edgeproof.market.clock import to_datetime
from edgeproof.market.symbols import require_symbol
from edgeproof.strategies.advisor import Advisor, Answer
from edgeproof.strategies.base import WarmingUp


class MustBeBlind(BaseException):
    """A strategy was about to show the real market to a model that must not see it."""


class Market:
    """One symbol at one moment. Only candles that have closed are in it.

    `state` is a dict in which the strategy can keep what it likes for this symbol. It starts empty in every run.
    """

    __slots__ = ("_advisor", "_others", "_view", "state")
    blind = False

    def __init__(
        self,
        view: CandleView,
        state: dict[str, Any],
        advisor: Advisor | None,
        others: Mapping[str, CandleSeries | None],
    ) -> None:
        self._others = others
        self._advisor = advisor
        self._view = view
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

    def candles(self, interval: str, count: int, symbol: str | None = None) -> Candles:
        """The last `count` closed candles of `interval`. With fewer, the call ends as warming up.

        `symbol` names another of the run's symbols.
        """
        if type(count) is not int or count < 1:
            if count < 1 or count % 1:
                raise ValueError(f"count must be a whole number from 1 up, not {count}")
            count = int(count)
        view = self._view
        if symbol is not None:
            series = self._others[require_symbol(symbol, self._others)]
            if series is None or not (closed := series.closed_by(view.now)):
                raise WarmingUp(interval, count, 0)
            view = CandleView(series, closed, view.now)
        candles = view.latest(interval, count)
        if candles is None:
            raise WarmingUp(interval, count, view.closed(interval))
        return candles

    def ask(self, messages: str | Sequence[Message], answer_type: type[Answer]) -> Answer:
        """Asks the run's model, and gives its answer as a validated pydantic object.

        `messages` is one question, or dicts of `role` and `content`. A failed call raises `ModelFailure`, which the
        trader counts before it goes on.
        """
        if self._advisor is None:
            raise InputError("This strategy asks a model, so give --model PROVIDER/NAME. A risk rule cannot ask one.")
        if self._advisor.model.blind and not self.blind:
            raise MustBeBlind
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self._advisor.ask(self._view.now, self._view.symbol, turns, answer_type)

    def __repr__(self) -> str:
        return f"<Market {self.symbol} at {self.time:%Y-%m-%d %H:%M}: {self.price:g}>"
