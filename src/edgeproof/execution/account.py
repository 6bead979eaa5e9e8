"""The paper account that every kind of trader acts on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgeproof.execution import positions
from edgeproof.execution.positions import SIDE_NAMES


@dataclass(slots=True)
class Fill:
    """One execution, as a cost model prices it."""

    price: float
    quantity: float
    cash: float  # paid to open or received on closing, costs included
    costs: float


@dataclass(slots=True)
class Trade:
    """A position, from its opening on. The functions of `positions` keep its amounts."""

    symbol: str
    side: int
    entry_time: int
    entry_price: float
    quantity: float
    held: float
    stake: float
    costs: float
    proceeds: float = 0.0
    exit_value: float = 0.0
    exit_time: int | None = None
    reason: str = "open"
    # Trades were once stored without these three. The amounts above say how a trade went, so they alone are compared.
    funding: float = field(default=0.0, compare=False)  # paid is positive
    average: float = field(default=0.0, compare=False)
    margin: float = field(default=0.0, compare=False)

    def __post_init__(self) -> None:
        if not self.average:
            self.average, self.margin = self.entry_price, self.held * self.entry_price

    def pnl(self, still_to_come: float = 0.0) -> float:
        return positions.pnl(self, still_to_come)

    @property
    def exit_price(self) -> float:
        """The average over all part exits."""
        return self.exit_value / self.quantity


@dataclass(slots=True)
class Account:
    cash: float
    positions: dict[str, Trade] = field(default_factory=dict)
    trades: list[Trade] = field(default_factory=list)  # open ones too, in order of entry
    wiped_out: bool = False

    def open(self, symbol: str, side: int, time: int, fill: Fill | None = None) -> Trade:
        """Without a fill, the position is empty until it is resized."""
        trade = self.positions[symbol] = Trade(symbol, side, time, 0.0, 0.0, 0.0, 0.0, 0.0)
        self.trades.append(trade)
        if fill:
            self.resize(trade, fill)
        return trade

    def resize(self, trade: Trade, fill: Fill) -> None:
        """Adds to a position or trims it. The fill's quantity is signed, and its cash is what was paid."""
        self.cash -= fill.cash
        # When its leverage changes, a perp can free cash as it grows, or take cash as it shrinks.
        paid, received = max(fill.cash, 0.0), max(-fill.cash, 0.0)
        if fill.quantity > 0:
            positions.add(trade, fill.quantity, fill.price, fill.quantity * fill.price, paid, fill.costs)
            trade.proceeds += received
        else:
            positions.reduce(trade, -fill.quantity, fill.price, received, fill.costs)
            trade.stake += paid

    def reduce(self, trade: Trade, time: int, fill: Fill, reason: str) -> None:
        """Books an exit. The trade closes, with `reason`, once nothing is held."""
        self.cash += fill.cash
        positions.reduce(trade, fill.quantity, fill.price, fill.cash, fill.costs)
        if trade.held <= 0:
            trade.exit_time, trade.reason = time, reason
            del self.positions[trade.symbol]

    def wipe_out(self, last: Trade) -> None:
        """Ends the account at zero, as an exchange does: `last` loses what was left and no more."""
        last.proceeds -= self.cash
        self.cash = 0.0
        self.wiped_out = True


def trade_columns(trades: Sequence[Trade], closing: Mapping[str, Fill]) -> dict[str, Any]:
    """The standard columns of a run's trades. `closing` is what closing each open one would fetch."""
    rows = [(t.entry_price, t.quantity, t.stake, t.pnl(), t.costs, t.exit_value) for t in trades]
    entry_price, quantity, stake, pnl, costs, exit_value = np.array(rows, dtype=np.float64).reshape(-1, 6).T
    exit_price = exit_value / quantity
    for row, trade in enumerate(trades):
        if trade.exit_time is None:
            fill = closing[trade.symbol]
            pnl[row] = trade.pnl(fill.cash)
            costs[row] += fill.costs
            exit_value[row] += fill.price * fill.quantity
            exit_price[row] = np.nan
    return {
        "symbol": [trade.symbol for trade in trades],
        "side": [SIDE_NAMES[trade.side] for trade in trades],
        "entry_time": np.array([trade.entry_time for trade in trades], dtype=np.int64),
        "entry_price": entry_price,
        "exit_time": [trade.exit_time for trade in trades],
        "exit_price": exit_price,
        "pnl": pnl,
        "reason": [trade.reason for trade in trades],
        "quantity": quantity,
        "stake_usd": stake,
        "costs_usd": costs,
        "turnover_usd": entry_price * quantity + exit_value,
    }
