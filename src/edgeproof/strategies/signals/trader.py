"""The signal trader: it runs the kernel, and answers its questions from the strategy, its rules and its filter."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import CoroutineType
from typing import Any

from edgeproof.errors import EdgeproofError, strategy_error
from edgeproof.execution import events, positions
from edgeproof.execution.entry_filter import VETOED, Entry
from edgeproof.execution.journal import Journal
from edgeproof.execution.kernel import levels
from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.pricing import round_price, worth
from edgeproof.execution.kernel.records import ADD, DECIDE, EXIT, MANAGE, SymbolRow
from edgeproof.execution.orders import InvalidSignalError, as_signal, write_add, write_order
from edgeproof.execution.positions import SIDE_NAMES, exists
from edgeproof.execution.signal import Adjustment, Position, Signal
from edgeproof.llm.calls import ModelFailure
from edgeproof.market.candles.view import CandleSeries, CandleView
from edgeproof.market.clock import MINUTE, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup, WarmingUp
from edgeproof.strategies.signals.data import RunData
from edgeproof.strategies.signals.market import Market, MustBeBlind
from edgeproof.strategies.signals.models.blind import BlindMarket
from edgeproof.strategies.signals.risk import AccountView, RiskRule, failures
from edgeproof.strategies.user_code import Awaiter


@dataclass(frozen=True)
class BoundStrategy:
    """A strategy with its parameters filled in: all that the trader needs of it."""

    name: str
    every: int | None  # None asks at every candle
    decide: Callable[[Market], Any] | None  # None for the array form, whose signals the kernel reads
    manage: Callable[[Market, Position], Any] | None
    risk: Sequence[RiskRule]
    kind: str = "signal"
    terms: Signal | None = None  # of the array form's entries


class SignalTrader:
    def __init__(self, strategy: BoundStrategy, kernel: Kernel, data: RunData, setup: Setup) -> None:
        self.strategy, self.kernel, self.logbook = strategy, kernel, setup.logbook
        self.journal = Journal(kernel, setup.logbook, strategy.terms)
        self.awaiter = Awaiter()
        self.states: dict[str, dict[str, Any]] = defaultdict(dict)
        self.blind = False
        self.last_warm_up = (0, "")  # when, and what was lacking
        self._advisor, self._entry_filter = setup.advisor, setup.entry_filter
        self._interval = strategy.every or data.interval
        self._stop_on_error = setup.settings.on_error == "stop"
        self.checked_prices = setup.settings.checked_prices
        self._series = list(data.series.values())
        self._others: Mapping[str, CandleSeries | None] = {name: data.series.get(name) for name in data.markets}
        # From a row of the kernel's to a count of the symbol's own candles.
        self._offsets = [
            count - row.first_candle for count, row in zip(kernel.layout.skipped, kernel.symbols, strict=True)
        ]
        self._lists_positions = any(rule.reads_positions for rule in strategy.risk)

        account = kernel.account
        account.default_size, account.listening = 1 / len(data.markets), setup.logbook.listening
        account.has_manage, account.has_checks = bool(strategy.manage), bool(strategy.risk or setup.entry_filter)

    def advance(self, until: int, interrupt: threading.Event | None = None) -> None:
        """Takes the steps up to `until`, but none after one that has events to send."""
        kernel, unsent = self.kernel, self.logbook.unsent
        account, symbols = kernel.account, kernel.symbols
        while question := kernel.advance(until):
            index = account.asking
            symbol = symbols[index]
            view = CandleView(self._series[index], symbol.candle + self._offsets[index], account.now)
            if question == DECIDE:
                self._decide(symbol, view)
            elif question == MANAGE:
                self._manage(symbol, view)
            else:
                self._check(symbol, view)
            if unsent or (interrupt and interrupt.is_set()):
                until = account.now
        if account.listening:
            self.journal.read()

    def admits(self, symbol: SymbolRow, time: int) -> bool:
        """Puts the symbol's new order before the risk rules and the filter, with the candles known at `time`."""
        account, series = self.kernel.account, self._series[symbol.index]
        account.refused = False
        self._check(symbol, CandleView(series, series.closed_by(time), time))
        return not account.refused

    def reject(self, symbol: SymbolRow, reason: Notice) -> None:
        self._count("rejected")
        self.journal.read()
        self.journal.refuse(self.kernel.account.now, self.kernel.names[symbol.index], "rejected", [(reason, "")])

    def _call(self, function: Any, view: CandleView, *position: Position) -> Any:
        if self.blind:
            hidden = BlindMarket(view, self.states[view.symbol], self._advisor, self._others)
            answer = function(hidden, *map(hidden.hide, position))
            return hidden.reveal(self.awaiter.finish(answer) if type(answer) is CoroutineType else answer)
        try:
            answer = function(Market(view, self.states[view.symbol], self._advisor, self._others), *position)
            return self.awaiter.finish(answer) if type(answer) is CoroutineType else answer
        except MustBeBlind:
            # Only a strategy that asks the model is blinded, so it starts afresh the first time that it does.
            self.blind = True
            self.states.clear()
            return self._call(function, view, *position)

    def _decide(self, symbol: SymbolRow, view: CandleView) -> None:
        try:
            signal = self._call(self.strategy.decide, view)
            if signal is None:
                return
            if not isinstance(signal, Signal):
                raise TypeError(f"a strategy returns ep.long(...), ep.short(...) or None, not {signal!r}")
        except WarmingUp as shortfall:
            self._count("warming_up")
            self.last_warm_up = (view.now, str(shortfall))
        except Exception as error:
            self._fail(error, view, "failed")
        else:
            self._propose(symbol, view, signal)

    def _propose(self, symbol: SymbolRow, view: CandleView, signal: Signal, *, adding: bool = False) -> None:
        kernel = self.kernel
        try:
            if adding:
                write_add(kernel, symbol, signal)
            else:
                write_order(kernel, symbol.index, signal)
        except InvalidSignalError as fault:
            self.journal.read()
            self.logbook.tell(events.Signalled, view.now, view.symbol, signal.side, signal.note)
            self._refuse(view, "invalid", [(fault.reason, fault.detail)])
            symbol.wish = 0
            if symbol.trade >= 0:
                self.logbook.funnel["asked"] += 1
        else:
            self.journal.given[symbol.index] = signal
            symbol.wish, symbol.written = kernel.orders[symbol.index].side, True

    def _check(self, symbol: SymbolRow, view: CandleView) -> None:
        kernel = self.kernel
        signal, order = as_signal(kernel, symbol, self.journal.signal_of(symbol.index)), kernel.orders[symbol.index]
        if rules := self.strategy.risk:
            market = Market(view, self.states[view.symbol], None, self._others)
            if failed := failures(rules, signal, market, self._account_view(symbol)):
                self._refuse(view, "rejected", failed)
                return
        # A filter judges whole trades, so it is not asked about adding to one.
        if self._entry_filter and order.kind != ADD:
            features = kernel.labels[order.label].features or "{}"
            moment = self.strategy.name, view.now, view.symbol, signal.side, self._interval
            prices = view.price, order.entry, signal.take_profit, signal.stop_loss
            entry = Entry(*moment, *prices, lambda: json.loads(features), view, signal.leverage)
            reason = self._entry_filter.veto(entry)
            if reason is not None:
                self._refuse(view, "vetoed", [(VETOED, reason)])

    def _manage(self, symbol: SymbolRow, view: CandleView) -> None:
        position = self._position(symbol)
        try:
            changes = _changes(self._call(self.strategy.manage, view, position), position)
        except WarmingUp:
            self._count("manage_warming_up")
            return
        except Exception as error:
            self._fail(error, view, "manage_failed")
            return
        kernel = self.kernel
        state, trade, may_enter = kernel.state, kernel.position(symbol), view.now < kernel.account.entries_until
        for change in changes:
            if isinstance(change, Signal):
                levels.order_close(state, symbol, trade, 1.0, EXIT)
                if may_enter:
                    self._propose(symbol, view, change)
            elif change.close:
                levels.order_close(state, symbol, trade, change.share, kernel.reason_number(change.reason))
            elif change.stop:
                levels.tighten(trade, round_price(symbol, change.stop))
            elif change.target:
                levels.move_target(state, symbol, trade, change.target, 0.0)
            elif change.add and may_enter:
                self._propose(symbol, view, Signal(position.side, **change.add), adding=True)
            state = kernel.state

    def _count(self, outcome: str) -> None:
        self.kernel.account.refused = True
        self.logbook.funnel[outcome] += 1

    def _refuse(self, view: CandleView, outcome: str, reasons: list[tuple[Notice, str]]) -> None:
        self._count(outcome)
        self.journal.read()
        self.journal.refuse(view.now, view.symbol, outcome, reasons)

    def _fail(self, error: Exception, view: CandleView, outcome: str) -> None:
        if isinstance(error, EdgeproofError):
            raise error
        if isinstance(error, ModelFailure):
            reason = Notice("model_failed", f"The model's answer: {error.call.outcome}")
            detail = error.call.detail or ""
        elif not self._stop_on_error:
            reason, detail = Notice("strategy_error", type(error).__name__), str(error)
        else:
            what = f"{self.strategy.name} raised an error on {view.symbol} at {iso(view.now)}"
            raise strategy_error(what, error) from error
        self._count(outcome)
        self.journal.read()
        self.logbook.decide(view.now, view.symbol, "failed", reason, detail)
        self.logbook.tell(events.Error, view.now, view.symbol, f"{reason}: {detail}")

    def _account_view(self, symbol: SymbolRow) -> AccountView:
        account = self.kernel.account
        held = tuple(map(self._position, self.kernel.holding())) if self._lists_positions else ()
        others = account.occupied - (symbol.trade >= 0)
        return AccountView(account.cash, account.equity, account.day_start_equity, held, account.orders, others)

    def _position(self, symbol: SymbolRow) -> Position:
        kernel = self.kernel
        trade = kernel.position(symbol)
        label, pnl = (
            kernel.labels[trade.label],
            positions.pnl(trade, worth(symbol, trade, symbol.price)),
        )
        return Position(
            symbol=kernel.names[symbol.index],
            side=SIDE_NAMES[trade.side],
            entry_time=to_datetime(trade.entry_time),
            entry_price=trade.average,
            quantity=trade.held,
            stop_loss=trade.stop if exists(trade.stop) else None,
            take_profit=trade.target if exists(trade.target) else None,
            minutes_open=(kernel.account.now - trade.entry_time) / MINUTE,
            pnl=pnl,
            return_pct=100 * pnl / trade.stake,
            note=label.note,
            features=json.loads(label.features) if label.features else {},
            entries=trade.entries,
            leverage=trade.leverage or None,
            liquidation_price=trade.liquidation if exists(trade.liquidation) else None,
            funding_usd=trade.funding,
            tag=label.tag,
        )


def _changes(answer: Any, position: Position) -> list[Signal | Adjustment]:
    if answer is None:
        return []
    changes = [each for each in (answer if type(answer) in (list, tuple) else [answer]) if each is not None]
    for change in changes:
        if not isinstance(change, Signal | Adjustment):
            raise TypeError(
                "manage returns ep.close(), ep.move_stop(price), ep.move_target(price), ep.add(), an opposite signal, "
                f"a list of those, or None, not {change!r}"
            )
        if isinstance(change, Signal) and change.side == position.side:
            raise TypeError(
                f"manage returned ep.{change.side}() for a {position.side} position. To buy more, return ep.add()"
            )
    if len(changes) > 1:
        _require_one_order_each(changes)
    return changes


def _require_one_order_each(changes: list[Signal | Adjustment]) -> None:
    """A symbol holds one order to enter and one to close, so a second would replace the first."""
    if sum(isinstance(change, Signal) or change.add is not None for change in changes) > 1:
        raise TypeError("manage may return one ep.add() or one opposite signal at a step. Add up the sizes, or choose")
    if sum(isinstance(change, Adjustment) and change.share < 1 for change in changes) > 1:
        raise TypeError("manage may return one ep.close(share=...) at a step. Add up the shares")
