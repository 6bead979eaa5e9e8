"""Works orders and open positions against each candle as it closes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from edgeproof.execution import events
from edgeproof.execution.account import LONG, SHORT, Account
from edgeproof.execution.exchange import Exchange
from edgeproof.execution.exits import Exits, Sale
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.orders import Band, Order, beyond
from edgeproof.market.candles.view import Candle, CandleView
from edgeproof.notices import Notice

# Less than this share of an amount is what float arithmetic leaves behind.
_DUST = 1e-9


@dataclass(slots=True)
class Broker:
    account: Account
    exchange: Exchange
    logbook: Logbook
    default_size: float
    orders: dict[str, Order] = field(default_factory=dict)
    exits: dict[str, Exits] = field(default_factory=dict)
    all_exits: list[Exits] = field(default_factory=list)  # one for each of the account's trades
    at_risk: bool = False  # only a short can lose more than its stake
    in_debt: bool = False  # one has, so now any price may wipe out the account

    def equity(self, quotes: Mapping[str, float]) -> float:
        equity = self.account.cash
        for symbol, trade in self.account.positions.items():
            fixed, per_quote = self.exchange.worth(trade)
            equity += fixed + per_quote * quotes[symbol]
        return equity

    def band(self, symbol: str) -> Band | None:
        """Within what prices and time nothing happens to this symbol's order or position, if it has one."""
        if order := self.orders.get(symbol):
            return order.band()
        if not (exits := self.exits.get(symbol)):
            return None
        low, high, deadline = exits.band(tenths=self.logbook.listening)
        if exits.side == SHORT:
            # The account can only be wiped out once a short has lost its whole stake.
            fixed, per_quote = self.exchange.worth(self.account.positions[symbol])
            high = min(high, -fixed / per_quote)
        return low, high, 0 if self.in_debt or self.account.cash < 0 else deadline

    def work(self, now: int, views: Mapping[str, CandleView]) -> None:
        """Every open comes before anything inside a candle, so no entry spends cash from a later exit."""
        candles = {}
        for symbol, view in views.items():
            if view.closed_at == now:
                candles[symbol] = candle = view.last_candle()
                if (exits := self.exits.get(symbol)) and (sales := exits.at_open(candle)):
                    self._sell(symbol, exits, candle[0], sales)
        limit_fills = self._fill_orders(candles, views) if self.orders else ()
        if self.at_risk and candles and self._ruined(candles, views):
            return
        for symbol, (time, _, high, low, close) in candles.items():
            if exits := self.exits.get(symbol):
                extreme, worst = (high, low) if exits.side == LONG else (low, high)
                # A limit fills on the way down, so the high may have come before it.
                best = close if symbol in limit_fills else extreme
                if sales := exits.inside(best, worst, extreme):
                    self._sell(symbol, exits, time, sales)
                if symbol in self.exits:
                    self._reach(symbol, exits, time, worst, best)
                    exits.follow(self.exchange)
                else:
                    exits.ended_inside = True

    def _fill_orders(self, candles: Mapping[str, Candle], views: Mapping[str, CandleView]) -> list[str]:
        """Gives the symbols whose limit orders filled."""
        fills = []
        for symbol, candle in candles.items():
            order = self.orders.get(symbol)
            if order is None or candle[0] < order.ready:
                continue
            if candle[0] >= order.expires:
                self._cancel(symbol, candle[0], Notice("order_expired", "the price did not reach the entry in time"))
            elif fill := order.fill(candle):
                fills.append((not fill[1], symbol, fill[0], order))
        limit_fills = []
        equity = self.account.cash
        if fills and self.exits:
            time = candles[fills[0][1]][0]
            equity = self.equity({symbol: views[symbol].price_at(time) for symbol in self.exits})
        fills.sort()
        for inside, symbol, quote, order in fills:
            self._open(symbol, order, candles[symbol], quote, equity, at_open=not inside)
            if order.kind == "limit":
                limit_fills.append(symbol)
        return limit_fills

    def _open(self, symbol: str, order: Order, candle: Candle, quote: float, equity: float, *, at_open: bool) -> None:
        time, account = candle[0], self.account
        budget = min(equity * (order.size or self.default_size), account.cash)
        if equity <= 0 or budget <= equity * _DUST:
            return self._cancel(symbol, time, Notice("no_free_cash", "there was no free cash"))
        fill = self.exchange.opening(order.side, quote, budget, resting=order.kind == "limit")
        if fill.quantity <= 0:
            return self._cancel(
                symbol, time, Notice("below_quantity_step", "the quantity was less than one quantity step")
            )
        del self.orders[symbol]
        trade = account.open(symbol, order.side, time, fill)
        exits = self.exits[symbol] = Exits.of(order, trade, self.exchange)
        self.all_exits.append(exits)
        self.logbook.funnel["traded"] += 1
        self.logbook.opened(trade)
        self.at_risk = self.at_risk or order.side == SHORT
        if at_open and (sales := exits.at_open(candle, just_filled=True)):
            self._sell(symbol, exits, time, sales)
        return None

    def _cancel(self, symbol: str, time: int, reason: Notice) -> None:
        order = self.orders.pop(symbol)
        self.logbook.funnel["cancelled"] += 1
        self.logbook.decide(time, symbol, "cancelled", reason, f"{order.kind} order at {order.entry:.8g}")
        self.logbook.tell(events.Cancelled, time, symbol, reason)

    def _sell(self, symbol: str, exits: Exits, time: int, sales: list[Sale]) -> None:
        for quote, quantity, reason, resting in sales:
            trade = self.account.positions[symbol]
            if quantity is None or quantity >= trade.held * (1 - _DUST):
                quantity = trade.held
            fill = self.exchange.closing(trade, quote, quantity, resting=resting)
            self._reach(symbol, exits, time, quote)
            self.account.reduce(trade, time, fill, reason)
            if trade.exit_time is not None:
                del self.exits[symbol]
                if self.account.cash <= 0 and not self.exits:
                    self.account.wipe_out(trade)
                self.logbook.closed(trade, time)
                return
            self.logbook.decide(
                time, symbol, "scaled_out", Notice("scale_out", ""), f"{quantity:.8g} at {fill.price:.8g}"
            )
            self.logbook.tell(events.ScaledOut, time, symbol, fill.price, quantity)

    def _reach(self, symbol: str, exits: Exits, time: int, *prices: float) -> None:
        for price in prices:
            if self.logbook.listening:
                event = events.PartialProfit if exits.side * (price - exits.entry_price) > 0 else events.PartialLoss
                for tenth in exits.new_tenths(price):
                    self.logbook.tell(event, time, symbol, 10 * tenth)
            exits.reach(price)

    def _ruined(self, candles: Mapping[str, Candle], views: Mapping[str, CandleView]) -> bool:
        """Closes everything if the account is worth nothing at these candles' worst prices."""
        worst = {symbol: views[symbol].price for symbol in self.exits}
        for symbol in worst.keys() & candles.keys():
            exits = self.exits[symbol]
            extreme = candles[symbol][3 if exits.side == LONG else 2]
            worst[symbol] = extreme if beyond(exits.side, extreme, exits.stop) else exits.stop
        self.in_debt = any(
            self.exchange.closing(trade, worst[symbol], trade.held).cash <= 0
            for symbol, trade in self.account.positions.items()
        )
        if self.equity(worst) > 0:
            return False
        time = max(candle[0] for candle in candles.values())
        # A short goes last, since the last to close is the one whose loss is cut off at zero.
        for symbol in sorted(worst, key=lambda symbol: self.exits[symbol].side, reverse=True):
            self._sell(symbol, self.exits[symbol], time, [(worst[symbol], None, "wiped_out", False)])
        return True
