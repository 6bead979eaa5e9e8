"""The account as an engine sees it."""

from datetime import datetime
from typing import NamedTuple

from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.market.clock import to_datetime
from edgeproof.market.history.hourly import PoolQuote
from edgeproof.strategies.engines.book import Book


class Held(NamedTuple):
    side: str
    value_usd: float  # for a perp, its margin with its gains and funding
    weight_pct: float
    leverage: float


class Portfolio:
    """What an engine holds, valued before the cost of closing. A symbol is a coin, a perp ("BTC-PERP") or a pool."""

    __slots__ = ("_book",)

    def __init__(self, book: Book) -> None:
        self._book = book

    @property
    def cash(self) -> float:
        return self._book.account.cash

    @property
    def equity(self) -> float:
        return self.cash + sum(holding.value for holding in self._book.holdings.values())

    @property
    def holdings(self) -> dict[str, Held]:
        """By symbol. Each has `side`, `value_usd`, `weight_pct` and `leverage`."""
        equity = self.equity
        held = {}
        for symbol, holding in self._book.holdings.items():
            value = max(holding.value, 1e-300)
            leverage = holding.exposure / value if holding.kind == "perp" else 1.0
            held[symbol] = Held(SIDE_NAMES[holding.trade.side], value, 100 * value / equity, leverage)
        return held

    def forced_out_at(self, symbol: str) -> datetime | None:
        """When a stop or a liquidation closed this symbol, if that is how its last position ended."""
        trade = self._book.last_closed.get(symbol)
        return to_datetime(trade.exit_time) if trade and trade.exit_time and trade.reason != "exit" else None

    def move_cost_usd(self, usd: float, source: str | None, target: PoolQuote | None) -> float:
        """What it costs to move `usd` from a held pool to another, and to leave that one later. None is cash."""
        book, costs = self._book, self._book.costs
        held = book.holdings[source] if source else None
        total = sum(book.exit_costs(held)) if held else 0.0
        if target:
            total += usd * (costs.swap(target.coins, 1) + costs.swap(target.coins, -1)) + 2 * costs.gas(target.chain)
            elsewhere = sum(amount for chain, amount in book.parked.items() if chain != target.chain)
            bridged = usd * (held.chain != target.chain) if held else max(usd - (self.cash - elsewhere), 0)
            total += costs.bridge * bridged
        return total
