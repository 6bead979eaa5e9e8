"""freqtrade's wallet, and the orders that it pays for. A stake here is a margin, without its fee."""

from typing import NamedTuple

from edgeproof.execution.kernel.freqtrade.rules import ask, entry_side, margin_of, profit, roi_row
from edgeproof.execution.kernel.levels import is_closing
from edgeproof.execution.kernel.orders import is_busy, place, prepare
from edgeproof.execution.kernel.pricing import DUST, round_quantity, worth
from edgeproof.execution.kernel.records import (
    ADD,
    ADJUST,
    CANCELLED,
    CONFIRM_ENTRY,
    EXIT_REASON,
    FILTER_ENTRY,
    MARKET,
    NO_CASH,
    SIGNALLED,
    SIZE_ENTRY,
    TAG,
    UNDER_MINIMUM,
    UNDER_ONE_STEP,
    Intents,
    State,
    SymbolRow,
    TradeRow,
    log,
    template,
)
from edgeproof.execution.kernel.turns import given
from edgeproof.execution.positions import LONG

# freqtrade's smallest stake leaves this much room over the exchange's, and it raises a stake by this much to reach it.
_RESERVE, _MOST_RAISED = 1.05, 1.3


class Wallet(NamedTuple):
    free: float
    staked: float
    total: float  # what the strategy may stake, with what it has staked
    available: float


def wallet(state: State) -> Wallet:
    """An entry's fee is not counted until its exit. Orders that wait count as filled."""
    account, bot = state.account[0], state.bot[0]
    free, staked, in_trades = account.cash, 0.0, 0.0
    for index in range(len(state.symbols)):
        symbol, order = state.symbols[index], state.orders[index]
        if symbol.trade >= 0:
            trade = state.trades[symbol.trade]
            if is_closing(trade):
                fetches = worth(symbol, trade, symbol.price)
                free, in_trades = free + fetches, in_trades + fetches
            else:
                free += trade.held * trade.average * symbol.taker_fee
                staked += margin_of(trade)
                in_trades += trade.stake - trade.proceeds
        if symbol.has_order:
            margin = order.stake / (1 + symbol.taker_fee * (order.leverage or 1.0))
            free, staked = free - margin, staked + margin
    total = (free + staked) * bot.tradable_balance_ratio
    if bot.available_capital:
        total = bot.available_capital + account.cash + in_trades - bot.starting_cash
    return Wallet(free, staked, total, min(total - staked, free))


def usual_stake(state: State, slots: float) -> float:
    """What the config stakes on a new trade, or -1 if the wallet cannot pay that."""
    bot, money = state.bot[0], wallet(state)
    stake: float = bot.stake_amount or min((money.available + money.staked) / slots, money.available)
    if bot.amend_last_stake_amount:
        stake = min(stake, money.available) if money.available > stake * bot.last_stake_amount_min_ratio else 0.0
    return stake if money.available >= stake else -1.0


def least_stake(symbol: SymbolRow, stoploss: float, leverage: float) -> float:
    """Enough that it could still be sold after losing `stoploss`."""
    return symbol.min_order * min(_RESERVE / (1 - stoploss), 1.5) / (leverage or 1.0)


def read_signal(intents: Intents, symbol: SymbolRow) -> None:
    row = symbol.ask
    symbol.ask, symbol.signal = row + 1, intents.flags[row]
    symbol.tag, symbol.exit_tag = int(given(intents, TAG, row, 0.0)), int(given(intents, EXIT_REASON, row, 0.0))


def order_entry(state: State, symbol: SymbolRow) -> bool:
    """Places the order that the symbol's signal asks for, if there is a slot, a stake and no objection."""
    account, bot, funnel = state.account[0], state.bot[0], state.funnel[0]
    side = entry_side(symbol.signal)
    funnel.asked += 1
    if not side:
        funnel.waited += 1
        return False
    if account.busy >= account.max_open:
        funnel.no_slot += 1
        return False
    state.orders[symbol.index] = state.orders[template(state)]
    order = state.orders[symbol.index]
    order.kind, order.side, order.label = MARKET, side, symbol.tag
    log(state, SIGNALLED, account.now, symbol, MARKET, order.label, 0.0, 0.0)
    stake = usual_stake(state, account.max_open)
    if stake >= 0:
        stake = ask(state, SIZE_ENTRY, symbol, symbol.price, stake, stake)
    quantity = set_stake(state, symbol, stake, least_stake(symbol, 0.05, order.leverage))
    if not quantity or not ask(state, CONFIRM_ENTRY, symbol, symbol.price, quantity, 1.0):
        return False

    # The fill sets the levels. These tell a filter or a bot about where they will be.
    leverage, at = order.leverage or 1.0, roi_row(state, symbol, side, 0)
    stop, target = bot.stoploss / leverage, 0.0 if at < 0 else state.rungs[at].distance / leverage
    order.stop_distance = stop if stop < 1 or side != LONG else 0.0
    order.target_distance = target + 2 * symbol.taker_fee if 0 < target < 0.9 else 0.0
    if not (prepare(state, symbol) and ask(state, FILTER_ENTRY, symbol, symbol.price, quantity, 1.0)):
        return False
    place(state, symbol)
    return True


def set_stake(state: State, symbol: SymbolRow, stake: float, least: float) -> float:
    """Fits `stake` to the wallet and the exchange, and gives the order's quantity. Zero cancels the order."""
    order, available = state.orders[symbol.index], wallet(state).available
    leverage, fault = order.leverage or 1.0, 0
    quantity = round_quantity(symbol, min(max(stake, least), available) * leverage / symbol.price)
    if not stake > 0 or available <= least:
        fault = NO_CASH
    elif stake * _MOST_RAISED < least:
        fault = UNDER_MINIMUM
    elif quantity <= 0:
        fault = UNDER_ONE_STEP
    if fault:
        state.funnel[0].cancelled += 1
        log(state, CANCELLED, state.account[0].now, symbol, fault, order.kind, symbol.price, 0.0)
        return 0.0
    order.stake = quantity * symbol.price * (1 / leverage + symbol.taker_fee)
    return quantity


def adjust(state: State, symbol: SymbolRow, trade: TradeRow) -> float:
    """Asks `adjust_trade_position`, and places its order to add. Gives the quantity that it wants sold, if any.

    The reason for that sale is then in the bot's `code`.
    """
    account, bot, price = state.account[0], state.bot[0], symbol.price
    if not bot.questions & ADJUST:
        return 0.0
    bot.available = wallet(state).available
    stake = ask(state, ADJUST, symbol, price, profit(symbol, trade, price), 0.0)
    if stake < 0:
        if abs(stake / margin_of(trade) + 1) <= DUST:
            return trade.held
        quantity = round_quantity(symbol, -stake / margin_of(trade) * trade.held)
        return quantity if (trade.held - quantity) * price >= least_stake(symbol, 0.1, 1.0) else 0.0
    if stake > 0 and trade.entries < account.max_entries and account.now < account.entries_until:
        state.orders[symbol.index] = state.orders[template(state)]
        order = state.orders[symbol.index]
        order.kind, order.side, order.leverage = ADD, trade.side, trade.leverage
        order.label = bot.code or symbol.tag
        state.funnel[0].asked += 1
        if set_stake(state, symbol, stake, least_stake(symbol, 0.0, trade.leverage)) and prepare(state, symbol):
            place(state, symbol)
    return 0.0


def is_free(state: State, symbol: SymbolRow) -> bool:
    return not is_busy(state, symbol) and state.account[0].now < state.account[0].entries_until
