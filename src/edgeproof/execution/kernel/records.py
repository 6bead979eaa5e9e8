"""The kernel's data. Rows are C structures, so Python and compiled code read and write the same memory."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import Floats, Times

# Why `advance` returned.
REACHED, NEEDS_ROOM, DECIDE, MANAGE, CHECK = range(5)
# An order's kind.
ORDER_KINDS = ("", "market", "limit", "breakout", "add", "scale-in")
MARKET, LIMIT, BREAKOUT, ADD, RUNG = range(1, len(ORDER_KINDS))
# A rung's kind. Zero is one that is spent.
SCALE_OUT, SCALE_IN, RETARGET = range(1, 4)
# What an opposite entry signal does to an open position.
IGNORE, CLOSE, REVERSE = range(3)
# The bits of an array strategy's signal.
ENTER_LONG, EXIT_LONG, ENTER_SHORT, EXIT_SHORT = 1, 2, 4, 8

# The arrays of `Intents.levels`.
LEVELS = (
    "stop_loss",
    "take_profit",
    "trail_stop",
    "size",
    "risk_pct",
    "stake_usd",
    "leverage",
    "rank",
    "tag",
    "exit_reason",
    # For freqtrade's fills.
    "price_scale",  # as in `SymbolRow`
    "closing_rate",  # the funding stamped at the close itself, where a candle has other payments too
)
STOP, TARGET, TRAIL, SIZE, RISK, STAKE, LEVERAGE, RANK, TAG, EXIT_REASON, PRICE_SCALE, CLOSING_RATE = range(len(LEVELS))

# Why a trade ended. Reasons that a strategy names are numbered after these.
REASONS = (
    *("open", "stop_loss", "take_profit", "time_expired", "exit", "scale_out", "wiped_out", "liquidated"),
    *("trailing_stop_loss", "force_exit"),  # only freqtrade strategies have these
)
OPEN, STOP_LOSS, TAKE_PROFIT, TIME_EXPIRED, EXIT, SCALED, WIPED_OUT, LIQUIDATED, TRAILED, FORCED = range(len(REASONS))

# The bits of the questions for a freqtrade strategy.
LOOP_START, SIZE_ENTRY, CONFIRM_ENTRY, FILTER_ENTRY, FILLED = 1, 2, 4, 8, 16
ADJUST, CUSTOM_STOP, STOP_AFTER_FILL, CUSTOM_EXIT, CONFIRM_EXIT = 32, 64, 128, 256, 512

# What a row of the log records. Only a listener needs those from `SIGNALLED` on.
PLACED, INVALID, CANCELLED, SOLD_PART, ADDED, SIGNALLED, OPENED, CLOSING, CLOSED, NEARED_TARGET, NEARED_STOP = range(11)
# Why an order was invalid or cancelled.
BAD_LEVELS, BAD_SCALE_OUT, BAD_SCALE_IN, BAD_SIZE, BAD_LEVERAGE, RISK_WITHOUT_STOP = range(1, 7)
TIMED_OUT, NO_CASH, UNDER_ONE_STEP, UNDER_MINIMUM, NOTHING_TO_ADD_TO = range(7, 12)

Row = TypeVar("Row", bound=ctypes.Structure)
_C_TYPES: dict[str, Any] = {"int": ctypes.c_int64, "float": ctypes.c_double, "bool": ctypes.c_bool}


def row(kind: type[Row]) -> type[Row]:
    """Makes fields of a class's annotations. They start at zero."""
    kind._fields_ = [(name, _C_TYPES[annotation]) for name, annotation in kind.__annotations__.items()]
    return kind


