"""The list that ccxt's `fetch_my_trades` gives: as it is, as JSON, or saved as a table."""

from typing import TypeVar

import polars as pl

from edgeproof.interop.results.accounts import SIDES, account_statements
from edgeproof.interop.results.currencies import coin_columns
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement
from edgeproof.interop.results.tools.binance import closes_in_hedge_mode
from edgeproof.market.tables import cells

_Text = TypeVar("_Text", pl.Series, pl.Expr)

_COLUMNS = {
    "time": "timestamp",
    "symbol": "symbol",
    "side": "side",
    "price": "price",
    "quantity": "amount",
    "cost": "cost",
    "fee": "fee",
    "fees": "fees",
    "fee_cost": "feecost",
    "fee_coin": "feecurrency",
    "info": "info",
    "id": "id",
}


def read(file: ResultFile) -> list[Statement] | None:
    fields = Fields.find(file.tables, _COLUMNS, ("time", "symbol", "side", "price", "quantity"))
    if not fields:
        return None
    repeats = fields.drop_repeats()
    # Bybit lists each funding payment among the fills, with the side and size of the position.
    fields.keep(_inside(fields.text("info"), "execType").ne_missing("Funding"))
    symbols, info = fields.names("symbol"), fields.text("info")
    fee, fee_coin = _fees(fields)
    needed = ("price", "quantity")
    fills = fields.numbers(*needed, "cost", "fee_cost", positive=needed, required=needed).with_columns(
        *coin_columns(symbols),
        symbols,
        fields.times("time", zone="UTC"),
        fields.choice("side", SIDES),
        settles=symbols.str.extract(r":([A-Z0-9]+)"),
        fee=pl.col("fee_cost").fill_null(fee),
        fee_coin=fields.text("fee_coin").fill_null(fee_coin).str.to_uppercase(),
        # The exchange's own fields, where it has them, show hedge mode and positions from before the list.
        pnl=_inside(info, "realizedPnl|closedPnl|fillPnl").cast(pl.Float64, strict=False),
        before=_inside(info, "startPosition").cast(pl.Float64, strict=False),
        position=_inside(info, "positionSide|posSide").str.to_lowercase(),
    )
    spot = pl.col("settles").is_null() & pl.col("symbol").str.contains("/", literal=True)
    fields.refuse(
        (fills["settles"] == fills["base"]) & fills["pnl"].is_null(),
        "this is an inverse contract with no stated profit, which cannot be worked out. Leave such contracts out.",
    )
    fills = fills.with_columns(
        pl.when(~spot).then(pl.col("pnl", "before")).name.keep(),
        spot=spot,
        currency=pl.col("settles").fill_null(pl.col("quote")),
        closes=closes_in_hedge_mode(),
        # The amount of a derivative is in contracts, and the cost shows their size.
        point_value=pl.when(~spot & (pl.col("cost") > 0))
        .then(pl.col("cost") / pl.col("price") / pl.col("quantity"))
        .round_sig_figs(4),
    )
    return account_statements("ccxt", fills, file.prices, repeats)


def _fees(fields: Fields) -> tuple[pl.Series, pl.Series]:
    """Null where a fill paid in several coins at once."""
    listed = fields.text("fees").str.extract_all(r"\{[^{}]*\}")
    paid = listed.list.filter(_inside(pl.element(), "cost").cast(pl.Float64, strict=False) != 0)
    coins = paid.list.len().fill_null(0)
    chosen = paid.list.first().zip_with(coins == 1, fields.text("fee")).set(coins > 1, None)
    bare = cells.numbers(chosen, fields.rows.decimal or ".")
    return _inside(chosen, "cost").cast(pl.Float64, strict=False).fill_null(bare), _inside(chosen, "currency")


def _inside(objects: _Text, keys: str) -> _Text:
    """A value from objects that are written out as JSON or as Python."""
    return objects.str.extract(rf"""["'](?:{keys})["']: *["']?([-+\w.]+)""").replace(["None", "null"], None)
