"""DexScreener: the pairs of named tokens."""

from collections.abc import Sequence
from typing import Any

from edgeproof.errors import ServiceError
from edgeproof.sources.http import HttpClient
from edgeproof.sources.tokens.fields import Row, activity, address, dig, known, number, text
from edgeproof.sources.tokens.settings import Chain

BATCH = 30


def pairs_of(service: HttpClient, chain: Chain, tokens: Sequence[str]) -> list[Row]:
    """A pair in which a token is the quote is left out, since its figures are those of the other side."""
    pairs = service.get(f"tokens/v1/{chain.name}/{','.join(token.partition(':')[2] for token in tokens)}")
    if not isinstance(pairs, list):
        raise ServiceError(f"{service.name} sent a reply with no list of pairs. Check dexscreener_url.")
    return [row for row in map(_row, pairs) if row["token"] in tokens and "pool" in row]


def _row(pair: Any) -> Row:
    price, in_quote = number(dig(pair, "priceUsd")), number(dig(pair, "priceNative"))
    # A lopsided pool can hold far less than half of its value in the quote token.
    depth = number(dig(pair, "liquidity", "quote"), price / in_quote) if price and in_quote else None
    fdv, cap = number(dig(pair, "fdv")), number(dig(pair, "marketCap"))
    links = {name: dig(pair, "info", name) for name in ("websites", "socials")}
    return known(
        {
            "token": f"{dig(pair, 'chainId')}:{address(dig(pair, 'baseToken', 'address'))}",
            "symbol": text(dig(pair, "baseToken", "symbol")),
            "name": text(dig(pair, "baseToken", "name")),
            "quote_symbol": text(dig(pair, "quoteToken", "symbol")),
            "pool": address(dig(pair, "pairAddress")),
            "dex": text(dig(pair, "dexId")),
            "price_usd": price,
            "depth_usd": number(dig(pair, "liquidity", "usd"), 0.5) if depth is None else depth,
            "fdv_usd": fdv,
            "market_cap_usd": fdv if cap is None else cap,
            "created": number(dig(pair, "pairCreatedAt")),
            "boosts": number(dig(pair, "boosts", "active")),
            **{name: float(len(listed)) for name, listed in links.items() if isinstance(listed, list)},
            **activity(dig(pair, "txns"), dig(pair, "volume"), dig(pair, "priceChange")),
        }
    )
