"""A freqtrade strategy under the assumptions of its own backtest, which `docs/fills.md` lists.

Each pair has its whole candle before the next pair has its open, and the best price is taken to come first.
"""

from math import isnan, nan

from edgeproof.execution.kernel.entries import fill
from edgeproof.execution.kernel.exits import sell
from edgeproof.execution.kernel.freqtrade.rules import (
    ask,
    confirms_exit,
    entry_side,
    move_stop,
    price_for,
    profit,
    roi_row,
    round_half_up,
    signalled_exit,
)
from edgeproof.execution.kernel.freqtrade.stakes import adjust, is_free, order_entry, read_signal
from edgeproof.execution.kernel.levels import reach
from edgeproof.execution.kernel.orders import sort_by_rank
from edgeproof.execution.kernel.pricing import worth
from edgeproof.execution.kernel.records import (
    CLOSING_RATE,
    CUSTOM_STOP,
    FORCED,
    LIQUIDATED,
    LOOP_START,
    PRICE_SCALE,
    STOP_LOSS,
    TAKE_PROFIT,
    TRAILED,
    CandleArrays,
    Intents,
    State,
    SymbolRow,
    TradeRow,
)
from edgeproof.execution.kernel.turns import given
from edgeproof.execution.positions import FAR, LONG, beyond, pay_funding


def work_pairs(bars: CandleArrays, intents: Intents, state: State, now: int) -> None:
    """Pairs with a position go first, oldest first."""
    account, time, count = state.account[0], now - bars.interval, 0
    is_last = account.step == len(bars.clock) - 1
    account.now = time
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        symbol.fresh = symbol.candle <= symbol.last_candle and bars.close_time[symbol.candle] == now
        if symbol.fresh:
            symbol.price, symbol.rank = bars.open[symbol.candle], -symbol.trade if symbol.trade >= 0 else -FAR
            symbol.candle += 1
            state.queue[count] = index
            count += 1
    if account.step:
        sort_by_rank(state, count)
        ask(state, LOOP_START, state.symbols[0], 0.0, 0.0, 0.0)
        for turn in range(count):
            work_pair(bars, intents, state, state.symbols[state.queue[turn]], not is_last)

    held = 0.0
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        if symbol.ask <= symbol.last_ask and intents.time[symbol.ask] == now:
            symbol.price = bars.close[symbol.candle - 1]
            read_signal(intents, symbol)
        if symbol.trade >= 0:
            trade, row = state.trades[symbol.trade], symbol.candle - 1
            if is_last:
                opened = bars.close_time[row] - bars.interval
                sell(state, symbol, trade, opened, bars.open[row], trade.held, FORCED, False)
            else:
                held += worth(symbol, trade, symbol.price)
    account.now, account.equity = now, account.cash + held


def work_pair(bars: CandleArrays, intents: Intents, state: State, symbol: SymbolRow, may_enter: bool) -> None:
    """After an exit, only the other side may enter in the same candle."""
    rate = bars.funding[symbol.candle - 2] if len(bars.funding) and symbol.candle - 2 >= symbol.first_candle else nan
    closing_rate = given(intents, CLOSING_RATE, symbol.ask - 1, nan) if symbol.signal or symbol.trade >= 0 else nan
    symbol.opening_rate = rate if isnan(closing_rate) else closing_rate
    if symbol.trade >= 0:
        trade = state.trades[symbol.trade]
        if trade.funded and isnan(rate):
            symbol.unfunded += 1
        fund(symbol, trade, rate)
        work_position(bars, state, symbol, trade)
        if entry_side(symbol.signal) != -trade.side:
            return
    if not (may_enter and is_free(state, symbol)):
        return
    if symbol.signal and given(intents, PRICE_SCALE, symbol.ask - 1, 0.0) > 0:
        symbol.price_units, symbol.price_scale = 1.0, given(intents, PRICE_SCALE, symbol.ask - 1, 0.0)
    if order_entry(state, symbol):
        fill_at_open(state, symbol)
        if symbol.trade >= 0:
            work_position(bars, state, symbol, state.trades[symbol.trade])


