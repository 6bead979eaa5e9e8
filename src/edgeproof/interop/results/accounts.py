"""What the exchanges' lists of fills share: their order, their fees and their currencies."""

from collections.abc import Iterable, Iterator

import polars as pl

from edgeproof.interop.results.currencies import is_dollars
from edgeproof.interop.results.pairing import HINTS, pair_positions
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.interop.results.statement import DIRECTION, FILLS, Statement, shaped
from edgeproof.notices import Notice, abridged

SIDES = {"buy": r"^(buy|b|true|买入|買入)$", "sell": r"^(sell|s|a|false|卖出|賣出)$"}
_COINS = dict.fromkeys(("base", "currency", "fee_coin"), pl.String())


def account_statements(
    tool: str, given: pl.DataFrame, prices: GivenCandles, notes: Iterable[Notice] = ()
) -> list[Statement]:
    """A statement for each currency that the fills settle in, with all dollar coins as one.

    Beside the columns of `FILLS` and `HINTS`, each fill has its `base`, its `currency` and perhaps a `fee_coin`.
    """
    fills = _oldest_first(shaped(given, FILLS | HINTS | _COINS))
    statements = []
    for currency, part in by_currency(fills):
        valued = _with_fees_valued(part, prices)
        trades, paired = pair_positions(valued.with_columns(closes=_closes_on_spot()))
        said = (*notes, *_warnings(tool, valued, trades, paired))
        statements.append(Statement(tool=tool, currency=currency, trades=trades, fills=paired, notes=said))
    return statements


def by_currency(rows: pl.DataFrame) -> Iterator[tuple[str | None, pl.DataFrame]]:
    coins = rows["currency"].unique().drop_nulls()
    dollars = [coin for coin in coins if is_dollars(coin)]
    pooled = rows.with_columns(pooled=pl.col("currency").replace(dollars, "USD") if len(dollars) > 1 else "currency")
    for (currency,), part in pooled.group_by("pooled", maintain_order=True):
        yield None if currency is None else str(currency), part.drop("pooled")


def _oldest_first(fills: pl.DataFrame) -> pl.DataFrame:
    if not fills["before"].count():
        newest_first = fills["time"][0] > fills["time"][-1]
        return (fills.reverse() if newest_first else fills).sort("time", maintain_order=True)
    # The fills of one moment are in no fixed order, but each buy starts from a higher position than the last.
    one_way = pl.col("side").n_unique().over("symbol", "time") == 1
    return fills.sort("time", pl.when(one_way).then(DIRECTION * pl.col("before")), maintain_order=True)


def _closes_on_spot() -> pl.Expr:
    return pl.when("spot").then(pl.col("side") == "sell").otherwise("closes")


def _with_fees_valued(fills: pl.DataFrame, prices: GivenCandles) -> pl.DataFrame:
    """Fees in the fill's own currency. A spot fee in the coin that was traded also changes what is held."""
    rates = pl.repeat(1.0, len(fills), eager=True)
    for (coin, currency), part in fills.with_row_index().group_by("fee_coin", "currency"):
        if coin is not None:
            rates.scatter(part["index"], prices.rates(str(coin), str(currency), part["time"].to_numpy()))
    fee = pl.col("fee")
    in_base = (pl.col("fee_coin") == pl.col("base")) & (pl.col("fee_coin") != pl.col("currency"))
    return fills.with_columns(
        quantity=pl.col("quantity") - pl.when(in_base & pl.col("spot")).then(DIRECTION * fee).fill_null(0),
        fee=pl.when(fee == 0).then(0).when(in_base).then(fee * pl.col("price")).otherwise(fee * rates).fill_nan(None),
    ).filter(pl.col("quantity") > 0)


def _warnings(tool: str, given: pl.DataFrame, trades: pl.DataFrame, fills: pl.DataFrame) -> Iterator[Notice]:
    if len(unvalued := given.filter(pl.col("fee").is_null())):
        coins = abridged(unvalued["fee_coin"].drop_nulls().unique().sort().to_list())
        cause = f"were paid in {coins}. Add its candles with --data to count them" if coins else "are not in the file"
        yield Notice(
            "fees_left_out",
            f"The result is before the fees of {len(unvalued):,} fills, so it flatters the run. Those fees {cause}.",
        )
    if not given["spot"].fill_null(False).all():
        yield Notice("funding_left_out", f"A list of fills from {tool} has no funding payments, so they are left out.")
    if unmatched := fills["trade"].null_count():
        yield Notice(
            "sales_left_out",
            f"Sales of coins that were bought before the file starts: {unmatched:,}. Their profit is unknown, "
            "so they are left out. Export from an earlier date to count them.",
        )
