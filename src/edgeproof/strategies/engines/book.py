"""The accounting that all engines share: it turns targets into fills, and carries holdings through each hour."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgeproof.errors import InputError
from edgeproof.execution.account import Account, Fill, Trade
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.positions import LONG, NOISE, beyond, is_liquidated, liquidation_price, nowhere
from edgeproof.market.clock import HOUR
from edgeproof.market.history.hourly import DOLLAR, HourView
from edgeproof.strategies.engines.costs import Costs
from edgeproof.strategies.engines.holding import Holding, bar_of
from edgeproof.strategies.engines.targets import StoredTarget, TargetPosition

SMALLEST_TRADE_USD = 1.0


@dataclass(frozen=True, slots=True)
class PlannedMove:
    target: StoredTarget
    kind: str
    coins: tuple[str, ...]
    chain: str | None


@dataclass(slots=True)
class Book:
    account: Account
    costs: Costs
    logbook: Logbook
    maintenance: float
    holdings: dict[str, Holding] = field(default_factory=dict)
    all_holdings: list[Holding] = field(default_factory=list)  # one for each of the account's trades
    fills: list[tuple[str, int, float]] = field(default_factory=list)  # symbol, time and quantity
    resizes: list[tuple[Trade, int, float, float]] = field(default_factory=list)  # and time, quantity and price
    last_closed: dict[str, Trade] = field(default_factory=dict)
    orders: dict[str, PlannedMove] = field(default_factory=dict)
    leaving: list[str] = field(default_factory=list)
    parked: dict[str, float] = field(default_factory=dict)  # the part of the cash that sits on each chain
    ready: int = 0  # orders cannot fill at an open before this

    def exit_costs(self, holding: Holding) -> tuple[float, float]:
        """The fees and the gas of closing it now. Nobody pays more to close than the holding is worth."""
        value = max(holding.value, 0)
        fees = min(holding.exposure * self.costs.swap(holding.coins, -holding.trade.side), value)
        return fees, min(self.costs.gas(holding.chain), value - fees)

    def closing(self, holding: Holding) -> Fill:
        trade, costs = holding.trade, sum(self.exit_costs(holding))
        return Fill(self._fill_price(holding, -trade.side), trade.held, holding.value - costs, costs)

    def place(self, targets: Sequence[TargetPosition], view: HourView) -> None:
        """Replaces any orders that still wait. Whatever is held and has no target is sold."""
        by_symbol = {target.symbol: target for target in targets if target.weight_pct != 0}
        self.leaving = [
            symbol
            for symbol, holding in self.holdings.items()
            if symbol not in by_symbol or by_symbol[symbol].side != holding.trade.side
        ]
        self.orders = {
            symbol: self._order(target, view)
            for symbol, target in sorted(by_symbol.items())
            if target.weight_pct is not None or target.add_usd
        }

    def _order(self, target: TargetPosition, view: HourView) -> PlannedMove:
        if holding := self.holdings.get(target.symbol):
            return PlannedMove(target, holding.kind, holding.coins, holding.chain)
        if target.venue != "pool":
            if not len(view.closes(target.name, target.venue == "perp", 1)):
                raise InputError(f"there is no {target.venue} price for {target.name!r}. Choose from markets.coins()")
            return PlannedMove(target, target.venue, (target.name,), None)
        if not (quote := view.pool(target.name)):
            raise InputError(f"the pool {target.name!r} has no usable point. Choose from markets.pools()")
        for coin in quote.coins:
            if coin != DOLLAR and not len(view.closes(coin, False, 1)):
                raise InputError(f"the pool {target.name!r} holds {coin}, which has no spot price. Add its candles")
        return PlannedMove(target, quote.kind, quote.coins, quote.chain)

    def work(self, view: HourView) -> None:
        """The hour that has just ended: fills at its open, then stops and liquidations, then what accrued."""
        opened = view.now - HOUR
        if (self.orders or self.leaving) and opened >= self.ready:
            self._trade(view, opened)
        for holding in list(self.holdings.values()):
            if not (bar := bar_of(view, holding.target, holding.coins)):
                holding.hours_unpriced += 1
            else:
                if bar[2] < bar[1] * (1 - holding.widest_range):
                    holding.widest_range, holding.widest_at = 1 - bar[2] / bar[1], opened
                if self._force_out(holding, opened, bar[0], bar[2] if holding.trade.side == LONG else bar[1]):
                    continue
                holding.mark(bar[3])
            if holding.kind == "perp":
                holding.pay_funding(view)
            elif holding.chain:
                holding.earn(view)

    def _force_out(self, holding: Holding, time: int, first: float, worst: float) -> bool:
        """Closes a perp if the price, on its way from `first` to `worst`, reached its stop or its liquidation."""
        if holding.kind != "perp":
            return False
        side = holding.trade.side
        stop, liquidation = holding.stop or nowhere(-side), liquidation_price(holding.trade, self.maintenance)
        if beyond(side, worst, stop) and beyond(side, worst, liquidation):
            return False
        if is_liquidated(side, first, stop, liquidation):
            holding.mark(liquidation)
            self._close(holding, time, "liquidated")
        else:
            holding.mark(stop if beyond(side, first, stop) else first)
            self._close(holding, time, "stop_loss")
        return True

    def _trade(self, view: HourView, time: int) -> None:
        """An order whose market has no candle in this hour waits for the next one."""
        trading = set()
        for symbol, holding in list(self.holdings.items()):
            if bar := bar_of(view, holding.target, holding.coins):
                if self._force_out(holding, time, bar[0], bar[0]):
                    # The order was meant for a position that has gone, unless it was to reverse it.
                    if symbol not in self.leaving:
                        self.orders.pop(symbol, None)
                else:
                    holding.mark(bar[0])
                    trading.add(symbol)
        equity = self.account.cash + sum(holding.value for holding in self.holdings.values())
        for symbol in self.leaving:
            if symbol in trading:
                self._close(self.holdings[symbol], time, "exit")
        self.leaving = [symbol for symbol in self.leaving if symbol in self.holdings]

        growing = []
        for symbol, order in list(self.orders.items()):
            if symbol in self.leaving or not (bar := bar_of(view, order.target, order.coins)):
                continue
            del self.orders[symbol]
            target, held = order.target, self.holdings.get(symbol)
            value = held.value if held else 0.0
            goal = target.add_usd + (value if target.weight_pct is None else equity * target.weight_pct / 100)
            if goal > value:
                growing.append((order, bar[0], value, goal))
            elif held and goal * target.leverage <= NOISE * held.exposure:
                # A weight that is only float noise would leave a position of nothing.
                self._close(held, time, "exit")
            elif held:
                self._resize(held, target, goal, time)
        self._grow(growing, time)

    def _grow(self, growing: list[tuple[PlannedMove, float, float, float]], time: int) -> None:
        """When cash is short, every purchase shrinks by the same share, so that a hedge stays a hedge."""
        costs, gas, needed = self.costs, 0.0, 0.0
        for order, _, value, goal in growing:
            held, leverage = self.holdings.get(order.target.symbol), order.target.leverage
            rate = costs.swap(order.coins, 1)
            # Bringing a perp back to its leverage is paid for whatever else happens.
            gas += costs.gas(order.chain) + (abs(value * leverage - held.exposure) * rate if held else 0)
            needed += (goal - value) * (1 + leverage * rate)
        parked = min(sum(self.parked.values()), needed + gas)
        share = min((self.account.cash - gas - parked * costs.bridge) / needed, 1) if needed else 0
        for order, price, value, goal in growing:
            unfunded = share * (goal - value) < SMALLEST_TRADE_USD
            self.logbook.funnel["too_little_cash"] += unfunded and goal - value >= SMALLEST_TRADE_USD
            if not (holding := self.holdings.get(order.target.symbol)):
                if unfunded:
                    continue
                holding = self._open(order, price, time)
            self._resize(holding, order.target, value + max(share, 0) * (goal - value), time)
            if holding.trade.entry_time == time:
                self.logbook.opened(holding.trade)

    def _open(self, order: PlannedMove, price: float, time: int) -> Holding:
        target = order.target
        trade = self.account.open(target.symbol, target.side, time)
        stop = None if target.stop_loss_pct is None else price * (1 - target.side * target.stop_loss_pct / 100)
        holding = self.holdings[target.symbol] = Holding(
            target, trade, order.kind, order.coins, order.chain, price, stop
        )
        self.all_holdings.append(holding)
        self.logbook.funnel["opened"] += 1
        return holding

    def _resize(self, holding: Holding, target: TargetPosition, value: float, time: int) -> None:
        trade, before = holding.trade, holding.value
        change = value * target.leverage - holding.exposure
        if trade.held and max(abs(change), abs(value - before)) < SMALLEST_TRADE_USD:
            return
        direction = trade.side if change > 0 else -trade.side
        fees, gas = abs(change) * self.costs.swap(holding.coins, direction), self.costs.gas(holding.chain)
        paid = value - before + fees + gas
        if holding.kind == "perp":
            # What the cash cannot pay towards a change of leverage comes out of the margin.
            spare = max(self.account.cash - sum(self.parked.values()) * self.costs.bridge, 0)
            value, paid = value - max(paid - spare, 0), min(paid, spare)
            if value <= 0:
                return
        elif value < before and paid >= 0:
            return  # trimming it would free nothing
        bridging = self._move_cash(holding.chain, paid)
        self._charge(holding, fees, gas, bridging)
        self.logbook.funnel["resized"] += trade.held > 0
        quantity = change / (holding.price * holding.growth)
        fill = Fill(self._fill_price(holding, direction), quantity, paid + bridging, fees + gas + bridging)
        if trade.held:
            self.resizes.append((trade, time, quantity, fill.price))
        self.account.resize(trade, fill)
        self.fills.append((trade.symbol, time, abs(quantity)))
        if holding.kind == "perp":
            trade.margin += value - holding.value

    def _close(self, holding: Holding, time: int, reason: str) -> None:
        trade, fill = holding.trade, self.closing(holding)
        fees, gas = self.exit_costs(holding)
        if reason == "liquidated":
            # The exchange keeps the maintenance margin.
            fees, fill = holding.value, Fill(holding.price, trade.held, 0.0, holding.value)
        self._charge(holding, fees, gas, 0.0)
        self._move_cash(holding.chain, -fill.cash)
        self.fills.append((trade.symbol, time, fill.quantity))
        self.account.reduce(trade, time, fill, reason)
        del self.holdings[trade.symbol]
        self.last_closed[trade.symbol] = trade
        self.logbook.funnel[reason if reason != "exit" else "closed"] += 1
        self.logbook.closed(trade, time)

    def _fill_price(self, holding: Holding, direction: int) -> float:
        slippage = 0.0 if holding.chain else self.costs.slippage
        return holding.price * holding.growth * (1 + direction * slippage)

    def _charge(self, holding: Holding, fees: float, gas: float, bridging: float) -> None:
        holding.parts["fees"] -= fees
        holding.parts["gas"] -= gas
        holding.parts["bridging"] -= bridging

    def _move_cash(self, chain: str | None, paid: float) -> float:
        """Tracks where the cash is, and gives the cost of bringing it here. The starting cash is free to place."""
        parked = self.parked
        if paid < 0:
            if chain:
                parked[chain] = parked.get(chain, 0.0) - paid
            return 0.0
        unplaced = self.account.cash - sum(parked.values())
        if chain in parked:
            paid, parked[chain] = max(paid - parked[chain], 0), max(parked[chain] - paid, 0)
        moved = max(paid - unplaced, 0) if parked else 0.0
        owed = moved * (1 + self.costs.bridge)
        for other, amount in parked.items():
            owed, parked[other] = max(owed - amount, 0), max(amount - owed, 0)
        return moved * self.costs.bridge