def fill_at_open(state: State, symbol: SymbolRow) -> None:
    fill(state, symbol, state.account[0].now, symbol.price, state.account[0].equity)
    if symbol.trade >= 0:
        fund(symbol, state.trades[symbol.trade], symbol.opening_rate)


def fund(symbol: SymbolRow, trade: TradeRow, rate: float) -> None:
    """What falls due at an open is paid on what was held before it, and again after each fill at it."""
    if trade.funded and not isnan(rate):
        pay_funding(trade, symbol.price, rate)


def work_position(bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow) -> None:
    time, open_, row, side = state.account[0].now, symbol.price, symbol.candle - 1, trade.side
    quantity = adjust(state, symbol, trade)
    if quantity:
        sell(state, symbol, trade, time, open_, quantity, state.bot[0].code, False)
        if not trade.held:
            return
        fund(symbol, trade, symbol.opening_rate)
    elif symbol.has_order:
        fill_at_open(state, symbol)

    best, worst = (bars.high[row], bars.low[row]) if side == LONG else (bars.low[row], bars.high[row])
    reach(state, symbol, trade, time, worst)
    reach(state, symbol, trade, time, best)
    move_stop(state, symbol, trade, best, worst, CUSTOM_STOP)
    reason = signalled_exit(state, symbol, trade, open_)
    if reason and confirms_exit(state, symbol, open_, reason):
        sell(state, symbol, trade, time, open_, trade.held, reason, False)
        return
    order_exit(state, symbol, trade, bars.interval, best, worst)
    price = trade.exit_limit
    if price and time < trade.exit_limit_expires and not (beyond(side, price, best) or beyond(side, worst, price)):
        trade.ended_inside = price != open_
        sell(state, symbol, trade, time, price, trade.held, trade.closing_reason, False)


def order_exit(state: State, symbol: SymbolRow, trade: TradeRow, interval: int, best: float, worst: float) -> None:
    """Takes the first that the strategy confirms: a stop that never moved, liquidation, the target, a moved stop."""
    side, open_, age = trade.side, symbol.price, state.account[0].now - trade.entry_time
    is_stopped = not beyond(side, worst, trade.stop)
    stop = open_ if beyond(side, trade.stop, best) else trade.stop
    if is_stopped and not trade.trailed and offer(state, symbol, trade, stop, STOP_LOSS):
        return
    if not is_stopped and not beyond(side, worst, trade.liquidation):
        offer(state, symbol, trade, open_ if beyond(side, trade.liquidation, best) else trade.liquidation, LIQUIDATED)
        return
    at = roi_row(state, symbol, side, age)
    if at >= 0 and profit(symbol, trade, best) > state.rungs[at].distance:
        gain, starts = state.rungs[at].distance, state.rungs[at].time
        target = price_for(symbol, trade, gain)
        if starts % interval == 0 and (gain == -1 or (age == starts > 0 and beyond(side, open_, target))):
            target = open_
        if offer(state, symbol, trade, side * min(max(side * target, side * worst), side * best), TAKE_PROFIT):
            return
    if is_stopped and trade.trailed:
        if age == 0 and not beyond(side, trade.stop, best):
            stop = side * max(side * soonest_trail(state, trade, open_), side * worst)
        offer(state, symbol, trade, stop, TRAILED)


def soonest_trail(state: State, trade: TradeRow, open_: float) -> float:
    """In the entry candle, the price is taken to turn as soon as the trail has started."""
    bot, leverage = state.bot[0], trade.leverage or 1.0
    waits = bot.trailing_stop and bot.trailing_only_offset_is_reached and not bot.use_custom_stoploss
    gain: float = -trade.stop_share / leverage
    if waits and bot.trailing_stop_positive > 0:
        gain = bot.trailing_stop_positive_offset - bot.trailing_stop_positive / leverage
    return open_ * (1 + trade.side * gain)


def offer(state: State, symbol: SymbolRow, trade: TradeRow, price: float, reason: int) -> bool:
    """An exit is a limit order, so at a price outside its candle it waits."""
    if reason != LIQUIDATED and not confirms_exit(state, symbol, price, reason):
        return False
    trade.exit_limit, trade.closing_reason = round_half_up(symbol, price), reason
    trade.exit_limit_expires = state.account[0].now + state.bot[0].exit_timeout
    return True
