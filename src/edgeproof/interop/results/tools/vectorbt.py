"""vectorbt's `records_readable`, of trades, positions or orders."""

import re
from collections.abc import Callable

import polars as pl

from edgeproof.interop.results.accounts import SIDES
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.pairing import pair_positions
from edgeproof.interop.results.statement import Statement, bar_of, with_fills

_SHARED = {"column": "column", "quantity": "size"}
_TRADES = _SHARED | {
    "entry_time": "entry(timestamp|index|date)",
    "entry_price": "avgentryprice",
    "entry_fee": "entryfees",
    "exit_time": "exit(timestamp|index|date)",
    "exit_price": "avgexitprice",
    "exit_fee": "exitfees",
    "pnl": "pnl",
    "side": "direction",
    "status": "status",
}
_ORDERS = _SHARED | {"time": "timestamp|(fill)?index|date", "price": "price", "fee": "fees", "side": "side"}
_SYMBOL = re.compile(r"(?=.*[A-Z])[A-Z0-9]{2,}([-/_:][A-Z0-9]+)*")


def read(file: ResultFile) -> list[Statement] | None:
    build: Callable[[pl.DataFrame], tuple[pl.DataFrame, pl.DataFrame]]
    if fields := Fields.find(file.tables, _TRADES, _TRADES.keys() - {"column"}):
        rows, build = _trades(fields), with_fills
    elif fields := Fields.find(file.tables, _ORDERS, _ORDERS):
        rows, build = _orders(fields), pair_positions
    else:
        return None
    # Columns are the symbols of one portfolio, or else separate backtests, as of a grid of parameters.
    columns = fields.names("column", required=False).fill_null("")
    if all(_SYMBOL.fullmatch(column) for column in columns.unique()):
        parts = {"": rows.with_columns(symbol=columns)}
    else:
        parts = {
            str(name): part for (name,), part in rows.with_columns(columns).group_by("column", maintain_order=True)
        }
    statements = []
    for name, part in parts.items():
        trades, fills = build(part.sort("time", maintain_order=True))
        bar, valued_at = bar_of(fills), part.get_column("valued_at", default=pl.Series(dtype=pl.Int64))
        end = max(valued_at.drop_nulls() + max(bar, 1), default=None)
        own = name if len(parts) > 1 else None
        statements.append(
            Statement(
                tool="vectorbt",
                name=own,
                trades=trades,
                fills=fills,
                bar=bar,
                end=end,
                params={"column": own} if own else {},
            )
        )
    return statements


def _trades(fields: Fields) -> pl.DataFrame:
    """An open trade has the last candle for its exit, and is valued there."""
    numbers = ("quantity", "entry_price", "entry_fee", "exit_price", "exit_fee", "pnl")
    entries, exits = fields.times("entry_time"), fields.times("exit_time")
    fields.check_order(entries, exits)
    is_open = fields.choice("status", {"open": "^open$", "closed": "^closed$"}) == "open"
    return fields.numbers(*numbers, required=numbers).with_columns(
        entries,
        fields.choice("side", {"long": "^long$", "short": "^short$"}),
        time=entries,
        exit_time=exits.set(is_open, None),
        valued_at=exits.set(~is_open, None),
        marked=is_open,
    )


def _orders(fields: Fields) -> pl.DataFrame:
    numbers = ("quantity", "price", "fee")
    return fields.numbers(*numbers, required=numbers, positive=numbers[:2]).with_columns(
        fields.times("time"), fields.choice("side", SIDES)
    )
