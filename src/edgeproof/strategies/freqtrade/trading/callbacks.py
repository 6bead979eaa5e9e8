"""Answers the kernel's questions from a freqtrade strategy's callbacks."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from math import isfinite
from typing import Any

from edgeproof.errors import EdgeproofError, InputError
from edgeproof.execution import events
from edgeproof.execution.kernel import records
from edgeproof.execution.kernel.driver import Label
from edgeproof.execution.kernel.freqtrade.asking import Answerer
from edgeproof.execution.kernel.freqtrade.rules import open_rate
from edgeproof.execution.kernel.freqtrade.stakes import least_stake, wallet
from edgeproof.execution.kernel.records import SymbolRow
from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.market.clock import NEVER, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.strategies.freqtrade.trading.book import CURRENT_BOOK, BotWallets, TradeBook, route_queries
from edgeproof.strategies.freqtrade.trading.rules import TradingRules
from edgeproof.strategies.freqtrade.trading.trades import BotTrade, OrderFill
from edgeproof.strategies.signals.trader import SignalTrader

# An exchange's own limit for a pair cannot be known offline.
MAX_LEVERAGE = 100.0
_LONGEST_REASON = 255
_AT_FILL = records.FILLED | records.STOP_AFTER_FILL
_BOOKED = (
    *("is_open", "amount", "stake_amount", "open_trade_value", "realized_profit"),
    *("close_rate", "close_profit", "close_profit_abs"),
)
_NOT_CONFIRMED = Notice("entry_not_confirmed", "confirm_trade_entry turned it down")


class Callbacks:
    def __init__(self, bot: Any, rules: TradingRules, trader: SignalTrader, start: int, *, has_filter: bool) -> None:
        """`bot` is an `IStrategy` whose state is this run's alone."""
        self.strategy, self._start = bot, start
        self._trader, self._kernel, self._row = trader, trader.kernel, trader.kernel.state.bot[0]
        self._own = own = _own_callbacks(self.strategy, rules)
        self.book = TradeBook(self._kernel, rules, self.strategy, is_kept=bool(own))
        self.strategy.wallets = BotWallets(self.book)
        if self._kernel.account.hopeful:
            self.strategy.dp.analyzed_until = self._last_turn
        self._first_rules = TradingRules.of(self.strategy, self.strategy.config)
        self.errors, self.first_error = 0, ""
        self.is_muted = False  # no callback runs, though its trades are still kept
        self._unbooked: dict[str, Any] = {}
        self._time, self._now = -1, to_datetime(0)
        stop = own.get("custom_stoploss")
        asked: dict[int, tuple[Any, Callable[[SymbolRow, str], Any]]] = {
            records.LOOP_START: (own.get("bot_loop_start"), self._start_loop),
            records.SIZE_ENTRY: (own.get("leverage") or own.get("custom_stake_amount"), self._size_entry),
            records.CONFIRM_ENTRY: (own.get("confirm_trade_entry"), self._confirm_entry),
            records.FILTER_ENTRY: (has_filter, self._filter_entry),
            records.FILLED: (own, self._note_fill),
            records.ADJUST: (own.get("adjust_trade_position"), self._adjust),
            records.CUSTOM_STOP: (stop, self._move_stop),
            records.STOP_AFTER_FILL: (stop and "after_fill" in inspect.signature(stop).parameters, self._move_stop),
            records.CUSTOM_EXIT: (own.get("custom_exit"), self._custom_exit),
            records.CONFIRM_EXIT: (own.get("confirm_trade_exit"), self._confirm_exit),
        }
        self._answers = {question: answer for question, (is_asked, answer) in asked.items() if is_asked}
        self._row.questions = sum(self._answers)
        self._answerer = Answerer(self._row, self._answer) if self._answers else None
        route_queries()

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Run the kernel inside this."""
        token = CURRENT_BOOK.set(self.book)
        try:
            yield
        finally:
            CURRENT_BOOK.reset(token)
            if self._answerer:
                self._answerer.check()
        if self._own:
            self._require_same_rules()

    def _require_same_rules(self) -> None:
        """The kernel has read them once."""
        for name, value in TradingRules.of(self.strategy, self.strategy.config):
            if value != getattr(self._first_rules, name):
                self.book.refuse(f"a callback to change {name}")

    def _answer(self) -> None:
        row, kernel = self._row, self._kernel
        if row.time != self._time:
            self._time, self._now = row.time, to_datetime(row.time)
        self.strategy.dp.now = row.time
        answer = self._answers[row.question](kernel.symbols[row.symbol], kernel.names[row.symbol])
        if answer is not None:
            row.answer = answer

    def _call(self, name: str, otherwise: Any, /, **arguments: Any) -> Any:
        """As in freqtrade, a callback that fails counts as one that was not written."""
        if self.is_muted or name not in self._own:
            return otherwise
        try:
            return self._own[name](current_time=self._now, **arguments)
        except EdgeproofError:
            raise
        except Exception as error:
            self._note_error(name, error)
            return otherwise
        finally:
            self.strategy.dp.repeat_refusal()

    def _note_error(self, name: str, error: BaseException) -> None:
        pair, text = self._kernel.names[self._row.symbol], f"{name} raised {type(error).__name__}: {error!s:.200}"
        self.errors += 1
        self.first_error = self.first_error or f"at {iso(self._time)}, {text}"
        self._trader.logbook.tell(events.Error, self._kernel.account.now, pair, text)

    def _number(self, name: str, answer: Any) -> float:
        """Zero for no answer."""
        try:
            number = float(0 if answer is None else answer)
        except (TypeError, ValueError):
            what = f"{self._trader.strategy.name}: {name} returned {answer!r:.60} at {iso(self._time)}"
            raise InputError(f"{what}. It must return a number or None.") from None
        return number if isfinite(number) else 0.0

    def _entry(self, symbol: SymbolRow, pair: str) -> dict[str, Any]:
        order = self._kernel.orders[symbol.index]
        return {"pair": pair, "side": SIDE_NAMES[order.side], "entry_tag": self._kernel.labels[order.label].tag}

    def _position(self, pair: str) -> dict[str, Any]:
        trade = self._as_shown(self.book.trade(pair))
        return {"trade": trade, "current_rate": self._row.price, "current_profit": self._row.amount}

    def _order_terms(self, direction: str) -> dict[str, str]:
        types, durations = self.strategy.order_types, self.strategy.order_time_in_force
        return {"order_type": types.get(direction, "limit"), "time_in_force": durations.get(direction, "GTC")}

    def _start_loop(self, symbol: SymbolRow, pair: str) -> None:
        if self._kernel.account.hopeful:
            # freqtrade's backtest begins with its period's second candle, and moves its candles on after this call.
            if self._time <= self._start:
                return
            self.strategy.dp.now -= self._kernel.bars.interval
        self._call("bot_loop_start", None)

    def _last_turn(self, pair: str) -> int:
        """freqtrade's backtest shows a pair's newest analysed candle only once that pair's turn has come."""
        kernel, row = self._kernel, self._row
        if row.question != records.LOOP_START:
            earlier = takewhile(lambda index: index != row.symbol, kernel.state.queue)
            if pair == kernel.names[row.symbol] or any(pair == kernel.names[index] for index in earlier):
                return self._time
        before = self._time - kernel.bars.interval
        return before if before > self._start else -NEVER

    def _size_entry(self, symbol: SymbolRow, pair: str) -> float:
        order, stake = self._kernel.orders[symbol.index], self._row.amount
        entry = self._entry(symbol, pair) | {"current_rate": self._row.price}
        if order.leverage:
            leverage = self._call("leverage", 1.0, **entry, proposed_leverage=1.0, max_leverage=MAX_LEVERAGE)
            order.leverage = min(max(self._number("leverage", leverage), 1.0), MAX_LEVERAGE)
        limits = {
            "min_stake": least_stake(symbol, 0.05, order.leverage),
            "max_stake": wallet(self._kernel.state).available,
            "leverage": order.leverage or 1.0,
        }
        stake = self._call("custom_stake_amount", stake, **entry, **limits, proposed_stake=stake)
        return self._number("custom_stake_amount", stake)

    def _confirm_entry(self, symbol: SymbolRow, pair: str) -> bool:
        terms = self._entry(symbol, pair) | self._order_terms("entry")
        if self._call("confirm_trade_entry", True, **terms, amount=self._row.amount, rate=self._row.price):
            return True
        self._trader.reject(symbol, _NOT_CONFIRMED)
        return False

    def _filter_entry(self, symbol: SymbolRow, pair: str) -> bool:
        return self._trader.admits(symbol, self._time)

    def _note_fill(self, symbol: SymbolRow, pair: str) -> None:
        kernel, bot = self._kernel, self._row
        row = kernel.state.trades[bot.trade]
        tag = kernel.labels[bot.code].tag if bot.amount > 0 else kernel.reasons[bot.code]
        fill = OrderFill(self._time, bot.price, bot.amount, tag, row.funding, open_rate(symbol, row), not row.held)
        # freqtrade's backtest books a sale only after these calls.
        is_late = kernel.account.hopeful and bot.amount < 0
        self._unbooked = {name: vars(self.book.open[pair])[name] for name in _BOOKED} if is_late else {}
        trade = self._as_shown(self.book.book(symbol, row, fill))
        self._call("order_filled", None, pair=pair, trade=trade, order=trade.orders[-1])

    def _as_shown(self, trade: BotTrade) -> BotTrade:
        question = self._row.question
        if question & _AT_FILL:
            vars(trade).update(self._unbooked)
        if question & (_AT_FILL | records.ADJUST) and self._kernel.account.hopeful and trade.open_date == self._now:
            vars(trade).update(min_rate=None, max_rate=None)  # its backtest has not set them yet
        return trade

    def _adjust(self, symbol: SymbolRow, pair: str) -> float:
        row = self._row
        answer = self._call(
            "adjust_trade_position",
            None,
            **self._position(pair),
            min_stake=least_stake(symbol, 0.1, 1.0),
            max_stake=row.available,
            current_entry_rate=row.price,
            current_exit_rate=row.price,
            current_entry_profit=row.amount,
            current_exit_profit=row.amount,
        )
        stake, tag = (*answer, None, None)[:2] if isinstance(answer, tuple) else (answer, None)
        stake = self._number("adjust_trade_position", stake)
        if stake > 0:
            row.code = self._kernel.label_number(Label(tag=str(tag or "")))
        elif stake < 0:
            row.code = self._reason(tag, "partial_exit")
        return stake

    def _move_stop(self, symbol: SymbolRow, pair: str) -> float:
        after_fill = self._row.question == records.STOP_AFTER_FILL
        answer = self._call("custom_stoploss", None, **self._position(pair), pair=pair, after_fill=after_fill)
        return self._number("custom_stoploss", answer)

    def _custom_exit(self, symbol: SymbolRow, pair: str) -> int:
        answer = self._call("custom_exit", None, **self._position(pair), pair=pair)
        return self._reason(answer, "custom_exit") if answer else 0

    def _reason(self, text: Any, otherwise: str) -> int:
        if text == "open":
            raise InputError('An exit cannot be named "open", which marks trades that have not closed.')
        return self._kernel.reason_number(text[:_LONGEST_REASON] if text and isinstance(text, str) else otherwise)

    def _confirm_exit(self, symbol: SymbolRow, pair: str) -> bool:
        trade, reason = self.book.trade(pair), self._kernel.reasons[self._row.code]
        terms = {"amount": trade.amount, "rate": self._row.price, "exit_reason": reason, "sell_reason": reason}
        return bool(
            self._call("confirm_trade_exit", True, pair=pair, trade=trade, **terms, **self._order_terms("exit"))
        )


def _own_callbacks(strategy: Any, rules: TradingRules) -> dict[str, Callable[..., Any]]:
    """Those that the strategy has written, and that its settings switch on."""
    from freqtrade.strategy import IStrategy

    switches = {
        **dict.fromkeys(("bot_loop_start", "order_filled", "custom_stake_amount"), True),
        **dict.fromkeys(("confirm_trade_entry", "confirm_trade_exit"), True),
        **dict.fromkeys(("custom_exit", "custom_sell"), rules.use_exit_signal),
        "adjust_trade_position": rules.position_adjustment_enable,
        "leverage": rules.is_futures,
    }
    own = {
        name: method
        for name, is_on in switches.items()
        if is_on and getattr(method := getattr(strategy, name), "__func__", None) is not getattr(IStrategy, name)
    }
    if rules.use_custom_stoploss:
        own["custom_stoploss"] = strategy.custom_stoploss  # even freqtrade's default moves the stop
    if older := own.pop("custom_sell", None):
        own.setdefault("custom_exit", older)
    return own
