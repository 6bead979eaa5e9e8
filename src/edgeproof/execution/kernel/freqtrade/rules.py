"""What a freqtrade strategy's settings and callbacks say about a position: its profit, stop, target and exit.

A profit or a stop is a share of the margin, after fees and funding, as in freqtrade.
"""

from math import isnan

from edgeproof.execution.kernel.freqtrade.asking import call
from edgeproof.execution.kernel.pricing import round_price
from edgeproof.execution.kernel.records import (
    CONFIRM_EXIT,
    CUSTOM_EXIT,
    CUSTOM_STOP,
    ENTER_LONG,
    ENTER_SHORT,
    EXIT,
    EXIT_LONG,
    EXIT_SHORT,
    FILLED,
    OPEN,
    STOP_AFTER_FILL,
    State,
    SymbolRow,
    TradeRow,
    order_rungs,
    template,
)
from edgeproof.execution.positions import FAR, LONG, SAME, SHORT, beyond, nowhere


def ask(state: State, question: int, symbol: SymbolRow, price: float, amount: float, otherwise: float) -> float:
    """The strategy's answer, or `otherwise` if it has no callback for the question."""
    bot = state.bot[0]
    if not bot.questions & question:
        return otherwise
    bot.question, bot.symbol, bot.price, bot.amount, bot.answer = question, symbol.index, price, amount, otherwise
    call(bot.answerer)
    answer: float = bot.answer
    return answer


def entry_side(signal: int) -> int:
    """An entry counts only without its own exit, and without the other entry."""
    if signal & (ENTER_LONG | EXIT_LONG | ENTER_SHORT) == ENTER_LONG:
        return LONG
    return SHORT if signal & (ENTER_SHORT | EXIT_SHORT | ENTER_LONG) == ENTER_SHORT else 0


def says_enter(signal: int, side: int) -> bool:
    return signal & (ENTER_LONG if side == LONG else ENTER_SHORT) != 0


def says_exit(signal: int, side: int) -> bool:
    return signal & (EXIT_LONG if side == LONG else EXIT_SHORT) != 0 and not says_enter(signal, side)


def round_half_up(symbol: SymbolRow, price: float) -> float:
    if not symbol.price_units:
        return price
    steps = price * symbol.price_scale // symbol.price_units
    if price >= (steps + 0.5) * symbol.price_units / symbol.price_scale:
        steps += 1
    return steps * symbol.price_units / symbol.price_scale


def open_rate(symbol: SymbolRow, trade: TradeRow) -> float:
    """freqtrade measures from an average cost that is rounded like a price."""
    return round_half_up(symbol, trade.average) if trade.entries > 1 else trade.average


def margin_of(trade: TradeRow) -> float:
    """What freqtrade calls a trade's stake. Fees and funding are not in it."""
    return trade.held * trade.average / (trade.leverage or 1.0)


def profit(symbol: SymbolRow, trade: TradeRow, price: float) -> float:
    """To eight decimals, as freqtrade compares it."""
    side, fee = trade.side, symbol.taker_fee
    back = price * (1 - side * fee) - side * trade.funding / trade.held
    return (
        round(side * (back / (open_rate(symbol, trade) * (1 + side * fee)) - 1) * (trade.leverage or 1.0) * 1e8) / 1e8
    )


def price_for(symbol: SymbolRow, trade: TradeRow, gain: float) -> float:
    """Where `profit` is `gain`."""
    side, fee = trade.side, symbol.taker_fee
    back = open_rate(symbol, trade) * (1 + side * fee) * (1 + side * gain / (trade.leverage or 1.0))
    return (back + side * trade.funding / trade.held) / (1 - side * fee)


def roi_row(state: State, symbol: SymbolRow, side: int, age: int) -> int:
    """The rung that holds the row of `minimal_roi` for a position of this age, or -1 if none applies."""
    if state.bot[0].ignore_roi_if_entry_signal and says_enter(symbol.signal, side):
        return -1
    first, found = order_rungs(state, template(state)), -1
    for at in range(first, first + state.bot[0].roi_rows):
        if state.rungs[at].time <= age:
            found = at
    return found


def roi_target(state: State, symbol: SymbolRow, trade: TradeRow) -> float:
    at = roi_row(state, symbol, trade.side, state.bot[0].time - trade.entry_time)
    if at < 0:
        return nowhere(trade.side)
    # A row of -1 is a time limit: for a long, a target under every price.
    return max(round_price(symbol, price_for(symbol, trade, state.rungs[at].distance)), trade.average * SAME)


