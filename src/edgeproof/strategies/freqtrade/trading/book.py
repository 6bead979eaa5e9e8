"""What a freqtrade strategy can ask about its account: `self.wallets`, and the queries of the class `Trade`."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, NoReturn

from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.freqtrade.stakes import usual_stake, wallet
from edgeproof.execution.kernel.records import SymbolRow
from edgeproof.strategies.freqtrade.trading.rules import TradingRules
from edgeproof.strategies.freqtrade.trading.trades import BotTrade, OrderFill, TradeTerms

_QUERIES = (
    *("get_trades_proxy", "get_open_trades", "get_open_trade_count"),
    *("total_open_trades_stakes", "get_total_closed_profit"),
)
# These need the live bot's database.
_REFUSED_QUERIES = (
    *("get_trades", "get_trades_query", "get_best_pair", "get_trading_volume", "get_overall_performance"),
    *("get_enter_tag_performance", "get_exit_reason_performance", "get_mix_tag_performance"),
)


class TradeBook:
    """A run's trades, as freqtrade would hold them. They are kept only if there is a callback to see them."""

    def __init__(self, kernel: Kernel, rules: TradingRules, strategy: Any, *, is_kept: bool) -> None:
        from freqtrade.enums import TradingMode
        from freqtrade.exchange import timeframe_to_minutes

        self.kernel, self.rules, self.is_kept = kernel, rules, is_kept
        self.open: dict[str, BotTrade] = {}
        self.closed: list[BotTrade] = []
        self.count, self.closed_profit = 0, 0.0
        self.refuse: Callable[[str], NoReturn] = strategy.dp.refuse
        self._symbols = dict(zip(kernel.names, kernel.symbols, strict=True))
        self._shared = {
            "strategy": type(strategy).__name__,
            "exchange": strategy.config.get("exchange", {}).get("name", ""),
            "timeframe": timeframe_to_minutes(strategy.timeframe),
            "trading_mode": TradingMode(rules.trading_mode),
            "_order_types": strategy.order_types,
            "initial_stop_loss_pct": rules.stoploss,
            **dict.fromkeys(("stake_currency", "safe_quote_currency"), rules.stake_currency),
        }

    def new_trade(self, terms: TradeTerms) -> BotTrade:
        return BotTrade(terms, self.lacks, self._shared)

    def book(self, symbol: SymbolRow, row: Any, fill: OrderFill) -> BotTrade:
        pair = self.kernel.names[symbol.index]
        if pair not in self.open:
            self.count += 1
            self.open[pair] = self.new_trade(TradeTerms(self.count, pair, row.side, row.leverage, symbol.taker_fee))
        trade = self.open[pair]
        trade._read(row)
        trade._book(fill)
        if fill.closes:
            self.closed.append(self.open.pop(pair))
            self.closed_profit += trade.realized_profit
        return trade._copy()

    def trade(self, pair: str) -> BotTrade:
        return self.open[pair]._copy(self.kernel.position(self._symbols[pair]))

    def lacks(self, kind: str, name: str) -> NoReturn:
        from freqtrade import persistence, wallets

        if hasattr(getattr(wallets if kind == "Wallets" else persistence, kind), name):
            self.refuse(f"{kind}.{name}")
        raise AttributeError(f"{kind} has no attribute {name!r}")

    def get_trades_proxy(
        self,
        *,
        pair: str | None = None,
        is_open: bool | None = None,
        open_date: datetime | None = None,
        close_date: datetime | None = None,
    ) -> list[BotTrade]:
        trades = [*(() if is_open else self.closed), *(() if is_open is False else map(self.trade, self.open))]
        return [
            trade
            for trade in trades
            if not pair or trade.pair == pair
            if not open_date or trade.open_date > open_date
            if not close_date or (trade.close_date and trade.close_date > close_date)
        ]

    def get_open_trades(self) -> list[BotTrade]:
        return self.get_trades_proxy(is_open=True)

    def get_open_trade_count(self) -> int:
        """Under our fills an order may be waiting. As in the live bot, an entry then counts. An exit frees its slot."""
        return self.kernel.account.busy

    def total_open_trades_stakes(self) -> float:
        return wallet(self.kernel.state).staked

    def get_total_closed_profit(self) -> float:
        return self.closed_profit


class Balance(NamedTuple):
    currency: str
    free: float
    used: float
    total: float


class BotWallets:
    def __init__(self, book: TradeBook) -> None:
        self._book, self._kernel, self._rules = book, book.kernel, book.rules

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._book.lacks("Wallets", name)

    def update(self, require_update: bool = True) -> None:
        """It is always up to date."""

    def get_all_balances(self) -> dict[str, Balance]:
        money, currency, is_futures = wallet(self._kernel.state), self._rules.stake_currency, self._rules.is_futures
        used = money.staked if is_futures else 0.0
        held = () if is_futures else self._book.open.values()
        coins = {each.base_currency: Balance(each.base_currency, each.amount, 0.0, each.amount) for each in held}
        return coins | {currency: Balance(currency, money.free, used, money.free + used)}

    def _balance(self, currency: str) -> Balance:
        return self.get_all_balances().get(currency, Balance(currency, 0.0, 0.0, 0.0))

    def get_free(self, currency: str) -> float:
        return self._balance(currency).free

    def get_used(self, currency: str) -> float:
        return self._balance(currency).used

    def get_total(self, currency: str) -> float:
        return self._balance(currency).total

    def get_total_stake_amount(self) -> float:
        return wallet(self._kernel.state).total

    def get_available_stake_amount(self) -> float:
        return wallet(self._kernel.state).available

    def get_starting_balance(self) -> float:
        money, rules = wallet(self._kernel.state), self._rules
        start = money.free + money.staked - self._book.closed_profit
        return rules.available_capital or start * rules.tradable_balance_ratio

    def get_trade_stake_amount(self, pair: str, max_open_trades: float | None = None, update: bool = True) -> float:
        stake = usual_stake(self._kernel.state, max_open_trades or self._kernel.account.max_open)
        if stake < 0:
            raise ValueError("the wallet cannot pay stake_amount")
        return stake


# Strategies call the class `Trade` itself, and runs on several threads share it.
CURRENT_BOOK: ContextVar[TradeBook | None] = ContextVar("book", default=None)


@cache
def route_queries() -> None:
    """Has the queries answered by the book of the run that asks. Outside a run they are freqtrade's own."""
    from freqtrade.persistence import LocalTrade, Trade

    def routed(name: str, original: Callable[..., Any]) -> Any:
        def query(*arguments: Any, **keywords: Any) -> Any:
            if (book := CURRENT_BOOK.get()) is None:
                return original(*arguments, **keywords)
            return getattr(book, name)(*arguments, **keywords) if name in _QUERIES else book.refuse(f"Trade.{name}")

        return staticmethod(query)

    for kind in (Trade, LocalTrade):
        for name in {*_QUERIES, *_REFUSED_QUERIES} & vars(kind).keys():
            setattr(kind, name, routed(name, getattr(kind, name)))
