"""The signal trader: at each step it works its orders, then asks the strategy."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import CoroutineType
from typing import Any

from edgeproof.errors import EdgeproofError, strategy_error
from edgeproof.execution import events
from edgeproof.execution.account import LONG
from edgeproof.execution.broker import Broker
from edgeproof.execution.entry_filter import VETOED, Entry
from edgeproof.execution.orders import InvalidSignalError, Order, make_order, price_of, with_prices
from edgeproof.execution.signal import Adjustment, Position, Signal
from edgeproof.llm.calls import ModelFailure
from edgeproof.market.candles.view import CandleView
from edgeproof.market.clock import DAY, MINUTE, NEVER, floor_time, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup, WarmingUp
from edgeproof.strategies.signals.blind import BlindMarket
from edgeproof.strategies.signals.market import Market, MustBeBlind
from edgeproof.strategies.signals.risk import AccountView, RiskRule, failures
from edgeproof.strategies.user_code import Awaiter


@dataclass(frozen=True)
class BoundStrategy:
    """A strategy with its parameters filled in: all that the trader needs of it."""

    name: str
    every: int | None  # None asks at every candle
    decide: Callable[[Market], Any]
    manage: Callable[[Market, Position], Any] | None
    risk: Sequence[RiskRule]
    kind: str = "signal"


class SignalTrader:
    def __init__(self, strategy: BoundStrategy, broker: Broker, interval: int, setup: Setup) -> None:
        settings, self._advisor, self._entry_filter = setup.settings, setup.advisor, setup.entry_filter
        self._interval = strategy.every or interval
        self._blind = False
        self.strategy = strategy
        self.broker = broker
        self.logbook = broker.logbook
        self.awaiter = Awaiter()
        self._timeout = round(settings.order_timeout_minutes * MINUTE)
        self._stop_on_error = settings.on_error == "stop"
        self.day_start = (0, broker.account.cash)  # the last midnight, and equity then
        self.states: dict[str, dict[str, Any]] = defaultdict(dict)
        self.last_warm_up = (0, "")  # when, and what was lacking

    def step(self, now: int, views: Mapping[str, CandleView], may_enter: bool = True) -> None:
        strategy, broker = self.strategy, self.broker
        if strategy.risk:
            self._note_midnight(now - 1, views)
        if broker.exits or broker.orders:
            broker.work(now, views)
            if broker.account.wiped_out:
                return
        every = strategy.every
        if every and floor_time(now, every) != now:
            return
        for symbol, view in views.items():
            if view.closed_at <= now - (every or 1):
                continue
            if symbol in broker.exits:
                if strategy.manage and broker.exits[symbol].closing_from == NEVER:
                    self._manage(strategy.manage, view)
            elif may_enter and symbol not in broker.orders:
                self._ask(view, views)

    def _call(self, function: Callable[..., Any], view: CandleView, *position: Position) -> Any:
        if self._blind:
            hidden = BlindMarket(view, self.states[view.symbol], self._advisor)
            answer = function(hidden, *map(hidden.hide, position))
            return hidden.reveal(self.awaiter.finish(answer) if type(answer) is CoroutineType else answer)
        try:
            answer = function(Market(view, self.states[view.symbol], self._advisor), *position)
            return self.awaiter.finish(answer) if type(answer) is CoroutineType else answer
        except MustBeBlind:
            # Only a strategy that asks the model is blinded, so it starts afresh the first time that it does.
            self._blind = True
            self.states.clear()
            return self._call(function, view, *position)

    def _ask(self, view: CandleView, views: Mapping[str, CandleView]) -> None:
        funnel = self.logbook.funnel
        funnel["asked"] += 1
        try:
            signal = self._call(self.strategy.decide, view)
            if signal is not None and not isinstance(signal, Signal):
                raise TypeError(f"a strategy returns ep.long(...), ep.short(...) or None, not {signal!r}")
        except WarmingUp as shortfall:
            funnel["warming_up"] += 1
            self.last_warm_up = (view.now, str(shortfall))
        except Exception as error:
            self._fail(error, view, "failed")
        else:
            if signal is None:
                funnel["waited"] += 1
            else:
                self._place(signal, view, views)

    def _place(self, signal: Signal, view: CandleView, views: Mapping[str, CandleView]) -> None:
        now, symbol, logbook, exchange = view.now, view.symbol, self.logbook, self.broker.exchange
        logbook.tell(events.Signalled, now, symbol, signal.side, signal.note)
        try:
            order = make_order(signal, view.price, now, self._timeout, exchange)
        except InvalidSignalError as fault:
            return self._refuse(view, "invalid", [(fault.reason, fault.detail)])
        if rules := self.strategy.risk:
            account = self._account_view(now, views)
            if failed := failures(
                rules, with_prices(signal, order, exchange), Market(view, self.states[view.symbol]), account
            ):
                return self._refuse(view, "rejected", failed)
        if self._entry_filter and (reason := self._entry_filter.veto(self._entry(signal, order, view))) is not None:
            return self._refuse(view, "vetoed", [(VETOED, reason)])
        self.broker.orders[symbol] = order
        logbook.decide(now, symbol, signal.side, Notice("signal", order.kind), order.note)
        if logbook.instructions is not None:
            terms = with_prices(signal, order, exchange)._asdict()
            size_pct = 100 * (terms.pop("size") or self.broker.default_size)
            logbook.instruct(now, symbol, "open", order=order.kind, size_pct=size_pct, **terms)
        if order.kind != "market":
            logbook.tell(events.Scheduled, now, symbol, signal.side, order.entry)
        return None

    def _entry(self, signal: Signal, order: Order, view: CandleView) -> Entry:
        target, stop = (price_of(level, order.entry, self.broker.exchange) for level in (order.target, order.stop))
        moment = self.strategy.name, view.now, view.symbol, signal.side, self._interval
        return Entry(*moment, view.price, order.entry, target, stop, lambda: json.loads(order.features or "{}"), view)

    def _refuse(self, view: CandleView, outcome: str, reasons: list[tuple[Notice, str]]) -> None:
        self.logbook.funnel[outcome] += 1
        for reason, detail in reasons:
            self.logbook.decide(view.now, view.symbol, outcome, reason, detail)
        worded = tuple(Notice(reason.code, f"{reason}: {detail}") if detail else reason for reason, detail in reasons)
        self.logbook.tell(events.Rejected, view.now, view.symbol, worded)

    def _manage(self, manage: Callable[[Market, Position], Any], view: CandleView) -> None:
        try:
            change = self._call(manage, view, self._position(view))
            if change is not None and not isinstance(change, Adjustment):
                raise TypeError(f"manage returns ep.close(), ep.move_stop(price) or None, not {change!r}")
        except WarmingUp:
            self.logbook.funnel["manage_warming_up"] += 1
        except Exception as error:
            self._fail(error, view, "manage_failed")
        else:
            exits = self.broker.exits[view.symbol]
            if change and change.close:
                exits.closing_from = view.now
                self.logbook.instruct(view.now, view.symbol, "close", reason="exit")
            elif change and change.stop:
                exits.tighten(self.broker.exchange.round_price(change.stop))

    def _fail(self, error: Exception, view: CandleView, outcome: str) -> None:
        if isinstance(error, EdgeproofError):
            raise error
        if isinstance(error, ModelFailure):
            reason, detail = (
                Notice("model_failed", f"The model's answer: {error.call.outcome}"),
                error.call.detail or "",
            )
        elif not self._stop_on_error:
            reason, detail = Notice("strategy_error", type(error).__name__), str(error)
        else:
            what = f"{self.strategy.name} raised an error on {view.symbol} at {iso(view.now)}"
            raise strategy_error(what, error) from error
        self.logbook.funnel[outcome] += 1
        self.logbook.decide(view.now, view.symbol, "failed", reason, detail)
        self.logbook.tell(events.Error, view.now, view.symbol, f"{reason}: {detail}")

    def _note_midnight(self, time: int, views: Mapping[str, CandleView]) -> None:
        # Nothing was traded since the previous step, so today's holdings are midnight's too.
        if (midnight := floor_time(time, DAY)) != self.day_start[0]:
            quotes = {symbol: views[symbol].price_at(midnight) for symbol in self.broker.exits}
            self.day_start = (midnight, self.broker.equity(quotes))

    def _account_view(self, now: int, views: Mapping[str, CandleView]) -> AccountView:
        broker = self.broker
        self._note_midnight(now, views)
        return AccountView(
            cash=broker.account.cash,
            equity=broker.equity({symbol: views[symbol].price for symbol in broker.exits}),
            day_start_equity=self.day_start[1],
            positions=tuple(self._position(views[symbol]) for symbol in broker.exits),
            pending_orders=len(broker.orders),
        )

    def _position(self, view: CandleView) -> Position:
        trade, exits = self.broker.account.positions[view.symbol], self.broker.exits[view.symbol]
        pnl = trade.pnl(self.broker.exchange.closing(trade, view.price, trade.held).cash)
        return Position(
            symbol=trade.symbol,
            side="long" if trade.side == LONG else "short",
            entry_time=to_datetime(trade.entry_time),
            entry_price=trade.entry_price,
            quantity=trade.held,
            stop_loss=exits.stop,
            take_profit=exits.target,
            minutes_open=(view.now - trade.entry_time) / MINUTE,
            pnl=pnl,
            return_pct=100 * pnl / trade.stake,
            note=exits.note,
            features=json.loads(exits.features) if exits.features else {},
        )
