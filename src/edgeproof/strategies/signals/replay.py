"""Drives the signal trader from stored candles."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.account import Account, Fill, Trade
from edgeproof.execution.forward import Inputs, LatePayment, Resumable
from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.levels import refresh
from edgeproof.execution.kernel.records import TradeRow
from edgeproof.execution.loop import Summary
from edgeproof.execution.positions import exists
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import NEVER, Times
from edgeproof.notices import Notice
from edgeproof.results.performance import last_known, worst_drawdown
from edgeproof.results.run import Benchmark, Recipe, Run
from edgeproof.strategies.base import GateTerms, Setup
from edgeproof.strategies.signals.data import RunData
from edgeproof.strategies.signals.record import buy_and_hold, closing_fills, equity_curve, record_run
from edgeproof.strategies.signals.saving import restore_trader, save_trader
from edgeproof.strategies.signals.trader import BoundStrategy, SignalTrader
from edgeproof.strategies.signals.warnings import settings_warnings

SIGNAL_GATE_TERMS = GateTerms(window_days=30, margin_pct=1, must_trade=True)


class SignalReplay(Resumable):
    """The kernel keeps the account. Running forward, `account` is a copy of it as of the last step."""

    def __init__(
        self,
        strategy: BoundStrategy,
        data: RunData,
        setup: Setup,
        recipe: Recipe,
        kernel: Kernel | None = None,
        warnings: Sequence[Notice] = (),
    ) -> None:
        """The array form brings a `kernel` that holds its signals, and `warnings` about those."""
        self.account, self.logbook = Account(setup.settings.cash), setup.logbook
        self._kernel = kernel = kernel or Kernel(data.layout(strategy.every), setup.settings)
        if setup.settings.fills == "freqtrade" and not kernel.account.is_bot:
            raise InputError(f"{strategy.name} is not a freqtrade strategy, so it cannot have freqtrade's fills.")
        self._trader = SignalTrader(strategy, kernel, data, setup)
        self._data, self._recipe, self._cash = data, recipe, setup.settings.cash
        self.warnings = (*warnings, *settings_warnings(setup.settings, data.markets))
        # A chosen end is left out of the period, so nothing is asked at it.
        self._entries_until = kernel.account.entries_until = data.end if setup.period.has_end else NEVER
        self._clock = kernel.bars.clock
        self.simulated = any(columns.simulated for columns in data.markets.values())
        self.first, self.last = int(self._clock[0]), int(self._clock[-1])

    def step(self, time: int) -> None:
        account = self._kernel.account
        if account.step == len(self._clock) or self._clock[account.step] != time:
            self._kernel.seek(time)
        self.advance(time, time, None)
        self._trader.journal.count()

    def advance(self, time: int, until: int, interrupt: threading.Event | None) -> int:
        self._trader.advance(until, interrupt)
        self.account.wiped_out = self._kernel.account.wiped_out
        return self._kernel.account.now

    def next_step(self, time: int) -> int:
        return _next(self._clock, time)

    # The kernel takes every step, and is quick enough to.
    next_event = next_step

    def next_ask(self, time: int) -> int:
        return min(self.last, *(_next(asks, time) for asks in self._kernel.layout.asks))

    def record(self, time: int, *, complete: bool) -> Run:
        trader = self._trader
        trader.journal.read()
        trader.journal.count()
        if complete:
            self._require_warmed_up()
        now = max(time, self._kernel.account.now)
        return record_run(trader, self._cash, self._data, self._recipe, now, complete, self.warnings)

    def summary(self, marks: Times) -> Summary:
        with closing(self):
            self._trader.advance(self.last)
        self._trader.journal.count()
        self._require_warmed_up()
        (times, equity), cash = equity_curve(self._kernel), self._cash
        if not len(times):
            times, equity = np.array([self.first]), np.array([cash])
        return Summary(
            equity=last_known(marks, times, equity, cash),
            return_pct=100 * (float(equity[-1]) / cash - 1),
            max_drawdown_pct=worst_drawdown(equity, cash).pct,
            trades=self._kernel.account.trades,
            simulated=self.simulated,
            recipe=self._recipe,
        )

    def _require_warmed_up(self) -> None:
        trader, funnel = self._trader, self.logbook.funnel
        if funnel["asked"] == funnel["warming_up"] > 0:
            raise InputError(
                f"{trader.strategy.name} never finished warming up: {trader.last_warm_up[1]} by the end. "
                "Give it more data, or have it ask for fewer candles."
            )

    def steps_with_data(self) -> tuple[list[Times], int]:
        return [columns.close_time for columns in self._data.markets.values()], self._data.interval

    def close(self) -> None:
        self._trader.awaiter.close()

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        kernel = self._kernel
        account, trades_before = kernel.account, kernel.account.trades
        account.cash, account.entries_until = self.account.cash, self._entries_until if inputs.may_enter else 0
        for payment in inputs.late_payments:
            self._pay(payment)
        if inputs.always_funded is not None:
            for symbol in kernel.symbols:
                symbol.always_funded = inputs.always_funded
        before = {symbol.trade: ((trade := kernel.position(symbol)).stop, trade.target) for symbol in kernel.holding()}
        self.step(time)

        rows = [*before, *range(trades_before, account.trades)]
        self.account.cash, self.account.trades = (
            account.cash,
            [self._as_trade(kernel.state.trades[row]) for row in rows],
        )
        self.account.positions = {trade.symbol: trade for trade in self.account.trades if trade.exit_time is None}
        for symbol in kernel.holding():
            trade, name = kernel.position(symbol), kernel.names[symbol.index]
            stop, target = before.get(symbol.trade, (trade.first_stop, trade.first_target))
            if trade.stop != stop:
                self.logbook.instruct(time, name, "move_stop", stop_loss=trade.stop)
            if trade.target != target and exists(trade.target):
                self.logbook.instruct(time, name, "move_target", take_profit=trade.target)
        return time > self._data.start and any(symbol.fresh for symbol in kernel.symbols)

    def _pay(self, payment: LatePayment) -> None:
        kernel = self._kernel
        for symbol in kernel.holding():
            trade = kernel.position(symbol)
            if (kernel.names[symbol.index], trade.entry_time) == (payment.symbol, payment.entry_time):
                trade.margin -= payment.usd
                trade.funding += payment.usd
                refresh(kernel.state, symbol, trade)
                return
        kernel.account.cash -= payment.usd

    @property
    def markets(self) -> Mapping[str, CandleColumns]:
        return self._data.markets

    def funded(self) -> list[Trade]:
        """The positions that were liable for funding at the last step's close."""
        kernel = self._kernel
        rows = [kernel.position(symbol) for symbol in kernel.holding() if symbol.fresh]
        return [self._as_trade(row) for row in rows if row.funded]

    def _as_trade(self, row: TradeRow) -> Trade:
        ending = (row.exit_time if row.reason else None, self._kernel.reasons[row.reason])
        totals = row.quantity, row.held, row.stake, row.costs, row.proceeds, row.exit_value
        opening = self._kernel.names[row.symbol], row.side, row.entry_time, row.entry_price
        return Trade(*opening, *totals, *ending, row.funding, row.average, row.margin)

    def hold_until(self, ready: int) -> None:
        kernel, now = self._kernel, self._kernel.account.now
        for symbol in kernel.symbols:
            if symbol.has_order and kernel.orders[symbol.index].placed == now:
                kernel.orders[symbol.index].ready = ready
            if symbol.trade >= 0 and kernel.position(symbol).closing_from == now:
                kernel.position(symbol).closing_from = ready

    def closing(self) -> dict[str, Fill]:
        return closing_fills(self._kernel)

    def price(self, symbol: str) -> float | None:
        kernel = self._kernel
        return kernel.symbols[kernel.names.index(symbol)].price or None if symbol in kernel.names else None

    def market(self, times: Times) -> tuple[dict[str, CandleColumns], Benchmark | None]:
        """The period's candles, and what holding them gave. It takes no step."""
        start, series = self._data.start, self._data.series
        candles = {
            name: each.columns.between(each.closed_by(start), len(each.columns)) for name, each in series.items()
        }
        candles = {name: columns for name, columns in candles.items() if len(columns)}
        return candles, buy_and_hold(self._kernel, self._cash, candles, times)

    def totals(self) -> dict[str, float]:
        account, trades = self._kernel.account, self._kernel.arrays.trades
        ambiguous = int(trades["ambiguous"][: account.trades].sum())
        return {"ambiguous_exits": ambiguous, "doubtful_trails": account.doubtful_trails}

    def save(self) -> str:
        return save_trader(self._trader)

    def restore(self, state: str) -> None:
        restore_trader(self._trader, state, self.account)


def _next(times: Times, time: int) -> int:
    at = int(times.searchsorted(time, side="right"))
    return int(times[at]) if at < len(times) else NEVER
