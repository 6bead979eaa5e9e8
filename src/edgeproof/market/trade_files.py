"""Closed trades from a file that any bot can write."""

import math
from typing import Any

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.tables import cells
from edgeproof.market.tables.opening import Source, open_table

_REQUIRED = {
    "symbol": ("token", "symbol", "pair", "coin", "market"),
    "entry_time": ("entry_time", "open_time", "open_date", "opened_at", "entry_date", "buy_time"),
    "exit_time": ("exit_time", "close_time", "close_date", "closed_at", "exit_date", "sell_time"),
    "pnl": ("pnl", "pnl_usd", "profit_abs", "net_profit", "profit", "profit_usd"),
}
_OPTIONAL = {
    "side": ("side", "direction"),
    "reason": ("reason", "exit_reason"),
    "entry_price": ("entry_price", "open_rate", "open_price"),
    "exit_price": ("exit_price", "close_rate", "close_price"),
    "return_pct": ("return_pct", "pnl_pct", "profit_pct"),
    "stake_usd": ("stake_usd", "stake", "stake_amount"),
}
_NUMBERS = ("pnl", "entry_price", "exit_price", "return_pct", "stake_usd")
_SIDES = {"long": "long", "buy": "long", "short": "short", "sell": "short"}


def read_trades(path: Source) -> list[dict[str, Any]]:
    """A row with no exit time is still open, and is left out. Other columns become the trade's features."""
    table = open_table(path)
    names = {key: table.find(*spellings) or table.require(key) for key, spellings in _REQUIRED.items()}
    names |= {key: name for key, spellings in _OPTIONAL.items() if (name := table.find(*spellings))}
    rows = table.load(table.columns)
    rows = rows.where(cells.text(rows.frame[names["exit_time"]]).is_not_null())
    if not len(rows):
        raise InputError(f"{table.name}: there is no closed trade in it. Each needs an exit_time.")

    numeric = [key for key in _NUMBERS if key in names]
    numbers = dict(zip(numeric, rows.floats(*(names[key] for key in numeric), optional=True), strict=True))
    columns: dict[str, Any] = {key: values.tolist() for key, values in numbers.items()}
    columns |= {key: rows.times(names[key]).tolist() for key in ("entry_time", "exit_time")}
    columns["symbol"] = rows.texts(names["symbol"]).to_list()
    columns |= {key: rows.texts(names[key], optional=True).to_list() for key in ("side", "reason") if key in names}
    if "side" not in names and (is_short := table.find("is_short")):
        names["side"] = is_short
        columns["side"] = ["short" if short else "long" for short in rows.booleans(is_short)]
    others = pl.DataFrame([cells.inferred(rows.frame[name]) for name in table.columns if name not in names.values()])

    trades: dict[tuple[Any, ...], dict[str, Any]] = {}
    for at in range(len(rows)):
        row = {key: None if values[at] != values[at] else values[at] for key, values in columns.items()}
        trade = _trade(row, others.row(at, named=True) if others.width else {})
        if isinstance(trade, str):
            raise InputError(f"{rows.place(at)}: {trade}")
        key = tuple(trade[name] for name in ("symbol", "side", "entry_time", "exit_time"))
        if trades.setdefault(key, trade)["pnl"] != trade["pnl"]:
            raise InputError(f"{rows.place(at)}: an earlier row has the same symbol and times. Join them into one.")
    return list(trades.values())


def _trade(row: dict[str, Any], features: dict[str, Any]) -> dict[str, Any] | str:
    """The trade, or what is wrong with it."""
    side = _SIDES.get((row.get("side") or "long").lower())
    if side is None:
        return f"side {row['side']!r} is unknown. Write long or short."
    if row["pnl"] is None or not math.isfinite(row["pnl"]):
        return "pnl is empty. Give the result in dollars, after costs."
    if row["exit_time"] < row["entry_time"]:
        return "the trade closes before it opens. Check its times."
    return_pct = row.get("return_pct")
    if return_pct is None and (row.get("stake_usd") or 0) > 0:
        return_pct = 100 * row["pnl"] / row["stake_usd"]
    return {**dict.fromkeys(_OPTIONAL), **row, "side": side, "return_pct": return_pct, "features": features}
