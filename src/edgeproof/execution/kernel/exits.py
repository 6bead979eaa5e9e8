"""When a position is sold. Where a candle does not tell the order of its prices, the worse one is taken."""

from typing import NamedTuple

from edgeproof.execution import positions
from edgeproof.execution.kernel.freqtrade.rules import after_fill, vetoes
from edgeproof.execution.kernel.levels import is_closing, move_target, reach, refresh, spend_rung
from edgeproof.execution.kernel.pricing import DUST, fetched, proceeds, round_quantity, worth
from edgeproof.execution.kernel.records import (
    CLOSED,
    LIQUIDATED,
    RETARGET,
    SCALE_OUT,
    SCALED,
    SOLD_PART,
    STOP_LOSS,
    TAKE_PROFIT,
    TIME_EXPIRED,
    TRAILED,
    WIPED_OUT,
    CandleArrays,
    State,
    SymbolRow,
    TradeRow,
    log,
)
from edgeproof.execution.positions import LONG, SAME, SHORT, beyond
from edgeproof.market.clock import NEVER


def is_stopped(trade: TradeRow, price: float) -> bool:
    return not (beyond(trade.side, price, trade.stop) and beyond(trade.side, price, trade.liquidation))


def passes_target(trade: TradeRow, price: float) -> bool:
    return beyond(trade.side, price, trade.target) or beyond(trade.side, price, trade.next_out)


class Nearest(NamedTuple):
    """A position's nearest levels, each times its side, and its next deadline."""

    ahead: float
    behind: float
    deadline: int


def nearest_of(trade: TradeRow) -> Nearest:
    side = trade.side
    behind = max(side * trade.stop, side * trade.liquidation, side * trade.next_in)
    deadline = -NEVER if trade.target_was_passed else min(trade.expires, trade.closing_from, trade.next_target_time)
    return Nearest(min(side * trade.target, side * trade.next_out), behind + 2 * SAME * abs(behind), deadline)


def needs_work(nearest: Nearest, side: int, time: int, best: float, worst: float) -> bool:
    """Whether prices from `worst` to `best`, in the candle of `time`, come to any of them."""
    return time >= nearest.deadline or side * best >= nearest.ahead or side * worst <= nearest.behind


def exit_at_open(state: State, symbol: SymbolRow, trade: TradeRow, time: int, open_: float, just_filled: bool) -> None:
    if is_stopped(trade, open_):
        stop_out(state, symbol, trade, time, open_, open_)
        if not trade.held:
            return
    # No order could rest at a level that the price had already passed, so that is sold at market.
    take_targets(state, symbol, trade, time, open_, just_filled or trade.target_was_passed)
    while trade.held and time >= trade.next_target_time:
        distance = spend_rung(state, symbol, trade, RETARGET, 0.0, trade.next_target_time).distance
        move_target(state, symbol, trade, 0.0, 1 + trade.side * distance)
        if time < trade.next_target_time:
            take_targets(state, symbol, trade, time, open_, trade.target_was_passed)
    trade.target_was_passed = False
    if trade.held and time >= trade.expires:
        sell(state, symbol, trade, time, open_, trade.held, TIME_EXPIRED, False)
    elif trade.held and time >= trade.closing_from:
        quantity = trade.held
        if not is_closing(trade):
            quantity = round_quantity(symbol, quantity * trade.closing_share)
            trade.closing_from, trade.closing_share = NEVER, 0.0
        if quantity > 0:
            sell(state, symbol, trade, time, open_, quantity, trade.closing_reason, False)


def stop_out(state: State, symbol: SymbolRow, trade: TradeRow, time: int, best: float, worst: float) -> None:
    """The price went from `best` to `worst`, which is at or past the stop or liquidation."""
    if not (trade.leverage and positions.is_liquidated(trade.side, best, trade.stop, trade.liquidation)):
        quote = trade.stop if beyond(trade.side, best, trade.stop) else best
        reason = TRAILED if trade.trailed else STOP_LOSS
        if not (state.account[0].is_bot and vetoes(state, symbol, trade, quote, reason)):
            sell(state, symbol, trade, time, quote, trade.held, reason, False)
            return
        if beyond(trade.side, worst, trade.liquidation):
            return
    sell(state, symbol, trade, time, trade.liquidation, trade.held, LIQUIDATED, True)