@row
class AccountRow(ctypes.Structure):
    # The terms of the run.
    maintenance: float
    liquidation_buffer: float  # the share of the way back to the average cost at which it comes early
    default_size: float
    timeout: int
    entries_until: int
    on_opposite: int
    max_open: int
    max_entries: int
    has_callback: bool
    has_manage: bool
    has_checks: bool
    is_bot: bool  # a freqtrade strategy, whose rules are in `BotRow`
    hopeful: bool  # it fills as freqtrade's backtest assumes
    listening: bool
    rung_width: int  # the rungs of each order and position
    log_reserve: int  # the most rows that one step can log

    cash: float
    equity: float
    day_start_equity: float
    day_ends: int
    wiped_out: bool
    orders: int
    positions: int
    occupied: int  # symbols with an order or a position
    busy: int  # symbols with an order, or a position that is not closing
    exposed: int  # shorts without isolated margin, which alone can lose more than their stake
    trades: int
    logged: int
    doubtful_trails: int  # candles whose low is under the stop that their own high moved
    bought: float  # the quantity of the last purchase

    # Where a call left off.
    step: int
    now: int
    due: int  # symbols in the queue
    turn: int
    awaiting: int
    asking: int  # the symbol that Python must answer for
    refused: bool  # Python has counted the outcome itself


@row
class BotRow(ctypes.Structure):
    """A freqtrade strategy's settings, under its own names. Its `minimal_roi` is the rungs of the template order."""

    stoploss: float  # above zero
    trailing_stop: bool
    trailing_only_offset_is_reached: bool
    use_custom_stoploss: bool
    use_exit_signal: bool
    exit_profit_only: bool
    ignore_roi_if_entry_signal: bool
    amend_last_stake_amount: bool
    trailing_stop_positive: float  # NaN without one
    trailing_stop_positive_offset: float
    exit_profit_offset: float
    stake_amount: float  # zero for "unlimited"
    tradable_balance_ratio: float
    available_capital: float
    last_stake_amount_min_ratio: float
    starting_cash: float
    exit_timeout: int
    roi_rows: int

    questions: int  # those that Python answers
    answerer: int  # the address to call
    time: int  # the strategy may know the candles that had closed by then
    # The question at hand.
    question: int
    symbol: int
    price: float
    amount: float  # a stake, a quantity or a profit
    available: float
    trade: int
    code: int  # a reason or a label
    answer: float


@row
class FunnelRow(ctypes.Structure):
    asked: int
    waited: int
    invalid: int
    cancelled: int
    traded: int
    added: int
    no_slot: int
    scaled_in: int
    cut: int
    ignored: int
    ignored_opposite: int


@row
class SymbolRow(ctypes.Structure):
    index: int
    candle: int  # the next row of `CandleArrays`
    first_candle: int
    last_candle: int
    ask: int  # the next row of `Intents`
    last_ask: int
    price: float  # the last close
    fresh: bool  # a candle closed at this step
    trade: int  # the row of its position, or -1
    wish: int  # the side of an entry signal that waits for its turn
    written: bool  # Python has put its terms in the order
    deferred: int  # a signal that came while an order was still waiting
    rank: float
    has_order: bool
    signal: int  # a freqtrade strategy's latest, with its label and its reason
    tag: int
    exit_tag: int
    opening_rate: float  # the funding stamped at this candle's open

    maker_fee: float
    taker_fee: float
    slippage: float
    min_order: float
    # A step is `units / scale`, both whole, so that 3 steps of 0.1 are the 0.3 that the exchange prints.
    price_units: float
    price_scale: float
    quantity_units: float
    quantity_scale: float
    always_funded: bool  # otherwise only a position with leverage pays funding
    unfunded: int  # candles on which it should have, and the rate was unknown


@row
class OrderRow(ctypes.Structure):
    """Zero leaves a term out. A level is a price, or else a distance from the fill price, as a share of it."""

    kind: int
    side: int
    entry: float
    target: float
    target_distance: float
    stop: float
    stop_distance: float
    trail_stop: float
    trail: float
    trail_after: float
    breakeven_at: float
    lifetime: int
    size: float
    risk: float
    stake: float
    leverage: float
    from_arrays: bool
    label: int  # its note, features and tag, which Python keeps
    rungs: int
    placed: int
    expires: int
    ready: int  # it cannot fill in a candle that opened before this


