"""Drives the engine trader from a stored history."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.account import Account, Fill, Trade
from edgeproof.execution.forward import Inputs, Resumable, dump, load, saved_version
from edgeproof.market.clock import HOUR, NEVER, Times
from edgeproof.market.history.hourly import HourView
from edgeproof.results.run import Recipe, Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.engines.book import Book, PlannedMove
from edgeproof.strategies.engines.costs import Costs
from edgeproof.strategies.engines.data import load_engine_data
from edgeproof.strategies.engines.engine import Engine
from edgeproof.strategies.engines.holding import PARTS, Holding
from edgeproof.strategies.engines.record import Hour, hour_of, parts_of, record_run
from edgeproof.strategies.engines.trader import EngineTrader
from edgeproof.strategies.user_code import storable

FORMAT_VERSION = 2

_SETTINGS = (
    *("fee_bps", "slippage_bps", "bridge_bps", "maintenance_margin_pct"),
    *("chain_gas_usd", "coin_aliases", "on_error"),
)


@dataclass
class _SavedEngineTrader:
    holdings: dict[str, Holding]
    last_closed: dict[str, Trade]
    parked: dict[str, float]
    orders: dict[str, PlannedMove]
    leaving: list[str]
    ready: int
    state: dict[str, Any]
    format_version: int = FORMAT_VERSION


class EngineReplay(Resumable):
    def __init__(
        self, name: str, kind: str, engine: Engine, params: Mapping[str, Any], code_hash: str | None, setup: Setup
    ) -> None:
        settings = setup.settings
        self._data = data = load_engine_data(engine, setup)
        self.account, self.logbook = Account(settings.cash), setup.logbook
        self.first, self.last, self.simulated = data.first, data.last, data.history.simulated
        costs = Costs(settings, data.history.gas_usd)
        book = Book(self.account, costs, self.logbook, settings.maintenance_margin_pct / 100)
        self._trader = EngineTrader(name, engine, book, setup.entry_filter, stop_on_error=settings.on_error == "stop")
        used = setup.settings_used(_SETTINGS, data.start, data.end)
        self._kind, self._recipe = kind, Recipe(params, used, code_hash, data.history.fingerprints())
        self._trades_until = data.end if setup.period.has_end else NEVER
        self._hours: list[Hour] = []
        self._has_ordered, self._asks = False, not setup.exits_only
        self._counted: dict[int, Holding] = {}
        self._closed_parts = dict.fromkeys(PARTS, 0.0)

    def step(self, time: int) -> None:
        self._trader.step(HourView(self._data.hourly, time), self._asks and time < self._trades_until)
        if time > self.first:
            self._hours.append(hour_of(self._trader.book))

    def next_step(self, time: int) -> int:
        return time + HOUR

    # Something accrues in every hour, so there is nothing to skip.
    next_event = next_step

    def record(self, time: int, *, complete: bool) -> Run:
        trader, funnel = self._trader, self.logbook.funnel
        if complete and funnel["asked"] == funnel["warming_up"] > 0:
            raise InputError(
                f"{trader.name} never finished warming up: {trader.last_warm_up[1]}. "
                "Give it more history, or a shorter look-back."
            )
        return record_run(self._kind, trader, self._data, self._hours, self._recipe, complete)

    def steps_with_data(self) -> tuple[list[Times], int]:
        return [np.arange(self.first + HOUR, self.last + 1, HOUR)[self._data.has_data]], HOUR

    def close(self) -> None:
        pass

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        rebalanced = self.logbook.funnel["rebalanced"]
        self._trader.step(HourView(self._data.hourly, time), self._asks, inputs.may_enter)
        self._has_ordered = self.logbook.funnel["rebalanced"] > rebalanced
        return time > self.first

    def hold_until(self, ready: int) -> None:
        if self._has_ordered:
            self._trader.book.ready = ready

    def closing(self) -> dict[str, Fill]:
        book = self._trader.book
        return {symbol: book.closing(holding) for symbol, holding in book.holdings.items()}

    def price(self, symbol: str) -> float | None:
        return None

    def totals(self) -> dict[str, float]:
        """The parts of the PnL. Call it before each `save`, which forgets the closed holdings."""
        book = self._trader.book
        self._counted |= {id(holding): holding for holding in (*book.all_holdings, *book.holdings.values())}
        book.all_holdings.clear()
        for key in [key for key, holding in self._counted.items() if holding.trade.exit_time is not None]:
            for part, usd in self._counted.pop(key).parts.items():
                self._closed_parts[part] += usd
        held = [parts_of(book, holding) for holding in self._counted.values()]
        return {part: usd + sum(each[part] for each in held) for part, usd in self._closed_parts.items()}

    def save(self) -> str:
        book = self._trader.book
        book.all_holdings.clear()
        book.fills.clear()
        book.resizes.clear()
        for holding in book.holdings.values():
            holding.accruals.clear()
        orders = book.orders, book.leaving, book.ready
        return dump(
            _SavedEngineTrader(book.holdings, book.last_closed, book.parked, *orders, storable(self._trader.state))
        )

    def restore(self, state: str) -> None:
        stored = json.loads(state)
        if saved_version(stored, FORMAT_VERSION) == 1:
            _from_version_1(stored, self.account)
        book, saved = self._trader.book, load(_SavedEngineTrader, state)
        for symbol, holding in saved.holdings.items():
            holding.trade = self.account.positions[symbol]
        book.holdings, book.last_closed, book.parked = saved.holdings, saved.last_closed, saved.parked
        book.orders, book.leaving, book.ready = saved.orders, saved.leaving, saved.ready
        self._trader.state = saved.state


def _from_version_1(stored: Mapping[str, Any], account: Account) -> None:
    """A holding was worth `fixed + side * held * price`, and its trade had no margin and no funding."""
    for symbol, holding in stored["holdings"].items():
        trade = account.positions[symbol]
        trade.margin = holding["fixed"] + trade.side * trade.held * trade.average
        trade.funding -= holding["parts"]["funding"]
