"""The trade and the orders that a freqtrade callback is given. Their members have freqtrade's names and meanings."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

from edgeproof.execution.kernel.records import TradeRow
from edgeproof.execution.positions import LONG, SIDE_NAMES, exists
from edgeproof.market.clock import to_datetime

# Refuses the member `name` of one of freqtrade's classes, or raises AttributeError if that has none either.
Lacks = Callable[[str, str], NoReturn]


class TradeTerms(NamedTuple):
    id: int
    pair: str
    side: int
    leverage: float  # zero on spot
    fee: float


class OrderFill(NamedTuple):
    time: int
    price: float
    quantity: float  # below zero for a sale
    tag: str
    funding: float  # all that the trade had paid by then
    open_rate: float  # the trade's, after it
    closes: bool


class TradeProfit(NamedTuple):
    profit_abs: float
    profit_ratio: float
    total_profit: float
    total_profit_ratio: float


class CustomEntry(NamedTuple):
    cd_key: str
    value: Any


class BotOrder:
    """Every order that a callback sees has been filled whole."""

    ft_is_open, status, remaining, safe_remaining, ft_fee_base, safe_fee_base = False, "closed", 0.0, 0.0, None, 0.0

    def __init__(self, trade: BotTrade, fill: OrderFill) -> None:
        self._lacks = trade._lacks
        self.ft_trade_id = trade.id
        self.id = self.order_id = f"{trade.id}-{len(trade.orders) + 1}"
        self.ft_pair = self.symbol = trade.pair
        self.ft_order_side = self.side = trade.entry_side if fill.quantity > 0 else trade.exit_side
        self.ft_order_tag = fill.tag
        self.order_type = trade._order_types.get("entry" if fill.quantity > 0 else "exit", "limit")
        self.price = self.average = self.ft_price = self.safe_price = self.safe_placement_price = fill.price
        self.amount = self.filled = self.ft_amount = abs(fill.quantity)
        self.safe_amount = self.safe_filled = self.safe_amount_after_fee = self.amount
        self.stake_amount = self.stake_amount_filled = self.amount * fill.price / trade.leverage
        self.cost = self.safe_cost = self.amount * fill.price * (1 + trade.fee_open)
        self.order_date = self.order_date_utc = self.order_filled_date = self.order_filled_utc = to_datetime(fill.time)

    def __getattr__(self, name: str) -> Any:
        return _missing(self, "Order", name)


class BotTrade:
    """As in freqtrade, a callback gets a copy. Only what it keeps with `set_custom_data` lasts."""

    has_open_orders, has_open_sl_orders, open_orders, open_sl_orders, open_orders_ids = False, False, (), (), ()
    contract_size, interest_rate = 1.0, 0.0

    def __init__(self, terms: TradeTerms, lacks: Lacks, shared: dict[str, Any]) -> None:
        """`shared` has the members that are the same for all trades of a run."""
        vars(self).update(shared)
        self._terms, self._lacks = terms, lacks
        self._fills: list[OrderFill] = []
        self._custom: dict[str, Any] = {}
        self._average = self._opened_value = self._settled_funding = 0.0
        self.id, self.pair, self.leverage = terms.id, terms.pair, terms.leverage or 1.0
        self.base_currency = self.safe_base_currency = terms.pair.partition("/")[0]
        self.is_short, self.trade_direction = terms.side != LONG, SIDE_NAMES[terms.side]
        self.has_no_leverage = self.leverage == 1 and not self.is_short
        self.entry_side, self.exit_side = ("sell", "buy") if self.is_short else ("buy", "sell")
        self.fee_open = self.fee_close = terms.fee
        self.orders: list[BotOrder] = []
        self.is_open = self.has_open_position = True
        self.amount = self.open_rate = self.max_stake_amount = self.realized_profit = self.funding_fees = 0.0
        self.nr_of_successful_entries = self.nr_of_successful_exits = 0
        self.close_date: datetime | None = None
        self.close_date_utc: datetime | None = None
        self.close_rate: float | None = None
        self.close_profit: float | None = None
        self.close_profit_abs: float | None = None
        self.exit_reason = ""

    def __getattr__(self, name: str) -> Any:
        return _missing(self, "Trade", name)

    def _book(self, fill: OrderFill) -> None:
        order = BotOrder(self, fill)
        self._fills, self.orders = [*self._fills, fill], [*self.orders, order]
        self.date_last_filled_utc = time = order.order_date
        if len(self.orders) == 1:
            self.open_date = self.open_date_utc = self.date_entry_fill_utc = time
            self.enter_tag = self.buy_tag = fill.tag
            self.open_rate_requested, self.amount_requested = fill.price, fill.quantity
        if fill.quantity > 0:
            self.nr_of_successful_entries += 1
            self.amount += fill.quantity
            self._average += (fill.price - self._average) * (fill.quantity / self.amount)
            self.max_stake_amount += order.stake_amount
            self._opened_value += self._value_at_entry(fill.quantity, fill.price)
        else:
            self.nr_of_successful_exits += 1
            self.funding_fees, self._settled_funding = self._settled_funding - fill.funding, fill.funding
            self.close_profit_abs, self.close_profit = self.calculate_profit(fill.price, order.amount, self._average)[
                :2
            ]
            self.realized_profit += self.close_profit_abs
            self.exit_reason = fill.tag
            if fill.closes:
                self.is_open = self.has_open_position = False
                self.close_date = self.close_date_utc = time
                self.close_rate, self.close_profit_abs = fill.price, self.realized_profit
                self.close_profit = self.realized_profit / self._opened_value * self.leverage
            else:
                self.amount += fill.quantity
        self.funding_fees, self.open_rate = -fill.funding, fill.open_rate
        self.stake_amount = self.amount * self._average / self.leverage
        self.open_trade_value = self._value_at_entry(self.amount, self.open_rate)

    def _copy(self, row: TradeRow | None = None) -> BotTrade:
        copy = object.__new__(BotTrade)
        copy.__dict__ = vars(self).copy()
        if row:
            copy._read(row)
        return copy

    def _read(self, row: TradeRow) -> None:
        """Takes what changes between fills."""
        self.min_rate, self.max_rate = (row.best, row.worst) if self.is_short else (row.worst, row.best)
        self.stop_loss, self.stop_loss_pct, self.is_stop_loss_trailing = row.stop, -row.stop_share, row.trailed
        self.initial_stop_loss, self.funding_fees = row.first_stop, -row.funding
        self.liquidation_price = row.liquidation if exists(row.liquidation) else None

    def _value_at_entry(self, amount: float, rate: float) -> float:
        return amount * rate * (1 + self._terms.side * self.fee_open)

    @property
    def nr_of_successful_buys(self) -> int:
        return len(self.select_filled_orders("buy"))

    @property
    def nr_of_successful_sells(self) -> int:
        return len(self.select_filled_orders("sell"))

    @property
    def sell_reason(self) -> str:
        return self.exit_reason

    @property
    def safe_close_rate(self) -> float:
        return self.close_rate or 0.0

    @property
    def stoploss_or_liquidation(self) -> float:
        return (min if self.is_short else max)(self.stop_loss, self.liquidation_price or self.stop_loss)

    def calc_close_trade_value(self, rate: float, amount: float | None = None) -> float:
        side = self._terms.side
        return (amount or self.amount) * rate * (1 - side * self.fee_close) + side * self.funding_fees

    def calculate_profit(self, rate: float, amount: float | None = None, open_rate: float | None = None) -> TradeProfit:
        cost = self._value_at_entry(amount or self.amount, open_rate or self.open_rate)
        gain = self._terms.side * (self.calc_close_trade_value(rate, amount) - cost)
        total = gain + self.realized_profit
        total_ratio = total / self._value_at_entry(self.max_stake_amount, 1.0)
        return TradeProfit(round(gain, 8), round(gain / cost * self.leverage, 8), total, round(total_ratio, 8))

    def calc_profit(self, rate: float, amount: float | None = None, open_rate: float | None = None) -> float:
        return self.calculate_profit(rate, amount, open_rate).profit_abs

    def calc_profit_ratio(self, rate: float, amount: float | None = None, open_rate: float | None = None) -> float:
        return self.calculate_profit(rate, amount, open_rate).profit_ratio

    def select_filled_orders(self, order_side: str | None = None) -> list[BotOrder]:
        return [order for order in self.orders if order_side in (None, order.ft_order_side)]

    def select_filled_or_open_orders(self) -> list[BotOrder]:
        return list(self.orders)

    def select_order(
        self, order_side: str | None = None, is_open: bool | None = None, only_filled: bool = False
    ) -> BotOrder | None:
        return None if is_open else next(reversed(self.select_filled_orders(order_side)), None)

    def set_custom_data(self, key: str, value: Any) -> None:
        self._custom[key] = value

    def get_custom_data(self, key: str, default: Any = None) -> Any:
        return self._custom.get(key, default)

    def get_custom_data_entry(self, key: str) -> CustomEntry | None:
        return CustomEntry(key, self._custom[key]) if key in self._custom else None

    def get_all_custom_data(self) -> list[CustomEntry]:
        return [CustomEntry(*each) for each in self._custom.items()]

    def __repr__(self) -> str:
        return f"Trade(id={self.id}, pair={self.pair}, amount={self.amount:.8f}, open_rate={self.open_rate:.8f})"


def _missing(owner: BotOrder | BotTrade, kind: str, name: str) -> NoReturn:
    if name.startswith("_"):
        raise AttributeError(name)
    owner._lacks(kind, name)
