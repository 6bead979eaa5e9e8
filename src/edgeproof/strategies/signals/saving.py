"""A signal trader's state between two steps, as the worker stores it.

The lists of fields here are the stored format. A change to them needs a new version, and a migration.
"""

import json
from math import ceil
from typing import Any

from edgeproof.errors import InputError
from edgeproof.execution.account import Account, Trade
from edgeproof.execution.forward import saved_version
from edgeproof.execution.kernel.driver import Kernel, Label
from edgeproof.execution.kernel.levels import refresh
from edgeproof.execution.kernel.orders import is_busy
from edgeproof.execution.kernel.records import (
    ORDER_KINDS,
    OrderRow,
    Rung,
    SymbolRow,
    TradeRow,
    order_rungs,
    position_rungs,
)
from edgeproof.execution.positions import SHORT
from edgeproof.market.clock import DAY, NEVER
from edgeproof.strategies.signals.trader import SignalTrader
from edgeproof.strategies.user_code import storable

FORMAT_VERSION = 2

ACCOUNT_FIELDS = ("equity", "day_start_equity", "day_ends")
SYMBOL_FIELDS = ("deferred", "rank")
ORDER_FIELDS = (
    *("side", "entry", "target", "target_distance", "stop", "stop_distance", "trail_stop", "trail", "trail_after"),
    *("breakeven_at", "lifetime", "size", "risk", "stake", "leverage", "placed", "expires", "ready"),
)
POSITION_FIELDS = (
    *("side", "held", "average", "margin", "leverage", "funded", "entries", "size", "risk", "first_stake"),
    *("stop", "target", "target_ratio", "target_was_passed", "trail", "trail_after", "breakeven_at", "best", "worst"),
    *("expires", "closing_from", "closing_share", "signal_time", "entry_time", "first_price", "first_stop"),
    *("first_target", "quantity", "entry_price", "stake", "proceeds", "exit_value", "costs", "funding"),
)
RUNG_FIELDS = ("price", "distance", "amount", "time")
_RUNG_KINDS = ("", "scale_out", "scale_in", "retarget")

Saved = dict[str, Any]


def save_trader(trader: SignalTrader) -> str:
    kernel = trader.kernel
    orders, positions = {}, {}
    for symbol in kernel.symbols:
        if symbol.has_order:
            order = kernel.orders[symbol.index]
            parts = _parts(kernel, order, order_rungs(kernel.state, symbol.index))
            orders[kernel.names[symbol.index]] = {
                "kind": ORDER_KINDS[order.kind],
                **_values(order, ORDER_FIELDS),
                **parts,
            }
    for symbol in kernel.holding():
        trade = kernel.position(symbol)
        parts = _parts(kernel, trade, position_rungs(kernel.state, symbol.index))
        reason = {"closing_reason": kernel.reasons[trade.closing_reason]}
        positions[kernel.names[symbol.index]] = {**_values(trade, POSITION_FIELDS), **reason, **parts}
    symbols = {name: _values(symbol, SYMBOL_FIELDS) for name, symbol in zip(kernel.names, kernel.symbols, strict=True)}
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "account": _values(kernel.account, ACCOUNT_FIELDS),
            "symbols": symbols,
            "orders": orders,
            "positions": positions,
            "states": storable(trader.states),
            "blind": trader.blind,  # a trader that finds this out anew would clear the states
        }
    )


def restore_trader(trader: SignalTrader, text: str, paper: Account) -> None:
    kernel, saved = trader.kernel, json.loads(text)
    if saved_version(saved, FORMAT_VERSION) == 1:
        saved = _from_version_1(saved, paper)
    symbols, account = dict(zip(kernel.names, kernel.symbols, strict=True)), kernel.account
    if lost := sorted({*saved["orders"], *saved["positions"]} - symbols.keys()):
        raise InputError(
            f"There is an order or a position in {lost[0]}, and this data has no candles of it. A file that names no "
            "symbol lends it its own name. If that has changed, give the agent the old one with `agent set --symbol`."
        )

    _set(account, saved["account"], ACCOUNT_FIELDS)
    kernel.allow_rungs(
        max((len(each["rungs"]) for each in (*saved["orders"].values(), *saved["positions"].values())), default=0)
    )
    for name, values in saved["positions"].items():
        _restore_position(kernel, symbols[name], values)
    for name, values in saved["orders"].items():
        symbol, order = symbols[name], kernel.orders[symbols[name].index]
        _set(order, values, ORDER_FIELDS)
        _set_parts(kernel, order, order_rungs(kernel.state, symbol.index), values)
        order.kind, symbol.has_order = ORDER_KINDS.index(values["kind"]), True
    for name in saved["symbols"].keys() & symbols.keys():
        # They are an array strategy's, and new rules may be a callback, which would never clear them.
        _set(symbols[name], {} if account.has_callback else saved["symbols"][name], SYMBOL_FIELDS)
    account.orders, account.wiped_out = len(saved["orders"]), paper.wiped_out
    account.occupied = len({*saved["orders"], *saved["positions"]})
    account.busy = sum(is_busy(kernel.state, symbol) for symbol in kernel.symbols)
    trader.states.update(saved["states"])
    trader.blind = saved["blind"]