def set_stop(symbol: SymbolRow, trade: TradeRow, price: float, share: float, may_loosen: bool) -> None:
    """Puts the stop where `share` of the margin would be lost from `price`, rounded towards that price."""
    side = trade.side
    exact = max(price * (1 - side * abs(share / (trade.leverage or 1.0))), 0.0)
    stop = round_price(symbol, exact)
    if side * (exact - stop) > 0:
        stop = round_price(symbol, stop + side * symbol.price_units / symbol.price_scale)
    if may_loosen or side * (stop - trade.stop) > 0:
        trade.stop, trade.stop_share, trade.trailed = stop, abs(share), trade.trailed or not may_loosen


def move_stop(state: State, symbol: SymbolRow, trade: TradeRow, best: float, worst: float, question: int) -> None:
    """By the strategy's callback and then its trail, unless the prices have already reached the stop."""
    bot = state.bot[0]
    if not (bot.trailing_stop or bot.questions & question) or not beyond(trade.side, worst, trade.stop):
        return
    gain = profit(symbol, trade, best)
    share = ask(state, question, symbol, best, gain, 0.0)
    if 0 < abs(share) < FAR:
        set_stop(symbol, trade, best, share, question == STOP_AFTER_FILL)
    else:
        share = bot.stoploss
    if bot.trailing_stop and not (bot.trailing_only_offset_is_reached and gain < bot.trailing_stop_positive_offset):
        if gain > bot.trailing_stop_positive_offset and not isnan(bot.trailing_stop_positive):
            share = bot.trailing_stop_positive
        set_stop(symbol, trade, best, share, False)


def signalled_exit(state: State, symbol: SymbolRow, trade: TradeRow, price: float) -> int:
    """The reason that the exit signal or `custom_exit` gives to close at `price`, or zero."""
    bot = state.bot[0]
    if not bot.use_exit_signal:
        return OPEN
    if says_exit(symbol.signal, trade.side):
        pays = not bot.exit_profit_only or profit(symbol, trade, price) > bot.exit_profit_offset
        return (symbol.exit_tag or EXIT) if pays else OPEN
    if not bot.questions & CUSTOM_EXIT:
        return OPEN
    return int(ask(state, CUSTOM_EXIT, symbol, price, profit(symbol, trade, price), 0.0))


def confirms_exit(state: State, symbol: SymbolRow, price: float, reason: int) -> bool:
    state.bot[0].code = reason
    return ask(state, CONFIRM_EXIT, symbol, price, 0.0, 1.0) != 0


def vetoes(state: State, symbol: SymbolRow, trade: TradeRow, price: float, reason: int) -> bool:
    """Whether the strategy turns down a stop or a target. After that, neither is offered again in that candle."""
    if trade.vetoed_at != state.account[0].now and confirms_exit(state, symbol, price, reason):
        return False
    trade.vetoed_at = state.account[0].now
    return True


def after_entry(state: State, symbol: SymbolRow, trade: TradeRow, price: float) -> None:
    """Sets the levels of a position that has just been opened or added to."""
    bot, is_first = state.bot[0], trade.entries == 1
    set_stop(symbol, trade, open_rate(symbol, trade), bot.stoploss if is_first else trade.stop_share, is_first)
    if is_first:
        trade.first_stop = trade.stop
    after_fill(state, symbol, symbol.trade, price, state.account[0].bought, state.orders[symbol.index].label)
    if is_first:
        trade.first_target = trade.target
        if not state.account[0].hopeful:
            move_stop(state, symbol, trade, price, price, CUSTOM_STOP)


def after_fill(state: State, symbol: SymbolRow, row: int, price: float, quantity: float, code: int) -> None:
    """A sale has a negative `quantity`, and its reason as `code`. A purchase has its label."""
    bot, trade = state.bot[0], state.trades[row]
    bot.trade, bot.code = row, code
    trade.liquidation = round_half_up(symbol, trade.liquidation)
    ask(state, FILLED, symbol, price, quantity, 0.0)
    if trade.held:
        trade.target, trade.target_ratio = roi_target(state, symbol, trade), 0.0
        if bot.questions & STOP_AFTER_FILL:
            move_stop(state, symbol, trade, price, price, STOP_AFTER_FILL)
        set_stop(symbol, trade, open_rate(symbol, trade), trade.stop_share, False)
