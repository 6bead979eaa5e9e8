"""A ledger as a snapshot."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from edgeproof.market.clock import MINUTE, SECOND
from edgeproof.sources.chain.dollars import RAW_USDG_USD
from edgeproof.sources.chain.ledger import Activity, Ledger, Token
from edgeproof.sources.chain.markets import SUPPLY
from edgeproof.sources.chain.settings import ChainSettings

SCHEMA = pl.Schema(
    {
        "token": pl.String,
        **dict.fromkeys(("price_usd", "depth_usd", "fee_bps", "tax_bps"), pl.Float64),
        "sellable": pl.Boolean,
        "age_minutes": pl.Float64,
        "graduated": pl.Boolean,
        **dict.fromkeys(("graduation_pct", "market_cap_usd", "volume_1h_usd"), pl.Float64),
        **dict.fromkeys(("trades_1h", "buys_1h", "sells_1h"), pl.Int64),
        "change_1h_pct": pl.Float64,
        "buyers_1h": pl.Int64,
        **dict.fromkeys(("top_buyer_pct", "top5_buyers_pct"), pl.Float64),
    }
)

_RAW_TOKENS = 10**18
_SNIPE_TAX_LASTS = 3 * SECOND

_Row = dict[str, object]


def snapshot_of(ledger: Ledger, wei_usd: float, settings: ChainSettings) -> pl.DataFrame:
    # With no row, an orphan would be sold at its last price.
    rows: dict[str, _Row] = {name: {"depth_usd": 0, "sellable": False, "trades_1h": 0} for name in ledger.orphans}
    for name, token in ledger.tokens.items():
        if token.traded:
            rows[name] = _row(token, ledger.time, RAW_USDG_USD if token.quote == settings.usdg_address else wei_usd)
    return pl.DataFrame([{"token": f"{settings.chain_name}:{name}", **rows[name]} for name in sorted(rows)], SCHEMA)


def _row(token: Token, time: int, raw_usd: float) -> _Row:
    assert token.launch_time is not None
    curve, pool, steps, age = token.curve, token.pool, token.last_hour, time - token.launch_time
    market = pool if pool and pool.price else curve
    rates = pool if pool and pool.tax_bps is not None else curve
    price = market.price
    hour_ago = steps[0].price_before if steps else price
    return {
        "price_usd": price and price * _RAW_TOKENS * raw_usd,
        "depth_usd": price and market.depth * raw_usd,
        "fee_bps": None if rates.fee_bps is None else rates.fee_bps + (pool.swap_fee_bps if pool else 0),
        "tax_bps": rates.tax_bps,
        # A backtest would take an unknown tax for none, and knows nothing of the snipe tax.
        "sellable": market.depth > 0 and rates.tax_bps is not None and age > _SNIPE_TAX_LASTS,
        "age_minutes": age / MINUTE,
        "graduated": curve.swept,
        "graduation_pct": 100 if curve.swept else price and 100 * curve.progress,
        "market_cap_usd": price and price * SUPPLY * raw_usd,
        "volume_1h_usd": sum(step.volume for step in steps) * raw_usd,
        "trades_1h": sum(step.buys + step.sells for step in steps),
        "buys_1h": sum(step.buys for step in steps),
        "sells_1h": sum(step.sells for step in steps),
        "change_1h_pct": 100 * (price / hour_ago - 1) if price and hour_ago else None,
        **_wallets(steps),
    }


def _wallets(steps: Sequence[Activity]) -> _Row:
    """Unknown unless every buyer is known."""
    if any(step.bought_by_transaction for step in steps):
        return {}
    bought: defaultdict[str, float] = defaultdict(float)
    for step in steps:
        for wallet, amount in step.bought_by_wallet.items():
            bought[wallet] += amount
    amounts = sorted(bought.values(), reverse=True)
    if not amounts:
        return {"buyers_1h": 0}
    return {
        "buyers_1h": len(amounts),
        "top_buyer_pct": 100 * (amounts[0] / sum(amounts)),
        "top5_buyers_pct": 100 * (sum(amounts[:5]) / sum(amounts)),
    }
