"""What a freqtrade strategy carries between two steps, besides the signal trader's state.

This is a stored format. A change to it needs a new version, and a migration.
"""

from collections import deque
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.forward import saved_version
from edgeproof.execution.kernel.freqtrade.rules import set_stop
from edgeproof.strategies.freqtrade.trading.book import TradeBook
from edgeproof.strategies.freqtrade.trading.trades import BotTrade, OrderFill, TradeTerms

FORMAT_VERSION = 1
CLOSED_TRADES_KEPT = 200

_LEVELS = (
    *("min_rate", "max_rate", "stop_loss", "stop_loss_pct", "is_stop_loss_trailing"),
    *("initial_stop_loss", "liquidation_price"),
)
_NOT_STATE = ("dp", "wallets", "config")
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}

Saved = dict[str, Any]
KeyPath = tuple[Any, ...]


class BotSaver:
    """Each step analyses the candles with a new strategy object. So what callbacks have changed in it is saved."""

    def __init__(self, book: TradeBook, strategy: Any) -> None:
        self._book, self._strategy = book, strategy
        self._analysed = {path: (value, _or_identity(value)) for path, value in _attributes(strategy)}

    def save(self) -> Saved:
        book, kernel = self._book, self._book.kernel
        now = dict(_attributes(self._strategy))
        changed = {
            path: value
            for path, value in now.items()
            if path not in self._analysed or self._analysed[path][1] != _or_identity(value)
        }
        stops = {kernel.names[each.index]: kernel.position(each) for each in kernel.holding()}
        return {
            "format_version": FORMAT_VERSION,
            "signals": {name: symbol.signal for name, symbol in zip(kernel.names, kernel.symbols, strict=True)},
            "stops": {pair: [row.stop_share, row.trailed] for pair, row in stops.items()},
            "trades": list(map(_save_trade, (*book.closed[-CLOSED_TRADES_KEPT:], *book.open.values()))),
            "count": book.count,
            "closed_profit": book.closed_profit,
            "removed": [_encode(path, "") for path in self._analysed if path not in now],
            "changed": [[_encode(path, ""), _encode(value, f"self.{path[0]}")] for path, value in changed.items()],
        }

    def restore(self, saved: Saved | None) -> None:
        """Earlier rules may have been of another kind, or have had no callbacks, and so have kept no trades."""
        book, kernel = self._book, self._book.kernel
        if saved:
            saved_version(saved, FORMAT_VERSION)
            book.count, book.closed_profit = saved["count"], saved["closed_profit"]
            trades = [_restore_trade(book, each) for each in saved["trades"]]
            book.closed = [trade for trade in trades if not trade.is_open]
            book.open = {trade.pair: trade for trade in trades if trade.is_open}
            for name, symbol in zip(kernel.names, kernel.symbols, strict=True):
                symbol.signal = saved["signals"].get(name, 0)
            for path in map(_decode, saved["removed"]):
                if len(path) > 1:
                    _parent(self._strategy, path).pop(path[-1], None)
            for path, value in saved["changed"]:
                _parent(self._strategy, _decode(path))[_decode(path)[-1]] = _decode(value)

        for symbol in kernel.holding():
            pair, row = kernel.names[symbol.index], kernel.position(symbol)
            if saved:
                row.stop_share, row.trailed = saved["stops"][pair]
            else:
                set_stop(symbol, row, row.average, book.rules.stoploss, False)
            if pair not in book.open and book.is_kept:
                tag = kernel.labels[row.label].tag
                fill = OrderFill(row.entry_time, row.average, row.held, tag, row.funding, row.average, False)
                book.book(symbol, row, fill)
        if not book.is_kept:
            book.open.clear()


def _save_trade(trade: BotTrade) -> list[Any]:
    levels = [getattr(trade, name) for name in _LEVELS]
    return [trade._terms, trade._fills, levels, _encode(trade._custom, "a trade's custom data")]


def _restore_trade(book: TradeBook, saved: list[Any]) -> BotTrade:
    terms, fills, levels, custom = saved
    trade = book.new_trade(TradeTerms(*terms))
    for fill in fills:
        trade._book(OrderFill(*fill))
    vars(trade).update(zip(_LEVELS, levels, strict=True), _custom=_decode(custom))
    return trade


def _attributes(strategy: Any) -> Iterator[tuple[KeyPath, Any]]:
    """Each value in the strategy's attributes and, at any depth, in its dicts, with the keys that lead to it."""
    own = [kind for kind in type(strategy).__mro__[::-1] if not kind.__module__.startswith("freqtrade.")]
    found = {name: value for owner in (*own, strategy) for name, value in vars(owner).items()}
    for name, value in found.items():
        if not (name.startswith("__") or name in _NOT_STATE):
            yield from _leaves((name,), value)


def _leaves(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
    yield path, {} if isinstance(value, dict) else value
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves((*path, key), each)


def _parent(strategy: Any, path: KeyPath) -> dict[Any, Any]:
    found = vars(strategy) if len(path) == 1 else getattr(strategy, path[0], {})
    for key in path[1:-1]:
        found = found.get(key, {}) if isinstance(found, dict) else {}
    return found if isinstance(found, dict) else {}


def _or_identity(value: Any) -> Any:
    """Something equal for a value that has not changed."""
    try:
        return repr(_encode(value, ""))
    except InputError:
        return id(value)


def _encode(value: Any, where: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, date):
        return {"time" if isinstance(value, datetime) else "date": value.isoformat()}
    if isinstance(value, timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, dict):
        return {"dict": [[_encode(each, where) for each in item] for item in value.items()]}
    if isinstance(value, deque):
        return {"deque": [value.maxlen, *(_encode(each, where) for each in value)]}
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return {name: [_encode(each, where) for each in value]}
    raise InputError(
        f"A callback put a {type(value).__name__} in {where}. To run forward, keep only numbers, text and times there, "
        "or dicts, lists and sets of those."
    )


def _decode(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    ((kind, value),) = saved.items()
    if kind in ("time", "date"):
        return (datetime if kind == "time" else date).fromisoformat(value)
    if kind == "seconds":
        return timedelta(seconds=value)
    if kind == "dict":
        return {_decode(key): _decode(each) for key, each in value}
    return deque(map(_decode, value[1:]), value[0]) if kind == "deque" else _COLLECTIONS[kind](map(_decode, value))
