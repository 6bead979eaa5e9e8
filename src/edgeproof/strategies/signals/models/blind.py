"""A market with nothing in it that would tell a model which coin, or which day, it is looking at."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import cast

from edgeproof.execution.signal import Adjustment, Position, Signal
from edgeproof.market.candles.series import PRICES, CandleColumns, Candles
from edgeproof.market.clock import parse_interval, to_datetime
from edgeproof.strategies.signals.market import Market

HIDDEN_SYMBOL = "ASSET"
_BASE = 100.0
_POSITION_PRICES = ("entry_price", "stop_loss", "take_profit", "liquidation_price")


class BlindMarket(Market):
    """The price is 100, volumes average 100, and the time is zero: 1970-01-01."""

    __slots__ = ()
    blind = True

    @property
    def time(self) -> datetime:
        if self._advisor:
            self._advisor.read_blind_clock = True
        return to_datetime(0)

    @property
    def symbol(self) -> str:
        return HIDDEN_SYMBOL

    @property
    def price(self) -> float:
        return _BASE

    def candles(self, interval: str, count: int, symbol: str | None = None) -> Candles:
        real = super().candles(interval, count, symbol)
        price = self._view.price if symbol is None else real.close[-1]
        open_, high, low, close = (getattr(real, name) / price * _BASE for name in PRICES)
        volume = _BASE * real.volume / (real.volume.mean() or 1.0)
        time = real.time.view("int64") - self._view.now
        return Candles(CandleColumns(HIDDEN_SYMBOL, parse_interval(interval), time, open_, high, low, close, volume))

    def hide(self, position: Position) -> Position:
        scale = _BASE / self._view.price
        return replace(
            position,
            symbol=HIDDEN_SYMBOL,
            entry_time=to_datetime(0) - (super().time - position.entry_time),
            quantity=position.quantity / scale,
            **{name: (price := getattr(position, name)) and price * scale for name in _POSITION_PRICES},
        )

    def reveal(self, answer: object) -> object:
        """Turns the prices of a signal, or of changes to a position, back into real ones."""

        def real(price: float | None) -> float | None:
            return None if price is None else price / _BASE * self._view.price

        if isinstance(answer, Adjustment):
            add = answer.add and answer.add.copy()
            if add:
                add["stop_loss"], add["take_profit"] = real(add["stop_loss"]), real(add["take_profit"])
            return replace(answer, stop=real(answer.stop), target=real(answer.target), add=add)
        if type(answer) in (list, tuple):
            return [self.reveal(each) for each in cast("Iterable[object]", answer)]
        if not isinstance(answer, Signal):
            return answer
        parts = [(price / _BASE * self._view.price, share) for price, share in dict(answer.scale_out or {}).items()]
        return answer._replace(
            entry=real(answer.entry),
            take_profit=real(answer.take_profit),
            stop_loss=real(answer.stop_loss),
            scale_out=parts,
        )