def _restore_position(kernel: Kernel, symbol: SymbolRow, values: Saved) -> None:
    account = kernel.account
    symbol.trade = account.trades
    trade = kernel.position(symbol)
    _set(trade, values, POSITION_FIELDS)
    _set_parts(kernel, trade, position_rungs(kernel.state, symbol.index), values)
    trade.symbol, trade.closing_reason = symbol.index, kernel.reason_number(values["closing_reason"])
    refresh(kernel.state, symbol, trade)
    account.trades += 1
    account.positions += 1
    account.exposed += trade.side == SHORT and not trade.leverage


def _values(row: object, fields: tuple[str, ...]) -> Saved:
    return {name: getattr(row, name) for name in fields}


def _set(row: object, values: Saved, fields: tuple[str, ...]) -> None:
    """A field that is not given is zero."""
    for name in fields:
        setattr(row, name, values.get(name) or 0)


def _parts(kernel: Kernel, row: OrderRow | TradeRow, first_rung: int) -> Saved:
    rungs = kernel.state.rungs[first_rung : first_rung + row.rungs]
    listed = [{"kind": _RUNG_KINDS[rung.kind], **_values(rung, RUNG_FIELDS)} for rung in rungs if rung.kind]
    return {**kernel.labels[row.label]._asdict(), "rungs": listed}


def _set_parts(kernel: Kernel, row: OrderRow | TradeRow, first_rung: int, values: Saved) -> None:
    row.label = kernel.label_number(Label(values["note"], values["features"], values.get("tag", "")))
    row.rungs = len(values["rungs"])
    for at, each in enumerate(values["rungs"], first_rung):
        rung = Rung(_RUNG_KINDS.index(each["kind"]))
        _set(rung, each, RUNG_FIELDS)
        kernel.state.rungs[at] = rung


def _from_version_1(saved: Saved, paper: Account) -> Saved:
    """It had no version number. Its levels were a price and a ratio, and its positions' amounts were in the account."""
    midnight, equity = saved["day_start"]
    return {
        "account": {"equity": equity, "day_start_equity": equity, "day_ends": midnight + DAY},
        "symbols": {},
        "orders": {name: _order_from_version_1(order) for name, order in saved["orders"].items()},
        "positions": {
            name: _position_from_version_1(each, paper.positions[name]) for name, each in saved["exits"].items()
        },
        "states": saved["states"],
        "blind": saved.get("blind", False),
    }


def _order_from_version_1(order: Saved) -> Saved:
    def level(pair: list[float]) -> tuple[float, float]:
        return pair[0], pair[1] and abs(pair[1] - 1)

    return {
        **order,
        **dict(zip(("target", "target_distance"), level(order["target"]), strict=True)),
        **dict(zip(("stop", "stop_distance"), level(order["stop"]), strict=True)),
        "lifetime": order["lifetime"] and ceil(order["lifetime"] - 1e-6),
        "rungs": [
            {"kind": "scale_out", "price": level(pair)[0], "distance": level(pair)[1], "amount": share}
            for pair, share in order["parts"]
        ],
    }


def _position_from_version_1(exits: Saved, trade: Trade) -> Saved:
    totals = ("held", "entry_time", "quantity", "stake", "proceeds", "exit_value", "costs")
    trigger, price = exits["breakeven_trigger"], trade.entry_price
    return {
        **exits,
        **_values(trade, totals),
        "average": price,
        "first_price": price,
        "margin": trade.held * price,
        "entries": 1,
        "first_target": exits["target"],
        "breakeven_at": trigger and abs(trigger / price - 1),
        "closing_share": float(exits["closing_from"] != NEVER),
        "closing_reason": "exit",
        "rungs": [{"kind": "scale_out", "price": level, "amount": quantity} for level, quantity in exits["parts"]],
    }
