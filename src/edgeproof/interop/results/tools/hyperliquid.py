"""Hyperliquid's trade history as CSV, and its API's list of fills."""

import polars as pl

from edgeproof.interop.results.accounts import SIDES, account_statements
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement, unstated_zone

_COLUMNS = {
    "time": "time",
    "symbol": "coin",
    "action": "dir",
    "side": "side",
    "price": "px",
    "quantity": "sz",
    "fee": "fee",
    "fee_coin": "feetoken",
    "pnl": "closedpnl",
    "before": "startposition",
    "id": "tid",
}
_ACTIONS = {
    "buy": r"short ?> ?long|open long|(close|liquidat).* short|^buy$",
    "sell": r"long ?> ?short|open short|(close|liquidat).* long|^sell$|dust",
    "forced": r"deleverag|settlement",
}


def read(file: ResultFile) -> list[Statement] | None:
    fields = Fields.find(file.tables, _COLUMNS, ("time", "symbol", "action", "price", "quantity", "pnl"))
    if not fields:
        return None
    repeats = fields.drop_repeats()
    fields.rewrite("time", fields.text("time").str.replace(" - ", " ", literal=True))
    needed = ("price", "quantity")
    action, symbol, fee, pnl = pl.col("action"), pl.col("symbol"), pl.col("fee"), pl.col("pnl")
    fills = fields.numbers(*needed, "fee", "pnl", "before", positive=needed, required=needed).with_columns(
        fields.times("time"),
        fields.names("symbol"),
        fields.text("fee_coin"),
        fields.text("action", required=True).str.normalize("NFKC").str.to_lowercase(),
        side=fields.choice("side", SIDES) if "side" in fields else fields.choice("action", _ACTIONS),
    )
    fills = fills.with_columns(side=pl.col("side").replace("forced", None).fill_null(_closing_side(fills)))
    fields.refuse(
        fills["side"].is_null(), "no earlier row shows which position this closed. Export from an earlier date."
    )
    spot = symbol.str.contains(r"^@|/")
    # A spot purchase pays its fee in the coin that was bought, which a symbol such as @107 does not name.
    in_base = spot & (pl.col("side") == "buy") & (fee > 0)
    opens, closes = action.str.contains("^open"), action.str.contains("close|liquidat|deleverag|settlement")
    fills = fills.with_columns(
        spot=spot,
        base=symbol,
        currency=pl.lit("USDC"),
        fee_coin=pl.when(in_base).then(symbol),
        closes=pl.when(pl.col("before").is_not_null()).then(None).when(opens).then(False).when(closes).then(True),
        # A transfer changes a spot balance too, so it says little about the trades.
        before=pl.when(~spot).then("before"),
        note=pl.when(action.str.contains("liquidat")).then(pl.lit("liquidation")),
    )
    # The site's export states each profit after the row's fee, which shows on the rows that open. The API's is before.
    entries = fills.filter(opens | in_base, fee != 0)
    if (entries["pnl"] != 0).any() if len(entries) else "before" not in fields and "fee_coin" not in fields:
        gross = pnl + pl.when(in_base).then(fee * pl.col("price")).otherwise(fee)
        fills = fills.with_columns(pnl=gross.round(10))
    notes = [unstated_zone("Hyperliquid", "your browser's clock")] if fields.lacks_zone("time") else []
    return account_statements("Hyperliquid", fills, file.prices, [*repeats, *notes])


def _closing_side(fills: pl.DataFrame) -> pl.Expr:
    """A close that the exchange forced names no side. The symbol's last fill before it names what was held."""
    side = pl.col("action").str.extract(r"(long|short)$").replace({"long": "sell", "short": "buy"})
    newest_first = fills["time"][0] > fills["time"][-1]
    return (side.backward_fill() if newest_first else side.forward_fill()).over("symbol")
