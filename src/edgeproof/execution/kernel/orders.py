"""From a signal to an order that waits for its fill."""

from edgeproof.execution.kernel.levels import is_closing
from edgeproof.execution.kernel.pricing import level, round_price
from edgeproof.execution.kernel.records import (
    ADD,
    BAD_LEVELS,
    BAD_LEVERAGE,
    BAD_SCALE_IN,
    BAD_SCALE_OUT,
    BAD_SIZE,
    BREAKOUT,
    INVALID,
    LIMIT,
    MARKET,
    PLACED,
    RISK_WITHOUT_STOP,
    SCALE_IN,
    SCALE_OUT,
    OrderRow,
    State,
    SymbolRow,
    log,
    order_rungs,
)
from edgeproof.execution.positions import FAR, SAME, beyond, exists
from edgeproof.market.clock import NEVER

MOST_LEVERAGE = 125


def first_stop(symbol: SymbolRow, order: OrderRow, price: float) -> float:
    """Where a fill at `price` puts the stop. Without one, a trail that starts at once stands in."""
    if order.stop or order.stop_distance:
        return level(symbol, order.stop, order.stop_distance, price, -order.side)
    return level(symbol, order.trail_stop, 0.0 if order.trail_after else order.trail, price, -order.side)


def prepare(state: State, symbol: SymbolRow) -> bool:
    """Works out the kind of the symbol's new order. Logs the fault if it cannot be traded."""
    order, price = state.orders[symbol.index], symbol.price
    side = order.side
    if order.kind != ADD:
        order.kind = MARKET
    if order.entry and abs(order.entry - price) > SAME * price:
        order.entry = round_price(symbol, order.entry)
        order.kind = (
            LIMIT if beyond(side, price, order.entry) else BREAKOUT if beyond(side, order.entry, price) else MARKET
        )
    else:
        order.entry = price

    entry = order.entry
    stop, target = first_stop(symbol, order, entry), level(symbol, order.target, order.target_distance, entry, side)
    has_stop = exists(stop) or (order.kind == ADD and exists(state.trades[symbol.trade].stop))
    fault = 0
    if not (
        is_sound(-side, stop, entry, order.stop, order.stop_distance)
        and is_sound(side, target, entry, order.target, order.target_distance)
    ):
        fault = BAD_LEVELS
    elif order.trail_stop and not is_sound(-side, order.trail_stop, entry, order.trail_stop, 0.0):
        fault, stop = BAD_LEVELS, order.trail_stop
    elif not (0 <= order.size <= 1 and 0 <= order.risk <= 1 and 0 <= order.stake < FAR):
        fault = BAD_SIZE
    elif order.leverage and not (
        1 <= order.leverage <= MOST_LEVERAGE and order.leverage * state.account[0].maintenance < 1
    ):
        fault = BAD_LEVERAGE
    elif order.risk and not has_stop:
        fault = RISK_WITHOUT_STOP
    for at in range(order.rungs):
        rung = state.rungs[order_rungs(state, symbol.index) + at]
        price = level(symbol, rung.price, rung.distance, entry, side if rung.kind == SCALE_OUT else -side)
        if fault:
            break
        if rung.kind == SCALE_OUT and not (price > 0 and beyond(side, price, entry) and beyond(side, target, price)):
            fault, target = BAD_SCALE_OUT, price
        elif rung.kind == SCALE_IN and not (price > 0 and beyond(side, entry, price) and beyond(side, price, stop)):
            fault, target = BAD_SCALE_IN, price
    if fault:
        state.funnel[0].invalid += 1
        log(state, INVALID, state.account[0].now, symbol, fault, order.kind, entry, stop).level = target
    return not fault


def is_sound(direction: int, price: float, entry: float, given: float, distance: float) -> bool:
    """Whether a level was left out, or lies on its own side of the entry."""
    return (given == 0 and distance == 0) or (exists(price) and beyond(direction, price, entry))


def place(state: State, symbol: SymbolRow) -> None:
    account, order = state.account[0], state.orders[symbol.index]
    order.placed = order.ready = account.now
    order.expires = account.now + account.timeout if order.kind in (LIMIT, BREAKOUT) else NEVER
    if not is_busy(state, symbol):
        account.busy += 1
    if symbol.trade < 0:
        account.occupied += 1
    symbol.has_order = True
    account.orders += 1
    log(state, PLACED, account.now, symbol, order.kind, order.label, order.entry, 0.0)


def is_busy(state: State, symbol: SymbolRow) -> bool:
    return symbol.has_order or (symbol.trade >= 0 and not is_closing(state.trades[symbol.trade]))


def sort_by_rank(state: State, count: int) -> None:
    """Puts the first `count` of the queue in order, highest rank first. Equals keep their order."""
    queue = state.queue
    for end in range(1, count):
        index, at = queue[end], end
        while at > 0 and state.symbols[queue[at - 1]].rank < state.symbols[index].rank:
            queue[at] = queue[at - 1]
            at -= 1
        queue[at] = index
