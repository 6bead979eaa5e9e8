"""The SQLite database of a freqtrade bot, live or in a dry run. It is only read, so the bot may be running."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edgeproof.errors import InputError, unknown_name
from edgeproof.interop.results.currencies import coins_of
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement
from edgeproof.interop.results.tools.freqtrade import StatedTrade, trades_and_fills, unreadable
from edgeproof.market.clock import parse_time

_Row = dict[str, Any]


def read(file: ResultFile) -> list[Statement] | None:
    """The whole account, unless the user names one of the strategies that have traded it."""
    tables = _tables(file.name, file.database) if file.database else {}
    if "trades" not in tables or any("open_rate" not in row for row in tables["trades"][:1]):
        return None
    rows = tables["trades"]
    if not rows:
        raise InputError(f"{file.name}: there are no trades in it. Import it once the bot has made some.")
    names = sorted({str(row.get("strategy")) for row in rows})
    if file.strategy:
        if file.strategy not in names:
            raise InputError(f"{file.name}: {unknown_name('strategy', file.strategy, names)}")
        rows, names = [row for row in rows if row.get("strategy") == file.strategy], [file.strategy]
    orders = defaultdict(list)
    for order in tables.get("orders", ()):
        orders[order.get("ft_trade_id")].append(order)

    by_currency = defaultdict(list)
    for row in rows:
        # An entry that is still waiting in the book is a trade to freqtrade already.
        if any(order.get("filled") for order in orders[row.get("id")]) or not (
            row.get("is_open") and orders[row.get("id")]
        ):
            try:
                trade = StatedTrade.model_validate(_as_in_a_backtest(row, orders[row.get("id")]))
            except ValidationError as error:
                raise unreadable(f"{file.name}, trade {row.get('id')}", error) from None
            by_currency[row.get("stake_currency") or coins_of(trade.pair)[1]].append(trade)
    paired = ((currency, *trades_and_fills(stated)) for currency, stated in (by_currency or {None: []}).items())
    name = " and ".join(names) if len(by_currency) < 2 else None
    return [
        Statement(tool="freqtrade", name=name, currency=coin, trades=trades, fills=fills)
        for coin, trades, fills in paired
    ]


def _as_in_a_backtest(trade: _Row, orders: list[_Row]) -> _Row:
    filled = [
        {
            "amount": order["filled"] - (order.get("ft_fee_base") or 0),
            "safe_price": order.get("average") or order.get("price") or order.get("stop_price"),
            "ft_is_entry": order.get("ft_order_side") == ("sell" if trade.get("is_short") else "buy"),
            "order_filled_timestamp": parse_time(time, "an order's date"),
        }
        for order in orders
        if isinstance(order.get("filled"), float)
        and order["filled"] > 0
        and (time := order.get("order_filled_date") or order.get("order_update_date") or order.get("order_date"))
    ]
    if trade.get("is_open"):
        return trade | {"orders": filled, "close_date": None, "profit_abs": trade.get("realized_profit") or None}
    return trade | {"orders": filled, "profit_abs": trade.get("close_profit_abs", "")}


def _tables(name: str, path: Path) -> dict[str, list[_Row]]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.execute("BEGIN")  # so that the trades and the orders are of one moment
            # A view could run any query, so only plain tables are read.
            found = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            wanted = [row["name"] for row in found if row["name"] in ("trades", "orders")]
            return {
                table: list(map(dict, database.execute(f"SELECT * FROM {table} ORDER BY rowid"))) for table in wanted
            }
    except sqlite3.Error as error:
        raise InputError(f"{name}: cannot read the database ({error}). Copy it again, with its -wal file.") from None
