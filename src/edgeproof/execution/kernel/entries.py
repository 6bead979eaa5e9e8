"""When an order fills, and how much it buys."""

from edgeproof.execution import positions
from edgeproof.execution.kernel.exits import exit_at_open, is_stopped
from edgeproof.execution.kernel.freqtrade.rules import after_entry
from edgeproof.execution.kernel.levels import follow, is_closing, refresh, spend_rung, tighten
from edgeproof.execution.kernel.orders import first_stop, sort_by_rank
from edgeproof.execution.kernel.pricing import DUST, level, round_price, round_quantity, worth
from edgeproof.execution.kernel.records import (
    ADD,
    ADDED,
    BREAKOUT,
    CANCELLED,
    LIMIT,
    MARKET,
    NO_CASH,
    NOTHING_TO_ADD_TO,
    OPENED,
    RETARGET,
    RUNG,
    SCALE_IN,
    SCALE_OUT,
    TIMED_OUT,
    UNDER_MINIMUM,
    UNDER_ONE_STEP,
    CandleArrays,
    OrderRow,
    State,
    SymbolRow,
    TradeRow,
    log,
    order_rungs,
    position_rungs,
)
from edgeproof.execution.positions import LONG, SHORT, beyond, nowhere
from edgeproof.market.clock import NEVER


def fill_orders(bars: CandleArrays, state: State, time: int) -> None:
    """Orders that fill at the open come first. Among equals, the higher rank gets the cash."""
    count = 0
    for index in range(len(state.symbols)):
        symbol, order = state.symbols[index], state.orders[index]
        if not (symbol.has_order and symbol.fresh) or time < order.ready:
            continue
        if time >= order.expires:
            cancel(state, symbol, time, TIMED_OUT)
        elif order.kind == ADD and symbol.trade < 0:
            cancel(state, symbol, time, NOTHING_TO_ADD_TO)
        elif (order.kind == ADD or symbol.trade < 0) and fills_in_candle(bars, order, symbol.candle - 1):
            state.queue[count] = index
            count += 1
    if not count:
        return
    sort_by_rank(state, count)
    equity = equity_before(bars, state, time)
    for at_open in (True, False):
        for turn in range(count):
            symbol = state.symbols[state.queue[turn]]
            order, open_ = state.orders[symbol.index], bars.open[symbol.candle - 1]
            if symbol.has_order and fills_at_open(order, open_) == at_open:
                fill(state, symbol, time, open_ if at_open and order.kind != LIMIT else order.entry, equity)
                if at_open and symbol.trade >= 0:
                    exit_at_open(state, symbol, state.trades[symbol.trade], time, open_, True)


def fills_in_candle(bars: CandleArrays, order: OrderRow, row: int) -> bool:
    best, worst = (bars.high[row], bars.low[row]) if order.side == LONG else (bars.low[row], bars.high[row])
    if order.kind == LIMIT:
        return beyond(order.side, order.entry, worst)
    return order.kind != BREAKOUT or not beyond(order.side, order.entry, best)


def fills_at_open(order: OrderRow, open_: float) -> bool:
    return order.kind in (MARKET, ADD) or beyond(order.side, order.entry, open_) == (order.kind == LIMIT)


def equity_before(bars: CandleArrays, state: State, time: int) -> float:
    """At the last closes that were known at `time`."""
    account = state.account[0]
    equity: float = account.cash
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        if symbol.trade >= 0:
            row = symbol.candle - 1
            while row > symbol.first_candle and bars.close_time[row] > time:
                row -= 1
            equity += worth(symbol, state.trades[symbol.trade], bars.close[row])
    return equity


def withdraw(state: State, symbol: SymbolRow) -> None:
    account = state.account[0]
    symbol.has_order = False
    account.orders -= 1
    if symbol.trade < 0:
        account.occupied -= 1
    if symbol.trade < 0 or is_closing(state.trades[symbol.trade]):
        account.busy -= 1


def cancel(state: State, symbol: SymbolRow, time: int, fault: int) -> None:
    order = state.orders[symbol.index]
    withdraw(state, symbol)
    state.funnel[0].cancelled += 1
    log(state, CANCELLED, time, symbol, fault, order.kind, order.entry, 0.0)


def fill(state: State, symbol: SymbolRow, time: int, quote: float, equity: float) -> None:
    account, order = state.account[0], state.orders[symbol.index]
    adding, resting, side = order.kind == ADD, order.kind == LIMIT, order.side
    # The next free row is all zeros, and stays so unless the purchase is made.
    trade = state.trades[symbol.trade if adding else account.trades]
    price = quote if resting else quote * (1 + side * symbol.slippage)
    fee = symbol.maker_fee if resting else symbol.taker_fee
    stop = first_stop(symbol, order, price)
    if adding and side * (trade.stop - stop) > 0:
        stop = trade.stop

    budget = order.stake or equity * (order.size or account.default_size)
    if order.risk:
        quantity = equity * order.risk / max(abs(price - stop), price * DUST)
        budget = quantity * price * (1 / (order.leverage or 1.0) + fee)
    fault = NO_CASH
    if account.hopeful or (equity > 0 and account.cash > equity * DUST):
        fault = buy(state, symbol, trade, quote, price, fee, order.leverage, budget)
    if fault:
        cancel(state, symbol, time, fault)
        return
    if adding:
        state.funnel[0].added += 1
        log(state, ADDED, time, symbol, ADD, symbol.trade, price, account.bought)
        if order.target:
            trade.target, trade.target_ratio = round_price(symbol, order.target), 0.0
    else:
        begin(state, symbol, trade, time, equity)
    withdraw(state, symbol)
    tighten(trade, stop)
    refresh(state, symbol, trade)
    if account.is_bot:
        after_entry(state, symbol, trade, price)


