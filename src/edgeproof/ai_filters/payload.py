"""What a filter is shown of an entry: only what was known at the signal."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.entry_filter import Entry
from edgeproof.market.candles.series import PRICES, Candles
from edgeproof.market.candles.view import CandleView
from edgeproof.market.clock import DAY, HOUR, MINUTE, WEEK, interval_name

Payload = dict[str, Any]

CANDLES_SHOWN = 6
CANDLES_SUMMED_UP = 24

_FRAMES = (5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY, WEEK)


def payload_of(entry: Entry) -> Payload:
    """In JSON's types, so that it is the same before and after a trip through a dataset."""
    levels = {"take_profit_pct": entry.take_profit, "stop_loss_pct": entry.stop_loss}
    prices = {"currentPrice": entry.price, "takeProfitPrice": entry.take_profit, "stopLossPrice": entry.stop_loss}
    if entry.entry != entry.price:
        prices["entryPrice"] = entry.entry
    figures = {
        name: None if level is None else round(100 * abs(level - entry.entry) / entry.entry, 3)
        for name, level in levels.items()
    }
    if entry.leverage:
        figures["leverage_ratio"] = entry.leverage
    payload = {
        "signal": {
            "symbol": entry.symbol,
            "signalId": entry.id,
            "strategy": entry.strategy,
            "direction": entry.side.upper(),
            "interval": interval_name(entry.interval),
            "timestamp": entry.time,
            "prices": dict(zip(prices, _significant(prices.values()), strict=True)),
        },
        "figures": figures,
        "indicators": _frames(entry.candles, entry.interval) if entry.candles else {},
        "additionalIndicators": dict(entry.facts()),
    }
    plain: Payload = from_json(json.dumps(payload, default=_plain, skipkeys=True))
    return plain


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def from_json(text: str | bytes) -> Any:
    """NaN and Infinity are read as unknown."""
    return json.loads(text, parse_constant=lambda _: None)


def _frames(view: CandleView, interval: int) -> dict[str, Any]:
    """The strategy's own time frame and two longer ones, as far as the data can give them."""
    intervals = [interval]
    for longer in _FRAMES:
        if longer >= 4 * intervals[-1]:
            intervals.append(longer)
    frames = {}
    for name in map(interval_name, intervals[:3]):
        with suppress(InputError):
            if (count := min(view.closed(name), CANDLES_SUMMED_UP)) and (candles := view.latest(name, count)):
                frames[name] = _frame(candles, view.price)
    return frames


def _frame(candles: Candles, price: float) -> dict[str, Any]:
    shown = candles[-CANDLES_SHOWN:]
    low, high = min(float(candles.low.min()), price), max(float(candles.high.max()), price)
    frame: dict[str, Any] = {name: _significant(getattr(shown, name).tolist()) for name in PRICES}
    if (usual := candles.volume.mean()) > 0:
        frame["volume_ratio"] = (shown.volume / usual).round(2)
    return frame | {
        "candle_count": len(candles),
        "change_pct": round(100 * (price / candles.open[0] - 1), 2),
        "mean_range_pct": round(100 * np.mean((candles.high - candles.low) / candles.close), 3),
        "place_in_range_pct": round(100 * (price - low) / (high - low)) if high > low else None,
    }


def _significant(prices: Iterable[float | None]) -> list[float | None]:
    """Without the float noise, which costs tokens."""
    return [None if price is None else float(f"{price:.7g}") for price in prices]


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.isoformat() if isinstance(value, date) else str(value)
