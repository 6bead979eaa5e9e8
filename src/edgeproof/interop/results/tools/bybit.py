"""Bybit's closed PnL, which has a row for each close and no entry times."""

import polars as pl

from edgeproof.interop.results.accounts import by_currency
from edgeproof.interop.results.currencies import coin_columns
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement, with_fills

_COLUMNS = {
    "symbol": "contracts?|market|symbol",
    "direction": "closingdirection|side",
    "type": "tradetype",
    "quantity": "qty|orderquantity|closedsize",
    "entry_price": "(avg)?entryprice",
    "exit_price": "(avg)?exitprice|filledprice",
    "pnl": "(closed|realized)pn?l",
    "entry_fee": "open(ing)?fee",
    "exit_fee": "clos(e|ing)fee",
    "funding_usd": "fundingfee",
    "reason": "exittype|exectype",
    "exit_time": r"(trade|filledsettlement|updated)time(utc\d*)?",
    "id": "order(no|id)",
}
_NEEDED = ("quantity", "entry_price", "exit_price")


def read(file: ResultFile) -> list[Statement] | None:
    fields = Fields.find(file.tables, _COLUMNS, ("symbol", *_NEEDED, "pnl", "exit_time"))
    if not fields:
        return None
    notes = tuple(fields.drop_repeats())
    # The newer export puts the hour before the date.
    fields.rewrite("exit_time", fields.text("exit_time").str.replace(r"^(\d\d?:[\d:]+) (\S+)$", "$2 $1"))
    symbols = fields.names("symbol")
    amounts = ("pnl", "entry_fee", "exit_fee", "funding_usd")
    rows = fields.numbers(*_NEEDED, *amounts, positive=_NEEDED, required=(*_NEEDED, "pnl")).with_columns(
        *coin_columns(symbols),
        symbols,
        fields.times("exit_time"),
        fields.text("reason"),
        direction=fields.text("direction").fill_null(fields.text("type")).str.to_lowercase(),
    )
    # An inverse contract is worth $1 and settles in its coin. BTCPERP settles in USDC.
    inverse = pl.col("quote") == "USD"
    rows = rows.with_columns(
        currency=pl.when(inverse).then("base").otherwise(pl.col("quote").fill_null("USDC")),
        point_value=pl.when(inverse).then(1 / pl.col("entry_price") / pl.col("exit_price")),
        side=_sides(rows),
    ).sort("exit_time", maintain_order=True)
    paired = ((currency, *with_fills(part)) for currency, part in by_currency(rows))
    return [
        Statement(tool="Bybit", currency=coin, trades=trades, fills=fills, notes=notes)
        for coin, trades, fills in paired
    ]


def _sides(rows: pl.DataFrame) -> pl.Expr:
    """Exports differ on whether Buy is the position or the order that closed it, and the newest names no side."""
    direction = pl.col("direction")
    gross = pl.sum_horizontal("pnl", "entry_fee", "exit_fee", "funding_usd")
    agreement = (pl.col("exit_price") - pl.col("entry_price")) * gross
    # A loss may be all fees, so it shows the side only if the fees are stated, or if it is too large for them.
    telling = (gross > 0) | pl.col("exit_fee").is_not_null() | (_move().abs() > 0.003)
    shown = pl.when(telling & (agreement != 0)).then(agreement > 0)
    sold = pl.when(direction.is_in(["buy", "sell"])).then(direction == "sell")
    sale_closes_long = rows.select((sold == shown).mean().fill_null(1) >= 0.5).item()
    named = pl.when(direction.str.contains("long|short")).then(direction.str.contains("long"))
    return pl.coalesce(named, sold == sale_closes_long, shown).replace_strict(
        {True: "long", False: "short"}, default=None
    )


def _move() -> pl.Expr:
    return pl.col("exit_price") / pl.col("entry_price") - 1
