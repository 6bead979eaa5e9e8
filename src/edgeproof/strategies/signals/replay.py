"""Drives the signal trader from stored candles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.account import Account, Fill
from edgeproof.execution.broker import Broker
from edgeproof.execution.exchange import Exchange
from edgeproof.execution.exits import Exits
from edgeproof.execution.forward import Inputs, dump, load
from edgeproof.execution.orders import Order
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.series import Candles
from edgeproof.market.candles.view import CandleSeries, CandleView
from edgeproof.market.clock import NEVER, Times, empty_period
from edgeproof.results.run import Recipe, Run
from edgeproof.strategies.base import GateTerms, Setup
from edgeproof.strategies.signals.cursor import SymbolCursor
from edgeproof.strategies.signals.record import Holdings, RunData, record_run
from edgeproof.strategies.signals.trader import BoundStrategy, SignalTrader
from edgeproof.strategies.user_code import storable

_SETTINGS = ("fee_bps", "slippage_bps", "order_timeout_minutes", "price_step", "quantity_step", "on_error")


SIGNAL_GATE_TERMS = GateTerms(window_days=30, margin_pct=1, must_trade=True)


def load_run_data(setup: Setup, every: int | None) -> RunData:
    """Reads the candles, and cuts off those that close after the period."""
    markets = read_markets(setup.data, setup.symbol)
    first = min(int(columns.time[0]) for columns in markets.values())
    last = max(int(columns.close_time[-1]) for columns in markets.values())
    start, end = setup.period.bounds(first, last)
    kept = {}
    for symbol, columns in markets.items():
        columns.require_multiple(every or columns.interval)
        if count := int(np.searchsorted(columns.close_time, end, side="right")):
            kept[symbol] = columns.between(0, count)
    until = max((int(columns.close_time[-1]) for columns in kept.values()), default=start)
    if until <= start:
        raise empty_period(start, end, first, last)
    return RunData(markets, {symbol: CandleSeries(columns, until) for symbol, columns in kept.items()}, start, end)


def freeze_candles(setup: Setup) -> tuple[dict[str, Candles], int]:
    markets = read_markets(setup.data, setup.symbol)
    last = max(int(columns.close_time[-1]) for columns in markets.values())
    return {symbol: Candles(columns) for symbol, columns in markets.items()}, last


def signal_recipe(params: Mapping[str, Any], code_hash: str | None, data: RunData, setup: Setup) -> Recipe:
    hashes = {symbol: columns.fingerprint for symbol, columns in data.markets.items()}
    return Recipe(params, setup.settings_used(_SETTINGS, data.start, data.end), code_hash, hashes)


@dataclass
class _SavedSignalTrader:
    orders: dict[str, Order]
    exits: dict[str, Exits]
    at_risk: bool
    day_start: tuple[int, float]
    states: dict[str, dict[str, Any]]
    blind: bool = False  # a trader that finds this out anew would clear the states


class SignalReplay:
    def __init__(
        self,
        strategy: BoundStrategy,
        data: RunData,
        setup: Setup,
        recipe: Recipe,
        signal_times: Mapping[str, Times] | None = None,
    ) -> None:
        settings = setup.settings
        self.account = Account(settings.cash)
        self.logbook = setup.logbook
        self._broker = Broker(self.account, Exchange(settings), self.logbook, 1 / len(data.markets))
        self._trader = SignalTrader(strategy, self._broker, data.interval, setup)
        self._data, self._recipe, self._cash = data, recipe, settings.cash
        self._cursors = [
            SymbolCursor(series, strategy.every, signal_times[symbol] if signal_times else None)
            for symbol, series in data.series.items()
        ]
        self._skips_waits = signal_times is not None
        # A chosen end is left out of the period, so nothing is asked at it.
        self._entries_until = data.end if setup.period.has_end else NEVER
        self._holdings: list[Holdings] = [(data.start, settings.cash, {})]
        self._fills_seen = 0
        self._views: dict[str, CandleView] = {}
        self._now = 0
        self.simulated = any(columns.simulated for columns in data.markets.values())
        self.first = self.next_step(data.start - 1)
        self.last = max(series.close_time[-1] for series in data.series.values())

    def step(self, time: int, may_enter: bool = True) -> None:
        self._views = views = {}
        for cursor in self._cursors:
            if self._skips_waits and (skipped := cursor.asks.skipped_to(time)):
                self._count_waits(cursor.symbol, skipped)
            if count := cursor.candles.move_to(time):
                views[cursor.symbol] = CandleView(cursor.series, count, time)
        self._trader.step(time, views, may_enter and time < self._entries_until)
        if self.account.fills != self._fills_seen:
            self._note_holdings(time)

    def next_step(self, time: int) -> int:
        for cursor in self._cursors:
            cursor.candles.move_to(time)
            cursor.asks.move_to(time)
        return min(min(cursor.candles.upcoming, cursor.asks.upcoming) for cursor in self._cursors)

    def next_ask(self, time: int) -> int:
        self.next_step(time)
        return min(self.last, *(cursor.asks.upcoming for cursor in self._cursors))

    def next_event(self, time: int) -> int:
        broker, soonest = self._broker, NEVER
        for cursor in self._cursors:
            if (band := broker.band(cursor.symbol)) is None:
                cursor.signals.move_to(time)
                wake = cursor.signals.upcoming
            else:
                wake = cursor.first_touch(band)
                if self._trader.strategy.manage:
                    cursor.asks.move_to(time)
                    wake = min(wake, cursor.asks.upcoming)
            if wake < soonest:
                soonest = wake
        return soonest

    def record(self, time: int, *, complete: bool) -> Run:
        funnel, name = self.logbook.funnel, self._trader.strategy.name
        if complete and funnel["asked"] == funnel["warming_up"] > 0:
            raise InputError(
                f"{name} never finished warming up: {self._trader.last_warm_up[1]} by the end. "
                "Give it more data, or have it ask for fewer candles."
            )
        return record_run(self._trader, self._cash, self._data, self._holdings, self._recipe, time, complete)

    def steps_with_data(self) -> tuple[list[Times], int]:
        return [columns.close_time for columns in self._data.markets.values()], self._data.interval

    def close(self) -> None:
        self._trader.awaiter.close()

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        stops = {symbol: exits.stop for symbol, exits in self._broker.exits.items()}
        self.step(time, inputs.may_enter)
        self._now = time
        del self._holdings[1:]
        for symbol, exits in self._broker.exits.items():
            if exits.stop != stops.get(symbol, exits.first_stop):
                self.logbook.instruct(time, symbol, "move_stop", stop_loss=exits.stop)
        return time > self._data.start and any(view.closed_at == time for view in self._views.values())

    def hold_until(self, ready: int) -> None:
        for order in self._broker.orders.values():
            if order.placed == self._now:
                order.ready = ready
        for exits in self._broker.exits.values():
            if exits.closing_from == self._now:
                exits.closing_from = ready

    def closing(self) -> dict[str, Fill]:
        exchange, positions = self._broker.exchange, self.account.positions
        return {name: exchange.closing(trade, self._views[name].price, trade.held) for name, trade in positions.items()}

    def price(self, symbol: str) -> float | None:
        return self._views[symbol].price if symbol in self._views else None

    def save(self) -> str:
        broker, trader = self._broker, self._trader
        broker.all_exits.clear()
        own = trader.day_start, storable(trader.states), trader._blind
        return dump(_SavedSignalTrader(broker.orders, broker.exits, broker.at_risk, *own))

    def restore(self, state: str) -> None:
        broker, trader, saved = self._broker, self._trader, load(_SavedSignalTrader, state)
        if lacking := {*saved.orders, *saved.exits} - self._data.series.keys():
            raise InputError(f"There is an order or a position in {min(lacking)}, and this data has no candles of it.")
        broker.orders, broker.exits, broker.at_risk = saved.orders, saved.exits, saved.at_risk
        trader.day_start, trader._blind = saved.day_start, saved.blind
        trader.states.update(saved.states)

    def _count_waits(self, symbol: str, skipped: int) -> None:
        if symbol not in self._broker.exits and symbol not in self._broker.orders:
            self.logbook.funnel["asked"] += skipped
            self.logbook.funnel["waited"] += skipped

    def _note_holdings(self, time: int) -> None:
        self._fills_seen = self.account.fills
        total, per_quote = self.account.cash, {}
        for symbol, trade in self.account.positions.items():
            fixed, per_quote[symbol] = self._broker.exchange.worth(trade)
            total += fixed
        self._holdings.append((time, total, per_quote))
