"""Makes one snapshot of several sources' answers."""

from collections.abc import Mapping

import polars as pl

from edgeproof.market.snapshots.store import plain_columns
from edgeproof.sources.tokens.fields import LONGEST_TEXT, activity

KINDS: dict[str, pl.DataType] = {
    "token": pl.String(),
    **dict.fromkeys(("price_usd", "depth_usd", "fee_bps", "tax_bps", "trades_1h"), pl.Float64()),
    **dict.fromkeys(("sellable", "active", "missed"), pl.Boolean()),
    "priced_by": pl.String(),
}
# Sources look at different moments. One's latest move beside another's earlier price would be a look ahead.
_MARKET = {
    *("price_usd", "depth_usd", "fee_bps", "pool", "dex", "market_cap_usd", "fdv_usd", "graduated", "graduation_pct"),
    *activity(None, None, None),
}


def conformed(frame: pl.DataFrame, kinds: dict[str, pl.DataType]) -> tuple[pl.DataFrame, list[str]]:
    """The storable columns, and the names of any that clash with `kinds`, which learns the new ones."""
    frame = plain_columns(frame.drop("time", "description", "priced_by", strict=False))
    clashing = [name for name, kind in frame.schema.items() if kinds.setdefault(name, kind) != kind]
    frame = frame.drop(clashing)
    texts = [pl.col(name) for name, kind in frame.schema.items() if kind == pl.String and name != "token"]
    return frame.with_columns(pl.when(text.str.len_chars() <= LONGEST_TEXT).then(text) for text in texts), clashing


def merged(answers: Mapping[str, pl.DataFrame], followed: Mapping[str, str | None], min_trades: int) -> pl.DataFrame:
    """Earlier answers come first. `followed` gives, for each token, the source that last priced it."""
    # With no row, a backtest would sell these at their last price, and so dodge whatever happened next.
    unheard = [token for token, source in followed.items() if source not in answers]
    parts = [
        pl.DataFrame(schema=KINDS),
        *(frame.with_columns(priced_by=pl.lit(name)) for name, frame in answers.items() if len(frame)),
        pl.DataFrame({"token": pl.Series(unheard, dtype=pl.String)}).with_columns(missed=True),
    ]
    rows = pl.concat(parts, how="diagonal").drop_nulls("token")
    priced = pl.col("price_usd").is_not_null()
    rules = {name: pl.col(name).drop_nulls().first() for name in rows.columns if name != "token"}
    usable = ~priced | (priced.cum_sum() == 1)  # not a second source that has a price
    rules |= {name: pl.col(name).filter(usable).drop_nulls().first() for name in _MARKET & set(rows.columns)}
    rules["priced_by"] = pl.col("priced_by").filter(priced).first()
    rules |= {name: pl.col(name).min() for name in ("sellable", "active")} | {"tax_bps": pl.col("tax_bps").max()}
    active = (pl.col("trades_1h").fill_nan(None) >= min_trades).fill_null(pl.col("active"))
    return (
        rows.group_by("token")
        .agg(**rules)
        .with_columns(
            active=(active & pl.col("active").fill_null(True)).fill_null(False),
            missed=pl.col("missed").fill_null(False) & ~priced,
        )
        .filter(pl.col("active") | pl.col("token").is_in(pl.Series(list(followed), dtype=pl.String).implode()))
        .sort("token")
    )
