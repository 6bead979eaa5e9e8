"""Each symbol's turn at a step: an array strategy's signals are read here, and for all else Python is asked."""

from math import isnan

from edgeproof.execution.kernel.levels import is_closing, order_close, tighten
from edgeproof.execution.kernel.orders import is_busy, place, prepare
from edgeproof.execution.kernel.pricing import round_price
from edgeproof.execution.kernel.records import (
    ADD,
    CHECK,
    DECIDE,
    ENTER_LONG,
    ENTER_SHORT,
    EXIT,
    EXIT_LONG,
    EXIT_REASON,
    EXIT_SHORT,
    IGNORE,
    LEVERAGE,
    MANAGE,
    RANK,
    REACHED,
    REVERSE,
    RISK,
    SIGNALLED,
    SIZE,
    STAKE,
    STOP,
    TAG,
    TARGET,
    TRAIL,
    Intents,
    State,
    SymbolRow,
    log,
    order_rungs,
    template,
)
from edgeproof.execution.positions import FAR, LONG, SHORT, exists
from edgeproof.market.clock import NEVER


def given(intents: Intents, name: int, row: int, otherwise: float) -> float:
    """An array's value, or `otherwise` if there is no such array."""
    at = intents.level_starts[name]
    found: float = otherwise if at < 0 else intents.levels[at + row]
    return found


def term(intents: Intents, name: int, row: int, otherwise: float, has_default: bool) -> float:
    """A missing value falls back on the decorator's. With none there, it makes the signal invalid."""
    found = given(intents, name, row, otherwise)
    if isnan(found):
        return otherwise if has_default else -1.0
    return -1.0 if found == 0 and intents.level_starts[name] >= 0 else found


def read_signal(intents: Intents, state: State, symbol: SymbolRow, row: int) -> None:
    """Acts on exits at once, and leaves in `symbol.wish` the side of an entry that may go ahead."""
    account, funnel = state.account[0], state.funnel[0]
    flags = with_deferred(int(intents.flags[row]), symbol.deferred)
    wish = LONG if flags & ENTER_LONG else SHORT if flags & ENTER_SHORT else 0
    symbol.deferred = 0
    if symbol.has_order or symbol.trade >= 0:
        side = state.orders[symbol.index].side if symbol.has_order else state.trades[symbol.trade].side
        exits = flags & (EXIT_LONG if side == LONG else EXIT_SHORT) != 0
        closes = exits or (wish == -side and account.on_opposite != IGNORE)
        if symbol.has_order and closes:
            # Running forward, an order may wait past the next signal, which must not be lost.
            enters = (exits or account.on_opposite == REVERSE) and account.now < account.entries_until
            symbol.deferred = (flags if enters else 0) | (EXIT_LONG if side == LONG else EXIT_SHORT)
            return
        goes_ahead = False
        if not symbol.has_order:
            trade = state.trades[symbol.trade]
            trail = given(intents, TRAIL, row, 0.0)
            if exists(trail):
                tighten(trade, round_price(symbol, trail))
            if closes:
                order_close(state, symbol, trade, 1.0, int(given(intents, EXIT_REASON, row, float(EXIT))))
                wish = wish if exits or account.on_opposite == REVERSE else 0
            goes_ahead = closes or (wish == side and trade.entries < account.max_entries and not is_closing(trade))
        if wish and not goes_ahead:
            funnel.ignored += 1
            funnel.ignored_opposite += int(wish == -side)
            return
    elif not wish and account.now < account.entries_until:
        funnel.asked += 1
        funnel.waited += 1
    if wish and account.now < account.entries_until:
        rank = given(intents, RANK, row, 0.0)
        symbol.wish, symbol.rank = wish, -FAR if isnan(rank) else rank


def with_deferred(flags: int, deferred: int) -> int:
    """An exit that had to wait always stands. An entry gives way to a newer one, and to its own exit."""
    if flags & (ENTER_LONG | ENTER_SHORT | (EXIT_LONG if deferred & ENTER_LONG else EXIT_SHORT)):
        return flags | deferred & (EXIT_LONG | EXIT_SHORT)
    return flags | deferred


def write_order(intents: Intents, state: State, symbol: SymbolRow) -> None:
    """The decorator's terms, under the values that the arrays have for this candle."""
    state.orders[symbol.index] = state.orders[template(state)]
    order, row, side = state.orders[symbol.index], symbol.ask - 1, symbol.wish
    order.side, order.from_arrays = side, True
    order.size = term(intents, SIZE, row, order.size, order.size != 0)
    order.risk = term(intents, RISK, row, order.risk, order.risk != 0)
    order.stake = term(intents, STAKE, row, order.stake, order.stake != 0)
    order.stop = term(intents, STOP, row, 0.0, order.stop_distance != 0)
    order.target = term(intents, TARGET, row, 0.0, order.target_distance != 0)
    order.trail_stop = term(intents, TRAIL, row, 0.0, True)
    order.leverage = term(intents, LEVERAGE, row, order.leverage, order.leverage != 0)
    order.label = int(given(intents, TAG, row, float(order.label)))
    if is_busy(state, symbol):
        order.kind, order.leverage, order.rungs = ADD, state.trades[symbol.trade].leverage, 0
        order.stop_distance = order.target_distance = order.trail = 0.0
    for at in range(order.rungs):
        state.rungs[order_rungs(state, symbol.index) + at] = state.rungs[order_rungs(state, template(state)) + at]


def take_turns(intents: Intents, state: State) -> int:
    """Goes on through the queue, until it needs an answer from Python."""
    account, funnel = state.account[0], state.funnel[0]
    while account.turn < account.due:
        symbol = state.symbols[state.queue[account.turn]]
        answered, account.asking, account.awaiting = account.awaiting, symbol.index, REACHED
        if answered == REACHED and not symbol.has_order:
            if symbol.trade < 0 and account.has_callback:
                funnel.asked += 1
                account.awaiting = DECIDE
            elif symbol.trade >= 0 and account.has_manage and state.trades[symbol.trade].closing_from == NEVER:
                account.awaiting = MANAGE
        if account.awaiting == REACHED:
            if answered == CHECK:
                if not account.refused:
                    place(state, symbol)
            elif symbol.wish:
                propose(intents, state, symbol, answered)
            elif answered == DECIDE and not account.refused:
                funnel.waited += 1
        account.refused = False
        if account.awaiting != REACHED:
            return int(account.awaiting)
        symbol.wish, symbol.written = 0, False
        account.turn += 1
    return REACHED


def propose(intents: Intents, state: State, symbol: SymbolRow, answered: int) -> None:
    account, funnel, order = state.account[0], state.funnel[0], state.orders[symbol.index]
    if symbol.trade >= 0 and is_closing(state.trades[symbol.trade]) and state.trades[symbol.trade].side == symbol.wish:
        return  # `manage` has just closed what this would add to
    if answered != DECIDE:
        funnel.asked += 1
    if account.busy >= account.max_open and not is_busy(state, symbol):
        funnel.no_slot += 1
        return
    if not symbol.written:
        write_order(intents, state, symbol)
    log(state, SIGNALLED, account.now, symbol, order.kind, order.label, 0.0, 0.0)
    if prepare(state, symbol):
        if account.has_checks:
            account.awaiting = CHECK
        else:
            place(state, symbol)