@row
class Rung(ctypes.Structure):
    """Something that happens once: a part exit, a further entry, or a new target."""

    kind: int
    price: float
    distance: float
    amount: float  # in an order, a share. In a position, a quantity to sell or dollars to stake
    time: int  # in an order, after the fill


@row
class TradeRow(ctypes.Structure):
    side: int
    held: float
    average: float
    margin: float
    stop: float
    liquidation: float
    target: float
    next_out: float  # the prices and the time of the nearest rungs
    next_in: float
    next_target_time: int
    expires: int
    closing_from: int  # the strategy wants `closing_share` of it sold at the first open from then on
    best: float
    worst: float
    trail: float
    trail_after: float
    breakeven_at: float
    funded: bool
    entered_late: bool  # in this candle, and perhaps after its best price
    target_was_passed: bool  # when it was set, so that no order could rest there

    leverage: float  # zero without isolated margin
    target_ratio: float  # to the average cost, if the target follows that
    closing_share: float
    closing_reason: int
    rungs: int
    entries: int
    size: float  # as first ordered, for further entries that name none
    risk: float
    first_stake: float
    # For freqtrade strategies.
    stop_share: float  # of the margin, as last set
    trailed: bool
    vetoed_at: int
    exit_limit: float
    exit_limit_expires: int

    symbol: int
    label: int
    signal_time: int
    entry_time: int
    exit_time: int
    reason: int
    first_price: float
    first_stop: float
    first_target: float
    quantity: float
    entry_price: float
    stake: float
    proceeds: float
    exit_value: float
    costs: float
    funding: float
    ambiguous: bool
    ended_inside: bool


@row
class LogRow(ctypes.Structure):
    what: int
    time: int
    symbol: int
    code: int  # a reason, a fault, a kind of order or a tenth
    side: int
    subject: int  # a trade, a label or a kind of order
    price: float
    amount: float
    level: float


# The rows of `State`, in its order.
ROWS = (AccountRow, BotRow, FunnelRow, SymbolRow, OrderRow, Rung, TradeRow, LogRow)


@cache
def dtype_of(kind: type[ctypes.Structure]) -> np.dtype[Any]:
    return np.dtype(kind)


class CandleArrays(NamedTuple):
    """All symbols' candles, end to end, and the times of the steps."""

    clock: Times
    interval: int
    close_time: Times
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    funding: Floats  # each candle's rate: NaN where it is unknown, and empty if all are


class Intents(NamedTuple):
    """When each symbol is asked, end to end, and what an array strategy says then."""

    time: Times
    flags: NDArray[np.uint8]
    levels: Floats  # the arrays that were given, end to end
    level_starts: NDArray[np.int64]  # for each of `LEVELS`, where it starts or -1


class State(NamedTuple):
    """Each is an array of rows. `orders` and `rungs` are laid out as the functions below say."""

    account: Any
    bot: Any
    funnel: Any
    symbols: Any
    orders: Any
    rungs: Any
    trades: Any
    log: Any
    queue: Any
    equity: Any


def template(state: State) -> int:
    """Each symbol has the order of its own index. After them stand the terms of an array strategy's entries."""
    return len(state.symbols)


def order_rungs(state: State, order: int) -> int:
    width: int = state.account[0].rung_width
    return order * width


def position_rungs(state: State, symbol: int) -> int:
    return order_rungs(state, len(state.orders) + symbol)


def log(
    state: State, what: int, time: int, symbol: SymbolRow, code: int, subject: int, price: float, amount: float
) -> LogRow:
    account = state.account[0]
    entry: LogRow = state.log[account.logged]
    account.logged += 1
    entry.what, entry.time, entry.symbol, entry.code, entry.subject = what, time, symbol.index, code, subject
    entry.side, entry.price, entry.amount = state.orders[symbol.index].side, price, amount
    return entry
