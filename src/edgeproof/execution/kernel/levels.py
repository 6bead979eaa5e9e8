"""Where a position's stop, target and rungs stand, and how they move."""

from typing import Any

from edgeproof.execution.kernel.pricing import breakeven, round_price
from edgeproof.execution.kernel.records import (
    CLOSING,
    NEARED_STOP,
    NEARED_TARGET,
    RETARGET,
    SCALE_IN,
    SCALE_OUT,
    Rung,
    State,
    SymbolRow,
    TradeRow,
    log,
    position_rungs,
)
from edgeproof.execution.positions import beyond, exists, liquidation_price, nowhere
from edgeproof.market.clock import NEVER


def refresh(state: State, symbol: SymbolRow, trade: TradeRow) -> None:
    """Call it when the average cost, the margin or a rung has changed."""
    side = trade.side
    if trade.target_ratio:
        trade.target = round_price(symbol, trade.target_ratio * trade.average)
    trade.liquidation = nowhere(-side)
    if trade.leverage:
        account = state.account[0]
        trade.liquidation = liquidation_price(trade, account.maintenance)
        trade.liquidation += account.liquidation_buffer * (trade.average - trade.liquidation)
    trade.next_out, trade.next_in, trade.next_target_time = nowhere(side), nowhere(-side), NEVER
    first = position_rungs(state, symbol.index)
    for at in range(first, first + trade.rungs):
        rung = state.rungs[at]
        if rung.kind == SCALE_OUT:
            if rung.distance:
                rung.price = round_price(symbol, (1 + side * rung.distance) * trade.average)
            if side * (rung.price - trade.next_out) < 0:
                trade.next_out = rung.price
        elif rung.kind == SCALE_IN:
            if side * (rung.price - trade.next_in) > 0:
                trade.next_in = rung.price
        elif rung.kind == RETARGET:
            trade.next_target_time = min(trade.next_target_time, rung.time)


def spend_rung(state: State, symbol: SymbolRow, trade: TradeRow, kind: int, price: float, time: int) -> Rung:
    """Takes off the ladder the rung that `refresh` found nearest."""
    at = position_rungs(state, symbol.index)
    while not (state.rungs[at].kind == kind and state.rungs[at].price == price and state.rungs[at].time == time):
        at += 1
    rung: Rung = state.rungs[at]
    rung.kind = 0
    return rung


def tighten(trade: TradeRow, stop: float) -> None:
    if trade.side * (stop - trade.stop) > 0:
        trade.stop = stop


def follow(symbol: SymbolRow, trade: TradeRow, price: float) -> None:
    """Moves the stop after a candle's best price. An older one may be from before the average cost fell."""
    side = trade.side
    if trade.trail_after and not beyond(side, trade.average * (1 + side * trade.trail_after), price):
        trade.trail_after = 0.0
    if trade.trail and not trade.trail_after:
        tighten(trade, round_price(symbol, price * (1 - side * trade.trail)))
    if trade.breakeven_at and not beyond(side, trade.average * (1 + side * trade.breakeven_at), price):
        trade.breakeven_at = 0.0
        tighten(trade, breakeven(symbol, trade))


def move_target(state: State, symbol: SymbolRow, trade: TradeRow, price: float, ratio: float) -> None:
    trade.target, trade.target_ratio = round_price(symbol, price), ratio
    refresh(state, symbol, trade)
    trade.target_was_passed = beyond(trade.side, symbol.price, trade.target)


def order_close(state: State, symbol: SymbolRow, trade: TradeRow, share: float, reason: int) -> None:
    """Has `share` of what is held sold at the next open."""
    account = state.account[0]
    if is_closing(trade):
        return
    trade.closing_from, trade.closing_share, trade.closing_reason = account.now, share, reason
    if share == 1 and not symbol.has_order:
        account.busy -= 1
    log(state, CLOSING, account.now, symbol, reason, symbol.trade, 0.0, share)


def is_closing(trade: TradeRow) -> bool:
    return trade.closing_share == 1


def tenths_reached(entry: Any, goal: Any, price: Any) -> Any:
    """How many whole tenths of the way from `entry` to `goal` a price has come. Takes arrays too."""
    return ((price - entry) / (goal - entry) * 10 + 1e-9) // 1


def reach(state: State, symbol: SymbolRow, trade: TradeRow, time: int, price: float) -> None:
    """Notes a price that surely came while the position was open."""
    if trade.side * (price - trade.best) > 0:
        if state.account[0].listening:
            log_tenths(state, symbol, trade, NEARED_TARGET, time, trade.first_target, trade.best, price)
        trade.best = price
    elif trade.side * (price - trade.worst) < 0:
        if state.account[0].listening:
            log_tenths(state, symbol, trade, NEARED_STOP, time, trade.first_stop, trade.worst, price)
        trade.worst = price


def log_tenths(
    state: State, symbol: SymbolRow, trade: TradeRow, what: int, time: int, goal: float, before: float, price: float
) -> None:
    entry = trade.first_price
    if exists(goal) and (goal - entry) * (price - entry) > 0:
        reached = int(min(tenths_reached(entry, goal, price), 9.0))
        for tenth in range(int(min(tenths_reached(entry, goal, before), 9.0)) + 1, reached + 1):
            log(state, what, time, symbol, tenth, symbol.trade, price, 0.0)
