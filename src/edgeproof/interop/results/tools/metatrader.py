"""The report of MetaTrader 5's strategy tester, as HTML or XLSX. Its labels are translated, and its deals are not."""

import re

import polars as pl

from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.pairing import pair_lots
from edgeproof.interop.results.statement import DIRECTION, Statement, check_total, unstated_zone
from edgeproof.market.clock import DAY
from edgeproof.market.tables import cells
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice

_FIRST = ("time", "deal", "symbol", "type", "direction", "quantity", "price", "order", "commission")
# An account's history has a Fee column between these.
_LAST = ("funding", "pnl", "balance", "note")
_DIRECTIONS = ["in", "out", "in/out", "out by"]
_DATE = r"\d{4}[-./]\d\d[-./]\d\d"


def read(file: ResultFile) -> list[Statement] | None:
    for sheet in file.sheets:
        if found := _deals(file, sheet):
            return [_statement(file, *found)]
    return None


def _deals(file: ResultFile, sheet: pl.DataFrame) -> tuple[Fields, list[list[str]]] | None:
    """The table of deals, and the filled cells of the rows at the top of the report."""
    if sheet.width < len(_FIRST) + len(_LAST):
        return None
    is_deal = sheet.select(pl.any_horizontal(pl.all().is_in(_DIRECTIONS)) & pl.first().str.contains(_DATE)).to_series()
    if not is_deal.any():
        return None
    dated, first = sheet[:, 0].str.contains(_DATE), is_deal.arg_true()[0]
    above = (~dated.head(first)).arg_true()
    if above.is_empty():
        return None
    filled = [at for at, heading in enumerate(sheet.row(above[-1])) if heading]
    if len(filled) - len(_FIRST) - len(_LAST) not in (0, 1):
        return None
    names = [*_FIRST, *["fee"][: len(filled) - len(_FIRST) - len(_LAST)], *_LAST]
    rows = sheet[:, filled].with_row_index(ROW).slice(above[-1] + 1)
    rows = rows.filter(pl.nth(1).str.contains(_DATE).cum_min())
    top = [[cell for cell in row if cell] for row in sheet.head(min(above[-1], 2000)).rows()]
    return Fields(file.table_of(rows, names), {name: name for name in names}), top


def _statement(file: ResultFile, fields: Fields, top: list[list[str]]) -> Statement:
    # An account's history writes a volume as filled / ordered.
    fields.rewrite("quantity", fields.text("quantity").str.replace(r"\s*/.*", ""))
    amounts = ("quantity", "price", "commission", "fee", "funding", "pnl", "balance")
    deals = fields.numbers(*amounts, required=("pnl", "balance")).with_columns(
        fields.times("time"), *map(fields.text, ("symbol", "direction", "note")), side=fields.text("type")
    )
    traded = deals["direction"].is_in(_DIRECTIONS).fill_null(False)
    sound = (deals["quantity"] > 0) & (deals["price"] > 0) & deals["side"].is_in(["buy", "sell"])
    fields.refuse(traded & ~sound.fill_null(False), "a deal needs a type, a volume and a price. Save the report again.")
    net = deals.select(pl.sum_horizontal("commission", "fee", "funding", "pnl")).to_series()
    first = traded.arg_true()[0]
    cash = round(deals["balance"][first] - net[first], 8)
    transfers = net.filter(~traded & (pl.int_range(len(deals), eager=True) > first))

    fills = deals.filter(traded).with_columns(
        fee=0 - pl.sum_horizontal("commission", "fee"),
        funding=0 - pl.col("funding"),
        closes=pl.when(pl.col("direction") != "in/out").then(pl.col("direction") != "in"),
    )
    # The size of a lot shows in the profits, and then shows which of several entries each exit closed.
    trades, paired = pair_lots(fills.with_columns(point_value=_lot_sizes(pair_lots(fills)[0])))
    labels = {
        row[at].rstrip(":").lower(): row[at + 1] for row in top for at in range(len(row) - 1) if row[at][-1] == ":"
    }
    check_total(file.name, net.filter(traded), deals["balance"][-1] - cash - float(transfers.sum()), 1e-4)
    if (stated := cells.numbers(pl.Series([labels.get("total net profit", "")]), ".")[0]) is not None:
        check_total(file.name, net.filter(traded), stated, 1e-4 + 0.005 / len(fills))

    values = list(labels.values())
    # An expert, a symbol or a broker may be named like a currency, and they all come before it.
    codes = (each for each in reversed(values) if re.fullmatch("[A-Z]{3,4}", each))
    period = next(filter(None, (re.search(rf"\(({_DATE}) - ({_DATE})\)", value) for value in values)), None)
    start, end = cells.time_readings(pl.Series(period.groups()), file.options)[0] if period else (None, None)
    inputs = (row[-1].partition("=") for row in top if row and re.match(r"\w+=", row[-1]))
    notes = [unstated_zone("MetaTrader", "the broker's clock")] if fields.lacks_zone("time") else []
    if len(transfers):
        text = f"Deposits, withdrawals and charges of {transfers.sum():,.2f} belong to no trade, and are left out."
        notes.append(Notice("transfers_left_out", text))
    return Statement(
        tool="MetaTrader 5",
        # An exit's comment is its reason with a price, as in "sl 2040.46".
        trades=trades.with_columns(pl.col("reason").str.replace(r"^\[?(sl|tp|so) .*", "$1")),
        fills=paired,
        name=values[0] if period else None,
        currency=labels.get("currency") or next(codes, None),
        cash=cash,
        start=start,
        end=end if end and end + DAY > fills["time"][-1] else None,
        params={name: value for name, _, value in inputs},
        notes=tuple(notes),
    )


def _lot_sizes(trades: pl.DataFrame) -> pl.Expr:
    """For each symbol, what a lot gains in the account's currency when the price rises by one."""
    gross = pl.sum_horizontal("pnl", "costs_usd", "funding_usd")
    ratio = gross / (DIRECTION * pl.col("quantity") * (pl.col("exit_price") - pl.col("entry_price")))
    sizes = trades.filter(ratio.is_finite(), ratio > 0).group_by("symbol").agg(ratio.median().round_sig_figs(3))
    return pl.col("symbol").replace_strict(dict(sizes.rows()), default=None, return_dtype=pl.Float64)
