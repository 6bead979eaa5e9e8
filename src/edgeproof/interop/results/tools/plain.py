"""A plain table with a row for each trade, which any bot can write."""

import json
import re

import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement, with_fills
from edgeproof.market.tables import cells
from edgeproof.market.tables.table import Table
from edgeproof.notices import Notice

_REQUIRED = {
    "entry_time": ("entry_time", "open_time", "open_date", "opened_at", "entry_date", "buy_time"),
    "exit_time": ("exit_time", "close_time", "close_date", "closed_at", "exit_date", "sell_time"),
    "pnl": ("pnl", "pnl_usd", "profit_abs", "net_profit", "profit", "profit_usd"),
}
_OPTIONAL = {
    "symbol": ("token", "symbol", "pair", "coin", "market"),
    "side": ("side", "direction"),
    "is_short": ("is_short",),
    "reason": ("reason", "exit_reason"),
    "entry_price": ("entry_price", "open_rate", "open_price"),
    "exit_price": ("exit_price", "close_rate", "close_price"),
    "return_pct": ("return_pct", "pnl_pct", "profit_pct"),
    "stake_usd": ("stake_usd", "stake", "stake_amount"),
    "costs_usd": ("costs_usd",),
}
_QUANTITIES = ("quantity", "qty", "amount")
_NUMBERS = ("pnl", "entry_price", "exit_price", "return_pct", "stake_usd", "costs_usd")
_SIDES = {"long": "long", "buy": "long", "short": "short", "sell": "short"}
# Columns that other tools fill in after the entry. A reviewer would find that they explain every loss.
_HINDSIGHT = re.compile(
    r"(max|min)_(rate|price|stake_amount)|(trade_)?duration.*|hold(ing)?_(time|minutes|hours|days)|bars(_held)?"
    r"|(run_?up|drawdown)(_%|_usdt?)?|.*excursion.*|m[af]e(_.*)?|(best|worst)_pct|(cum\.?|cumulative)_.*"
    r"|(.*_)?(pnl|p&l)(_.*)?|(close_|realized_|gross_)?profit(_ratio|_percent|_abs|_%)?|return|result|outcome|win"
    r"|(exit|sell)_.*|close_(timestamp|rate_requested)|fee_close.*|funding_(fees|usd)|turnover_usd"
    r"|stop_loss_(abs|ratio)|is_open|orders"
)


def read(file: ResultFile) -> list[Statement] | None:
    """Its other columns become each trade's features."""
    for table in file.tables:
        if sum(bool(table.find(*spellings)) for spellings in _REQUIRED.values()) >= 2 and not _is_series(table):
            listed, still_open = _trades(table)
            trades, fills = with_fills(listed)
            text = f"Rows with no exit time are left out, so the result may hide a loss. There are {still_open:,}."
            notes = (Notice("open_trades_left_out", text),) if still_open else ()
            return [Statement(tool="A table of trades", trades=trades, fills=fills, currency="USD", notes=notes)]
    return None


def _is_series(table: Table) -> bool:
    return bool(table.find("high", "equity") and not table.find(*_REQUIRED["pnl"]))


def _trades(table: Table) -> tuple[pl.DataFrame, int]:
    """The closed trades, and how many are open."""
    names = {key: table.require(*spellings) for key, spellings in _REQUIRED.items()}
    names |= {key: name for key, spellings in _OPTIONAL.items() if (name := table.find(*spellings))}
    # freqtrade's weekday is that of the exit.
    late = {"weekday"} if table.find("max_rate") else set()
    others = [name for name in table.columns if name not in {*names.values(), *late} and not _HINDSIGHT.fullmatch(name)]
    fields = Fields(table, names | {f"own {name}": name for name in others})
    closed = fields.text("exit_time").is_not_null()
    if not closed.any():
        raise InputError(f"{table.name}: there is no closed trade in it. Each needs an exit_time.")
    fields.keep(closed)

    features = pl.DataFrame([fields.rows.inferred(name) for name in others])
    quantity, leverage = table.find(*_QUANTITIES), table.find("leverage")
    described = features.to_dicts() if others else [{}] * len(fields.rows)
    trades = fields.numbers(*_NUMBERS).with_columns(
        fields.times("entry_time"),
        fields.times("exit_time"),
        fields.text("symbol", required=True),
        fields.text("reason"),
        side=_sides(fields),
        quantity=cells.plain_numbers(features[quantity]).abs() if quantity else None,
        leverage=cells.plain_numbers(features[leverage]) if leverage else None,
        features=pl.Series([json.dumps(row, default=str) for row in described]),
    )
    fields.refuse(trades["pnl"].is_null(), "pnl is empty. Give the result in dollars, after costs.")
    fields.check_order(trades["entry_time"], trades["exit_time"])
    key = ("symbol", "side", "entry_time", "exit_time")
    clash = trades.select(pl.col("pnl") != pl.col("pnl").first().over(key)).to_series()
    fields.refuse(clash, "an earlier row has the same symbol and times. Join them into one.")
    return trades.unique(key, keep="first", maintain_order=True), len(closed) - len(trades)


def _sides(fields: Fields) -> pl.Series:
    if "is_short" in fields and "side" not in fields:
        shorts = fields.rows.booleans(fields.headings["is_short"])
        return shorts.replace_strict({True: "short", False: "long"})
    written = fields.text("side").fill_null("long")
    sides = written.str.to_lowercase().replace_strict(_SIDES, default=None)
    if sides.has_nulls():
        fields.refuse(sides.is_null(), f"side {written.filter(sides.is_null())[0]!r} is unknown. Write long or short.")
    return sides
