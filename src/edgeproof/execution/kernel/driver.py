"""Owns the kernel's memory for one run, and calls it."""

import ctypes
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edgeproof.execution.kernel.layout import Layout
from edgeproof.execution.kernel.records import (
    LEVELS,
    NEEDS_ROOM,
    REASONS,
    ROWS,
    AccountRow,
    Intents,
    LogRow,
    OrderRow,
    Rung,
    State,
    SymbolRow,
    TradeRow,
    dtype_of,
)
from edgeproof.execution.settings import Instrument, Settings
from edgeproof.market.clock import MINUTE, NEVER
from edgeproof.market.symbols import find_symbol

# Room at first for one trade in this many steps. It doubles when it runs out.
_STEPS_A_TRADE = 256
# Each symbol may log, in one step, this many rows besides two for each rung.
_ROWS_A_STEP = 64


class Label(NamedTuple):
    """What a signal says in words. The kernel carries only its number."""

    note: str = ""
    features: str | None = None  # as JSON, so that later changes to the user's objects cannot reach it
    tag: str = ""


class Kernel:
    """`arrays` is what the compiled code gets. `state` is the same memory as Python objects."""

    def __init__(self, layout: Layout, settings: Settings, intents: Intents | None = None) -> None:
        count = len(layout.symbols)
        self.layout, self.bars = layout, layout.bars
        self.names = [columns.symbol for columns in layout.symbols]
        self.labels, self.reasons = [Label()], list(REASONS)
        no_levels = np.full(len(LEVELS), -1, np.int64)
        self._intents = intents or Intents(layout.all_asks, np.empty(0, np.uint8), np.empty(0), no_levels)

        trades = len(self.bars.clock) // _STEPS_A_TRADE + 64
        rows = list(map(_zeros, ROWS, (1, 1, 1, count, count + 1, 0, trades, 5 * trades)))
        self.arrays = State._make([*rows, np.zeros(count, np.int64), np.empty(len(self.bars.clock))])
        self.state = State(*map(_as_objects, ROWS, rows), *self.arrays[len(rows) :])
        self.account: AccountRow = self.state.account[0]
        self.symbols: list[SymbolRow] = list(self.state.symbols)
        self.orders: list[OrderRow] = list(self.state.orders)

        account = self.account
        account.cash = account.equity = settings.cash
        account.maintenance = settings.maintenance_margin_pct / 100
        account.timeout = round(settings.order_timeout_minutes * MINUTE)
        account.entries_until = account.max_open = NEVER
        account.has_callback, account.log_reserve = intents is None, count * _ROWS_A_STEP
        own = {find_symbol(name, self.names): terms for name, terms in settings.instruments.items()}
        candle = ask = 0
        for index, (symbol, columns, asks) in enumerate(zip(self.symbols, layout.symbols, layout.asks, strict=True)):
            symbol.index, symbol.trade, symbol.always_funded = index, -1, columns.always_funded
            symbol.first_candle, symbol.last_candle = candle, (candle := candle + len(columns)) - 1
            symbol.last_ask = (ask := ask + len(asks)) - 1
            _set_terms(symbol, own.get(columns.symbol), settings)
        self._make_room()
        self.seek(int(self.bars.clock[0]))

    @cached_property
    def _advance(self) -> Callable[..., int]:
        from edgeproof.execution.kernel.compiling.compiled import compiled_advance

        return compiled_advance()

    def advance(self, until: int) -> int:
        """Runs until it is at `until`, or has a question for Python."""
        while (outcome := self._advance(self.bars, self._intents, self.arrays, until)) == NEEDS_ROOM:
            self._make_room()
        return outcome

    def seek(self, time: int) -> None:
        """Makes `time` the next step, and trades on no candle on the way."""
        bars = self.bars
        self.account.step = int(bars.clock.searchsorted(time))
        for symbol, asks in zip(self.symbols, self.layout.asks, strict=True):
            closed = int(bars.close_time[symbol.first_candle : symbol.last_candle + 1].searchsorted(time))
            symbol.candle = symbol.first_candle + closed
            symbol.price = bars.close[symbol.candle - 1] if closed else 0.0
            symbol.ask = symbol.last_ask + 1 - len(asks) + int(asks.searchsorted(time))

    def position(self, symbol: SymbolRow) -> TradeRow:
        """Good until the next `advance`, which may move the rows."""
        trade: TradeRow = self.state.trades[symbol.trade]
        return trade

    def holding(self) -> list[SymbolRow]:
        """The symbols with a position, oldest first."""
        return sorted((symbol for symbol in self.symbols if symbol.trade >= 0), key=lambda symbol: symbol.trade)

    def label_number(self, label: Label) -> int:
        if not any(label):
            return 0
        self.labels.append(label)
        return len(self.labels) - 1

    def reason_number(self, reason: str) -> int:
        # Past the kernel's own, so that a strategy that says "liquidated" is only naming its exit.
        if reason not in self.reasons[len(REASONS) :]:
            self.reasons.append(reason)
        return self.reasons.index(reason, len(REASONS))

    def allow_rungs(self, count: int) -> None:
        account, owners = self.account, len(self.orders) + len(self.symbols)
        if count > (width := account.rung_width):
            wider = _zeros(Rung, owners * count)
            wider.reshape(owners, count)[:, :width] = self.arrays.rungs.reshape(owners, width)
            self._replace("rungs", Rung, wider)
            account.rung_width, account.log_reserve = count, len(self.symbols) * (_ROWS_A_STEP + 2 * count)
            self._make_room()

    def _make_room(self) -> None:
        account = self.account
        needs = (
            ("log", LogRow, account.logged + account.log_reserve),
            ("trades", TradeRow, account.trades + len(self.symbols) + 1),
        )
        for name, kind, needed in needs:
            if needed > len(rows := getattr(self.arrays, name)):
                longer = _zeros(kind, 2 * needed)
                longer.view(np.uint8)[: rows.nbytes] = rows.view(np.uint8)
                self._replace(name, kind, longer)

    def _replace(self, name: str, kind: type[ctypes.Structure], rows: Any) -> None:
        self.arrays = self.arrays._replace(**{name: rows})
        self.state = self.state._replace(**{name: _as_objects(kind, rows)})


def _zeros(kind: type[ctypes.Structure], count: int) -> Any:
    return np.zeros(count, dtype_of(kind))


def _as_objects(kind: type[ctypes.Structure], rows: Any) -> Any:
    return (kind * len(rows)).from_buffer(rows.view(np.uint8))


def _set_terms(symbol: SymbolRow, own: Instrument | None, settings: Settings) -> None:
    def chosen(name: str, *otherwise: float | None) -> float:
        return next((value for value in (getattr(own, name, None), *otherwise) if value is not None), 0.0)

    taker_bps = chosen("taker_fee_bps", settings.fee_bps)
    symbol.taker_fee = taker_bps / 10_000
    symbol.maker_fee = chosen("maker_fee_bps", settings.maker_fee_bps, taker_bps) / 10_000
    symbol.slippage = chosen("slippage_bps", settings.slippage_bps) / 10_000
    symbol.min_order = chosen("min_order_usd", settings.min_order_usd)
    symbol.price_units, symbol.price_scale = Decimal(str(chosen("price_step", settings.price_step))).as_integer_ratio()
    step = chosen("quantity_step", settings.quantity_step)
    symbol.quantity_units, symbol.quantity_scale = Decimal(str(step)).as_integer_ratio()
