"""Passes over the steps of a single symbol at which nothing happens, about ten times as fast as taking them.

It fills nothing, and stops before any step that might. A run that is advanced one step at a time never coasts.
"""

from edgeproof.execution.kernel.exits import nearest_of, needs_work
from edgeproof.execution.kernel.levels import reach
from edgeproof.execution.kernel.pricing import valuation, worth_at
from edgeproof.execution.kernel.records import TRAIL, CandleArrays, Intents, State
from edgeproof.execution.positions import LONG


def coast(bars: CandleArrays, intents: Intents, state: State, until: int) -> None:
    account, symbol = state.account[0], state.symbols[0]
    holding = symbol.trade >= 0
    if symbol.has_order or symbol.deferred or (holding and account.listening):
        return
    trade = state.trades[symbol.trade if holding else account.trades]
    every_ask_counts = account.has_callback
    if holding:
        every_ask_counts = account.has_manage or intents.level_starts[TRAIL] >= 0
    has_flags, follows = not account.has_callback, bool(trade.trail or trade.breakeven_at)
    if follows and trade.entries > 1:
        return  # its average cost has moved, so any price may move its stop
    end, first, row, ask = min(until, account.day_ends, account.entries_until), symbol.candle, symbol.candle, symbol.ask
    to_step, best_so_far, worst_so_far = account.step - first, trade.side * trade.best, trade.side * trade.worst
    bests, worsts = (bars.high, bars.low) if trade.side == LONG else (bars.low, bars.high)
    side, cash, nearest, valued = (
        trade.side,
        account.cash,
        nearest_of(trade),
        valuation(symbol, trade),
    )
    funded, exposed = trade.funded, account.exposed

    while row < symbol.last_candle:
        now = bars.close_time[row]
        if now >= end or bars.clock[row + to_step] != now:
            break
        asked = ask <= symbol.last_ask and intents.time[ask] == now
        if asked and (every_ask_counts or (has_flags and intents.flags[ask])):
            break
        if holding:
            best, worst = bests[row], worsts[row]
            if needs_work(nearest, side, now - bars.interval, best, worst) or (follows and side * best > best_so_far):
                break
            if funded and (not len(bars.funding) or bars.funding[row] != 0):
                break
            if exposed and cash + worth_at(valued, worst) <= 0:
                break
            best_so_far, worst_so_far = max(best_so_far, side * best), min(worst_so_far, side * worst)
        row += 1
        ask += asked
    if row == first:
        return

    if holding:
        reach(state, symbol, trade, account.now, trade.side * worst_so_far)
        reach(state, symbol, trade, account.now, trade.side * best_so_far)
        for at in range(first, row):
            state.equity[at + to_step] = cash + worth_at(valued, bars.close[at])
    else:
        state.funnel[0].asked += ask - symbol.ask
        state.funnel[0].waited += ask - symbol.ask
        for at in range(first, row):
            state.equity[at + to_step] = cash
    symbol.candle, symbol.ask, symbol.price = row, ask, bars.close[row - 1]
    account.step, account.now, account.equity = row + to_step, bars.close_time[row - 1], state.equity[row + to_step - 1]
