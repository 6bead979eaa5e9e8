"""Hides which market a payload is about, and when.

Any unknown field could be a price, a date or a name in disguise. So a field is kept only if its name says that it is
harmless or how to make it so, and the rest is withheld.
"""

import re
from typing import Any

from edgeproof.ai_filters.payload import Payload
from edgeproof.errors import InputError

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUOTE = re.compile(r"^\d+|(usdt|usdc|busd|usd|eur|perp)+$")
_PLAIN_KEY = re.compile(r"(?!.*(\d{4}|\d[-_]\d))\w{1,40}", re.ASCII)
_INTERVAL = re.compile(r"\d{0,3}[smhdwDWM]?")

_BIG_COINS = {"btc", "xbt", "bitcoin", "eth", "ethereum"}
_TIMES = {"timestamp", "time"}
_CALENDAR = {*_TIMES, "date", "year", "month", "epoch", "block"}
_FREE_OF_SCALE = {"pct", "percent", "bps", "ratio", "minutes", "hours", "count", "rank", "score", "rsi", "adx"}
_COUNTS = {"trades", "buys", "sells", "buyers", "sellers", "holders", "touches", "correlation"}
_SIZES = {"depth", "liquidity", "volume"}  # in dollars. A market cap is not one: it is the price times a round number
_PRICES = {"price", "open", "high", "low", "close", "ma", "sma", "ema", "vwap", "bb", "level", "support", "resistance"}
_WITHHELD: Any = object()


def blinded(payload: Payload, withheld: set[str]) -> Payload:
    """Prices start from 100, and times from 0 at the signal. The names of the fields left out go into `withheld`."""
    try:
        signal = payload["signal"]
        mask = _Mask(str(signal["symbol"]), float(signal["prices"]["currentPrice"]), signal["timestamp"] + 0, withheld)
        direction = {"LONG": "LONG", "SHORT": "SHORT"}[str(signal["direction"]).upper()]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(
            "this payload cannot be blinded without its signal's symbol, direction, timestamp and a currentPrice "
            "above zero. Mend it, or leave out --blind."
        ) from None
    interval = str(signal.get("interval", ""))
    head = {
        "symbol": "ASSET",
        "signalId": "",
        "strategy": "",
        "direction": direction,
        "interval": interval if _INTERVAL.fullmatch(interval) else "",
        "timestamp": 0,
        "prices": {name: mask.rebased(price) for name, price in signal["prices"].items() if mask.is_level(name, price)},
    }
    withheld.update(signal.keys() - head.keys())
    rest = mask.fields({key: value for key, value in payload.items() if key != "signal"})
    return {"signal": head, "figures": {}, "indicators": {}, "additionalIndicators": {}, **rest}


class _Mask:
    def __init__(self, symbol: str, price: float, now: float, withheld: set[str]) -> None:
        if not 0 < price < float("inf"):
            raise ValueError(price)
        self._price, self._now, self._withheld = price, now, withheld
        self._names = {_QUOTE.sub("", part) for part in re.split(r"[\W_]+", symbol.lower())} - {""}

    def rebased(self, price: float | None) -> float | None:
        return None if price is None else round(100 * price / self._price, 3)

    def is_level(self, key: str, value: object) -> bool:
        if value is None:
            return key in ("takeProfitPrice", "stopLossPrice")
        return key.endswith("Price") and self._is_safe(key) and isinstance(value, int | float) and abs(value) < 1e200

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        masked = {key: self._value(key, value) if self._is_safe(key) else _WITHHELD for key, value in values.items()}
        self._withheld.update(key for key, value in masked.items() if value is _WITHHELD)
        return {key: value for key, value in masked.items() if value is not _WITHHELD}

    def _is_safe(self, key: str) -> bool:
        """A key can itself be a symbol, a date or a price."""
        named = _words(key) & (self._names | _BIG_COINS) or any(
            len(name) > 2 and name in key.lower() for name in self._names
        )
        return bool(_PLAIN_KEY.fullmatch(key)) and not named

    def _value(self, key: str, value: object) -> Any:
        match value:
            case None | bool():
                return value
            case int() | float():
                return self._number(_words(key), value)
            case dict():
                return self.fields(value)
            case list():
                items = [self._value(key, item) for item in value]
                return _WITHHELD if any(item is _WITHHELD for item in items) else items
        return _WITHHELD

    def _number(self, words: set[str], value: float) -> Any:
        if words & _CALENDAR:
            return value - self._now if words & _TIMES and self._now / 2 < value < self._now * 2 else _WITHHELD
        if words & (_FREE_OF_SCALE | _COUNTS) or (words & _SIZES and "usd" in words):
            return value if abs(value) < 1e9 and value != self._price else _WITHHELD
        if words & _PRICES and self._price / 20 < value < self._price * 20:
            return self.rebased(value)
        return _WITHHELD


def _words(key: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(key)}
