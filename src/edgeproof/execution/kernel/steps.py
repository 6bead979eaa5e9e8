"""The kernel's loop. At each step it works the candles that have just closed, then gives the symbols their turns."""

from math import isnan

from edgeproof.execution.kernel.coasting import coast
from edgeproof.execution.kernel.entries import fill_orders, scale_in
from edgeproof.execution.kernel.exits import (
    exit_at_open,
    is_ruined,
    is_stopped,
    nearest_of,
    needs_work,
    passes_target,
    stop_out,
    take_targets,
    wipe_out,
)
from edgeproof.execution.kernel.freqtrade.at_close import decide
from edgeproof.execution.kernel.freqtrade.in_candle import work_pairs
from edgeproof.execution.kernel.levels import follow, reach, refresh
from edgeproof.execution.kernel.orders import sort_by_rank
from edgeproof.execution.kernel.pricing import worth
from edgeproof.execution.kernel.records import (
    NEEDS_ROOM,
    REACHED,
    TRAIL,
    CandleArrays,
    Intents,
    State,
    SymbolRow,
    TradeRow,
)
from edgeproof.execution.kernel.turns import read_signal, take_turns
from edgeproof.execution.positions import LONG, beyond, pay_funding
from edgeproof.market.clock import DAY


def advance(bars: CandleArrays, intents: Intents, state: State, until: int) -> int:
    """Takes the steps up to `until`, or returns sooner with what it needs. The next call goes on from there."""
    account = state.account[0]
    while True:
        if account.turn < account.due:
            question = take_turns(intents, state)
            if question != REACHED:
                return question
        if account.listening and account.logged:
            return REACHED
        if len(state.symbols) == 1 and not (account.wiped_out or account.is_bot):
            coast(bars, intents, state, until)
        if account.step == len(bars.clock) or bars.clock[account.step] > until or account.wiped_out:
            return REACHED
        spare_trades = len(state.trades) - account.trades
        if len(state.log) - account.logged < account.log_reserve or spare_trades <= len(state.symbols):
            return NEEDS_ROOM
        now = account.now = bars.clock[account.step]
        if now > account.day_ends:
            account.day_start_equity, account.day_ends = account.equity, now + -now % DAY
        if account.is_bot:
            state.bot[0].time = now - bars.interval
        if account.hopeful:
            work_pairs(bars, intents, state, now)
        else:
            work_candles(bars, state, now)
        if now == account.day_ends:
            account.day_start_equity, account.day_ends = account.equity, now + DAY
        state.equity[account.step] = account.equity
        account.step += 1
        if not (account.wiped_out or account.is_bot):
            queue_turns(intents, state, now)
        elif not (account.wiped_out or account.hopeful):
            decide(bars, intents, state, now)


def work_candles(bars: CandleArrays, state: State, now: int) -> None:
    """Every open comes before anything inside a candle, so no entry spends cash from a later exit."""
    account, time = state.account[0], now - bars.interval
    any_fresh = False
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        row = symbol.candle
        symbol.fresh = row <= symbol.last_candle and bars.close_time[row] == now
        if symbol.fresh:
            any_fresh = True
            symbol.candle = row + 1
            if symbol.trade >= 0:
                trade, open_ = state.trades[symbol.trade], bars.open[row]
                if needs_work(nearest_of(trade), trade.side, time, open_, open_):
                    scale_in(bars, state, symbol, trade, time, open_)
                    exit_at_open(state, symbol, trade, time, open_, False)
            symbol.price = bars.close[row]
    if account.orders:
        fill_orders(bars, state, time)
    if account.rung_width and account.positions:
        fill_ladders(bars, state, time)
    if (account.exposed or account.cash < 0) and any_fresh and is_ruined(bars, state):
        wipe_out(bars, state, time)

    held = 0.0
    if account.positions:
        for index in range(len(state.symbols)):
            symbol = state.symbols[index]
            if symbol.trade >= 0:
                trade = state.trades[symbol.trade]
                if symbol.fresh:
                    work_inside(bars, state, symbol, trade, time)
                if trade.held:
                    held += worth(symbol, trade, symbol.price)
    account.equity = account.cash + held


def fill_ladders(bars: CandleArrays, state: State, time: int) -> None:
    """What is added inside a candle counts towards ruin in it. Where a target comes first, the ladder waits."""
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        if symbol.fresh and symbol.trade >= 0:
            trade, row = state.trades[symbol.trade], symbol.candle - 1
            best, worst = (bars.high[row], bars.low[row]) if trade.side == LONG else (bars.low[row], bars.high[row])
            if beyond(trade.side, trade.next_in, worst) and (
                is_stopped(trade, worst) or not passes_target(trade, symbol.price if trade.entered_late else best)
            ):
                scale_in(bars, state, symbol, trade, time, worst)


def work_inside(bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow, time: int) -> None:
    row, side = symbol.candle - 1, trade.side
    best, worst = (bars.high[row], bars.low[row]) if side == LONG else (bars.low[row], bars.high[row])
    if needs_work(nearest_of(trade), side, time, best, worst):
        fill_inside(bars, state, symbol, trade, time, best, worst)
        if not trade.held:
            trade.ended_inside = True
            return
    if trade.entered_late:
        best, trade.entered_late = symbol.price, False
    if side * (worst - trade.worst) < 0 or side * (best - trade.best) > 0:
        reach(state, symbol, trade, time, worst)
        reach(state, symbol, trade, time, best)
    if trade.trail or trade.breakeven_at:
        follow(symbol, trade, best)
        # If the low came after the high, a real stop was hit. If the close is under it too, the next open sells.
        if best != symbol.price and not beyond(side, worst, trade.stop) and beyond(side, symbol.price, trade.stop):
            state.account[0].doubtful_trails += 1
    if trade.funded:
        fund(bars, state, symbol, trade)


def fill_inside(
    bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow, time: int, best: float, worst: float
) -> None:
    """A limit fills on the way down, so the high may have come before it. After one, only the close is sure."""
    if not is_stopped(trade, worst):
        take_targets(state, symbol, trade, time, symbol.price if trade.entered_late else best, False)
    if trade.held:
        scale_in(bars, state, symbol, trade, time, worst)
        if is_stopped(trade, worst):
            trade.ambiguous = beyond(trade.side, best, trade.target)
            stop_out(state, symbol, trade, time, best, worst)
        else:
            take_targets(state, symbol, trade, time, symbol.price, False)


def fund(bars: CandleArrays, state: State, symbol: SymbolRow, trade: TradeRow) -> None:
    if not len(bars.funding) or isnan(bars.funding[symbol.candle - 1]):
        symbol.unfunded += 1
    elif bars.funding[symbol.candle - 1]:
        pay_funding(trade, symbol.price, bars.funding[symbol.candle - 1])
        refresh(state, symbol, trade)


def queue_turns(intents: Intents, state: State, now: int) -> None:
    account, count = state.account[0], 0
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        row = symbol.ask
        if row > symbol.last_ask or intents.time[row] != now:
            continue
        symbol.ask = row + 1
        free = symbol.trade < 0 and not symbol.has_order and now < account.entries_until
        if not account.has_callback:
            if intents.flags[row] or symbol.deferred or intents.level_starts[TRAIL] >= 0:
                read_signal(intents, state, symbol, row)
            elif free:
                state.funnel[0].asked += 1
                state.funnel[0].waited += 1
        if symbol.wish or (free and account.has_callback) or (symbol.trade >= 0 and account.has_manage):
            state.queue[count] = index
            count += 1
    account.turn, account.due = 0, count
    if count > 1:
        sort_by_rank(state, count)