def take_targets(state: State, symbol: SymbolRow, trade: TradeRow, time: int, price: float, at_market: bool) -> None:
    side = trade.side
    while trade.held and beyond(side, price, trade.next_out) and beyond(side, trade.target, trade.next_out):
        rung = spend_rung(state, symbol, trade, SCALE_OUT, trade.next_out, 0)
        refresh(state, symbol, trade)
        sell(state, symbol, trade, time, price if at_market else rung.price, rung.amount, SCALED, not at_market)
    if trade.held and beyond(side, price, trade.target):
        quote = price if at_market else trade.target
        if not (state.account[0].is_bot and vetoes(state, symbol, trade, quote, TAKE_PROFIT)):
            sell(state, symbol, trade, time, quote, trade.held, TAKE_PROFIT, not at_market)


def sell(
    state: State,
    symbol: SymbolRow,
    trade: TradeRow,
    time: int,
    quote: float,
    quantity: float,
    reason: int,
    resting: bool,
) -> None:
    account = state.account[0]
    if quantity >= trade.held * (1 - DUST):
        quantity = trade.held
    price = quote if resting else quote * (1 - trade.side * symbol.slippage)
    fee = symbol.maker_fee if resting else symbol.taker_fee
    cash, costs = fetched(trade, quantity, price, fee), quantity * (price * fee + abs(price - quote))
    if account.hopeful:
        # To freqtrade, even a liquidation is a plain sale.
        cash = proceeds(trade, quantity, price, fee)
    elif reason == LIQUIDATED:
        # The exchange keeps the maintenance margin.
        cash, costs = 0.0, max(positions.value(trade, price), 0.0)
    reach(state, symbol, trade, time, quote)
    positions.reduce(trade, quantity, price, cash, costs)
    account.cash += cash
    row = symbol.trade
    log(state, SOLD_PART if trade.held else CLOSED, time, symbol, reason, row, price, quantity)
    if not trade.held:
        end(state, symbol, trade, time, reason)
    if account.is_bot:
        after_fill(state, symbol, row, price, -quantity, reason)


def end(state: State, symbol: SymbolRow, trade: TradeRow, time: int, reason: int) -> None:
    account = state.account[0]
    trade.exit_time, trade.reason, symbol.trade = time, reason, -1
    account.positions -= 1
    if not symbol.has_order:
        account.occupied -= 1
    if not (is_closing(trade) or symbol.has_order):
        account.busy -= 1
    if trade.side == SHORT and not trade.leverage:
        account.exposed -= 1
    if account.cash <= trade.stake * 1e-13 and not account.positions:
        # As on an exchange, the last position loses what was left and no more.
        trade.proceeds -= account.cash
        account.cash, account.wiped_out = 0.0, True


def worst_quote(bars: CandleArrays, symbol: SymbolRow, trade: TradeRow) -> float:
    if not symbol.fresh:
        return symbol.price
    extreme: float = bars.low[symbol.candle - 1] if trade.side == LONG else bars.high[symbol.candle - 1]
    return extreme if beyond(trade.side, extreme, trade.stop) else trade.stop


def is_ruined(bars: CandleArrays, state: State) -> bool:
    """Whether the account is worth nothing at these candles' worst prices."""
    equity = state.account[0].cash
    for index in range(len(state.symbols)):
        symbol = state.symbols[index]
        if symbol.trade >= 0:
            trade = state.trades[symbol.trade]
            equity += worth(symbol, trade, worst_quote(bars, symbol, trade))
    return bool(equity <= 0)


def wipe_out(bars: CandleArrays, state: State, time: int) -> None:
    # Shorts go last, since the last to close is the one whose loss is cut off at zero.
    for side in (LONG, SHORT):
        for index in range(len(state.symbols)):
            symbol = state.symbols[index]
            if symbol.trade >= 0 and state.trades[symbol.trade].side == side:
                trade = state.trades[symbol.trade]
                sell(state, symbol, trade, time, worst_quote(bars, symbol, trade), trade.held, WIPED_OUT, False)