def buy(
    state: State,
    symbol: SymbolRow,
    trade: TradeRow,
    quote: float,
    price: float,
    fee: float,
    leverage: float,
    budget: float,
) -> int:
    """Spends `budget` on margin and fees, as far as the cash goes. Gives the fault if it cannot."""
    account, margin_share = state.account[0], 1 / (leverage or 1.0)
    # freqtrade takes an entry's fee at its exit, so until then the cash may be short by that.
    spent, each = budget if account.hopeful else min(budget, account.cash), price * (margin_share + fee)
    quantity = round_quantity(symbol, spent / each)
    if spent <= budget * DUST and spent <= account.equity * DUST:
        return NO_CASH
    if quantity <= 0:
        return UNDER_ONE_STEP
    if quantity * price < symbol.min_order * (1 - DUST):
        return UNDER_MINIMUM
    if spent < budget * (1 - DUST):
        state.funnel[0].cut += 1
    paid, costs = min(quantity * each, spent), quantity * (price * fee + abs(price - quote))
    positions.add(trade, quantity, price, quantity * price * margin_share, paid, costs)
    trade.entries += 1
    account.cash -= paid
    account.bought = quantity
    return 0


def begin(state: State, symbol: SymbolRow, trade: TradeRow, time: int, equity: float) -> None:
    """Gives a new position the exits that its order came with."""
    account, order = state.account[0], state.orders[symbol.index]
    side, price = order.side, trade.average
    symbol.trade = account.trades
    account.trades += 1
    account.positions += 1
    if side == SHORT and not order.leverage:
        account.exposed += 1
    state.funnel[0].traded += 1
    log(state, OPENED, time, symbol, order.kind, symbol.trade, price, trade.held)

    trade.symbol, trade.side, trade.label = symbol.index, side, order.label
    trade.signal_time, trade.entry_time = order.placed, time
    trade.size, trade.risk, trade.first_stake, trade.leverage = order.size, order.risk, order.stake, order.leverage
    trade.funded = symbol.always_funded or order.leverage != 0
    trade.first_price = trade.best = trade.worst = price
    trade.first_stop, trade.stop = first_stop(symbol, order, price), nowhere(-side)
    trade.first_target = trade.target = level(symbol, order.target, order.target_distance, price, side)
    trade.target_ratio = 1 + side * order.target_distance if order.target_distance and not order.target else 0.0
    trade.expires, trade.closing_from = time + order.lifetime if order.lifetime else NEVER, NEVER
    trade.entered_late = order.kind == LIMIT
    trade.trail, trade.trail_after = order.trail, order.trail_after
    if order.trail_stop:
        tighten(trade, round_price(symbol, order.trail_stop))
    follow(symbol, trade, price)
    trade.breakeven_at = order.breakeven_at

    trade.rungs = order.rungs
    for at in range(order.rungs):
        given = state.rungs[order_rungs(state, symbol.index) + at]
        rung = state.rungs[position_rungs(state, symbol.index) + at]
        rung.kind, rung.distance, rung.price, rung.time = given.kind, given.distance, 0.0, 0
        if given.kind == RETARGET:
            rung.time = time + given.time
        else:
            rung.price = level(symbol, given.price, given.distance, price, side if given.kind == SCALE_OUT else -side)
            rung.amount = equity * given.amount
        if given.kind == SCALE_OUT:
            rung.amount = round_quantity(symbol, trade.quantity * given.amount)
            rung.kind = SCALE_OUT if rung.amount > 0 else 0


def scale_in(bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow, time: int, worst: float) -> None:
    """Fills the resting orders that the price passed before any stop."""
    side, order = trade.side, state.orders[symbol.index]
    broke_out = trade.entry_time == time and order.kind == BREAKOUT
    if broke_out and not fills_at_open(order, bars.open[symbol.candle - 1]) and not is_stopped(trade, worst):
        worst = symbol.price  # the low may have come before these orders existed
    while (
        beyond(side, trade.next_in, worst)
        and beyond(side, trade.next_in, trade.stop)
        and beyond(side, trade.next_in, trade.liquidation)
    ):
        rung = spend_rung(state, symbol, trade, SCALE_IN, trade.next_in, 0)
        fault = buy(state, symbol, trade, rung.price, rung.price, symbol.maker_fee, trade.leverage, rung.amount)
        if fault:
            log(state, CANCELLED, time, symbol, fault, RUNG, rung.price, 0.0)
        else:
            trade.entered_late = True
            state.funnel[0].scaled_in += 1
            log(state, ADDED, time, symbol, RUNG, symbol.trade, rung.price, state.account[0].bought)
        refresh(state, symbol, trade)
