"""Binance's trade history, of spot or of futures."""

import re
from dataclasses import replace

import polars as pl

from edgeproof.interop.results.accounts import SIDES, account_statements
from edgeproof.interop.results.currencies import coin_columns
from edgeproof.interop.results.fields import Fields, zone_in
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement, unstated_zone

_COLUMNS = {
    "time": r"(date|time|datetime|日期|[时時][间間])(utc\d*)?",
    "symbol": "symbol|pair|market|交易[对對]|合[约約]",
    "side": "side|isbuyer|方向",
    "type": "type",
    "price": "price|[价價]格",
    "quantity": "quantity|executed|qty|[数數]量|已[执執]行",
    "amount": "amount|quoteqty|(成交|金)[额額]",
    "quote": "quoteasset",
    "fee": "fee|commission|手[续續][费費]",
    "fee_coin": "feecoin|feeasset|commissionasset|手[续續][费費].*[币幣]种?種?",
    "pnl": "reali[sz]ed(profit|pnl)|已[实實][现現].*",
    "position": "positionside",
    "id": "(trade)?id",
}
_AMOUNT = r"^([-+]?[\d.,]*\d(?:[eE][-+]\d+)?)\s?(\p{L}\w*)?$"


def read(file: ResultFile) -> list[Statement] | None:
    fields = Fields.find(file.tables, _COLUMNS, ("time", "symbol", "price", "fee"))
    if not fields or not (("side" in fields or "type" in fields) and ("quantity" in fields or "amount" in fields)):
        return None
    repeats = fields.drop_repeats()
    symbols = fields.names("symbol")
    coins = coin_columns(symbols)
    # The oldest spot layout has the quantity under Amount, and what it cost under Total.
    quantity = "quantity" if "quantity" in fields else "amount"
    fee_coin = _without_unit(fields, "fee", coins["base"]).fill_null(fields.text("fee_coin").str.to_uppercase())
    # A rarer quote shows in its own column, or as the unit of the amount.
    stated = fields.text("quote").fill_null(_without_unit(fields, "amount", coins["base"]))
    coins = coins.with_columns(pl.col("quote").fill_null(stated))
    coins = coins.with_columns(
        base=pl.when(pl.col("base") == symbols)
        .then(pl.col("base").str.strip_suffix(pl.col("quote")))
        .fill_null(pl.col("base"))
    )
    for key in (quantity, "pnl"):
        _without_unit(fields, key, coins["base"])
    needed = ("price", quantity)
    numbers = fields.numbers(*needed, "fee", "pnl", positive=needed, required=(*needed, "pnl"))

    zone = None if file.options.timezone else zone_in(" ".join(file.file_names))
    fills = numbers.rename({quantity: "quantity"}).with_columns(
        *coins,
        symbols,
        _times(fields, zone),
        side=fields.choice("side" if "side" in fields else "type", SIDES),
        position=fields.text("position").str.to_lowercase(),
        fee_coin=fee_coin,
        spot="pnl" not in fields,
    )
    # The API and the exports count a fee as positive, and some pages show it as negative.
    fee = -pl.col("fee") if (numbers["fee"] <= 0).all() else pl.col("fee")
    # A coin-margined contract is worth $100 of BTC or $10 of any other coin, and settles in that coin.
    inverse = (pl.col("quote") == "USD") & ~pl.col("spot")
    face = pl.when(pl.col("base") == "BTC").then(100).otherwise(10)
    fills = fills.with_columns(
        fee=fee,
        currency=pl.when(inverse).then("base").otherwise("quote"),
        point_value=pl.when(inverse).then(face / pl.col("price") ** 2),
        closes=closes_in_hedge_mode(),
    )
    notes = [unstated_zone("Binance", "the clock of your account")] if not zone and fields.lacks_zone("time") else []
    return account_statements("Binance", fills, file.prices, [*repeats, *notes])


def closes_in_hedge_mode() -> pl.Expr:
    """From `side`, and the `position` that the fill belongs to."""
    hedged = pl.col("position").is_in(["long", "short"])
    return pl.when(hedged).then((pl.col("position") == "long") == (pl.col("side") == "sell"))


def _without_unit(fields: Fields, key: str, bases: pl.Series) -> pl.Series:
    """Takes the coin off amounts such as 0.5BTC, and gives it. 0.51INCH is 0.5 of 1INCH."""
    text = pl.first()
    is_base = text.str.to_uppercase().str.ends_with(pl.col("base")) & pl.col("base").str.contains(r"^\d")
    split = pl.DataFrame([fields.text(key), bases]).select(
        number=pl.when(is_base)
        .then(text.str.head(text.str.len_chars().cast(pl.Int64) - pl.col("base").str.len_chars()))
        .otherwise(text.str.extract(_AMOUNT, 1))
        .fill_null(text),
        coin=pl.when(is_base).then("base").otherwise(text.str.extract(_AMOUNT, 2).str.to_uppercase()),
    )
    fields.rewrite(key, split["number"])
    return split["coin"]


def _times(fields: Fields, zone: str | None) -> pl.Series:
    # Newer exports write 2026-03-17 as 26-03-17.
    if re.match(r"\d\d-\d\d-\d\d \d", fields.text("time", required=True)[0]) and not fields.table.options.date_format:
        fields.rows = replace(fields.rows, options=replace(fields.rows.options, date_format="%y-%m-%d %H:%M:%S"))
    return fields.times("time", zone=zone)
