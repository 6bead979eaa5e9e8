"""A freqtrade strategy under our fills: it decides when a candle has closed, and its orders wait for the next."""

from edgeproof.execution.kernel.freqtrade.rules import (
    ask,
    confirms_exit,
    entry_side,
    move_stop,
    roi_target,
    says_exit,
    signalled_exit,
)
from edgeproof.execution.kernel.freqtrade.stakes import adjust, is_free, order_entry, read_signal
from edgeproof.execution.kernel.levels import move_target, order_close
from edgeproof.execution.kernel.records import (
    CUSTOM_STOP,
    ENTER_LONG,
    ENTER_SHORT,
    EXIT_LONG,
    EXIT_SHORT,
    LOOP_START,
    CandleArrays,
    Intents,
    State,
    SymbolRow,
    TradeRow,
)
from edgeproof.execution.positions import LONG, beyond
from edgeproof.market.clock import NEVER


def decide(bars: CandleArrays, intents: Intents, state: State, now: int) -> None:
    """Positions go first, so that an entry can have the slot and the cash of an exit at the same open."""
    state.bot[0].time, count = now, 0
    ask(state, LOOP_START, state.symbols[0], 0.0, 0.0, 0.0)
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        if symbol.ask <= symbol.last_ask and intents.time[symbol.ask] == now:
            read_signal(intents, symbol)
            keep_exit(state, symbol)
            state.queue[count] = index
            count += 1
            if symbol.trade >= 0 and not symbol.has_order:
                manage(bars, state, symbol, state.trades[symbol.trade])
    for turn in range(count):
        symbol = state.symbols[state.queue[turn]]
        if is_free(state, symbol) and (
            symbol.trade < 0 or entry_side(symbol.signal) == -state.trades[symbol.trade].side
        ):
            order_entry(state, symbol)


def keep_exit(state: State, symbol: SymbolRow) -> None:
    """Running forward, an order may wait past an exit signal, which must not be lost."""
    if symbol.has_order:
        side = state.orders[symbol.index].side
        if says_exit(symbol.signal, side):
            symbol.deferred = EXIT_LONG if side == LONG else EXIT_SHORT
    elif symbol.deferred:
        if symbol.trade >= 0:
            symbol.signal &= ~(ENTER_LONG if symbol.deferred == EXIT_LONG else ENTER_SHORT)
            symbol.signal |= symbol.deferred
        symbol.deferred = 0


def manage(bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow) -> None:
    row, side, stop = symbol.candle - 1, trade.side, trade.stop
    best, worst = (bars.high[row], bars.low[row]) if side == LONG else (bars.low[row], bars.high[row])
    move_stop(state, symbol, trade, best, worst, CUSTOM_STOP)
    moved = trade.stop != stop and best != symbol.price
    if moved and not beyond(side, worst, trade.stop) and beyond(side, symbol.price, trade.stop):
        state.account[0].doubtful_trails += 1
    move_target(state, symbol, trade, roi_target(state, symbol, trade), 0.0)
    if trade.closing_from != NEVER:
        return
    reason = signalled_exit(state, symbol, trade, symbol.price)
    if reason and confirms_exit(state, symbol, symbol.price, reason):
        order_close(state, symbol, trade, 1.0, reason)
        return
    quantity = adjust(state, symbol, trade)
    if quantity:
        order_close(state, symbol, trade, quantity / trade.held, state.bot[0].code)
