"""How much a backtest trades and pays, which is enough to tell what other costs would do to it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from edgeproof.agents.agent import SymbolCosts
from edgeproof.agents.reconciling.trades import simulated_trades
from edgeproof.market.clock import NEVER, times_of
from edgeproof.market.symbols import find_symbol
from edgeproof.results.run import Run


class SymbolLoad(NamedTuple):
    """Sums over trades, each as a share of the equity at its time."""

    turnover: float
    at_market: float
    paid: float


@dataclass(frozen=True)
class CostLoad:
    return_pct: float
    breakeven_cost_bps: float | None
    symbols: dict[str, SymbolLoad]

    @classmethod
    def of(cls, run: Run) -> Self:
        times, equity = times_of(run.equity["time"]), np.append(run.cash, run.equity["equity"])
        sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
        for trade in simulated_trades(run):
            then = equity[min(int(np.searchsorted(times, trade.exit_time or NEVER, "right")) + 1, len(times))]
            if then > 0:
                amounts = trade.turnover or 0.0, trade.at_market, (trade.fees or 0.0) + trade.slippage
                sums[trade.symbol] += np.array(amounts) / then
        loads = {symbol: SymbolLoad(*each.tolist()) for symbol, each in sums.items()}
        return cls(run.return_pct, run.statistics.breakeven_cost_bps, loads)

    @property
    def cost_bps(self) -> float | None:
        """Fee and slippage on each side, as the break-even cost counts them."""
        turnover = sum(each.turnover for each in self.symbols.values())
        return 10_000 * sum(each.paid for each in self.symbols.values()) / turnover if turnover else None

    def repriced(self, costs: Mapping[str, SymbolCosts]) -> Self:
        """The same trades. Their break-even cost does not depend on what they pay."""
        symbols = dict(self.symbols)
        for name, own in costs.items():
            if symbol := find_symbol(name, symbols):
                load = symbols[symbol]
                paid = (own.fee_bps * load.turnover + own.slippage_bps * load.at_market) / 10_000
                symbols[symbol] = load._replace(paid=paid)
        saved = sum(self.symbols[symbol].paid - load.paid for symbol, load in symbols.items())
        return replace(self, return_pct=(100 + self.return_pct) * math.exp(saved) - 100, symbols=symbols)
