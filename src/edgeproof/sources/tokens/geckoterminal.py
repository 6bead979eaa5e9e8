"""GeckoTerminal: new, trending and named pools."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from edgeproof.errors import InputError, ServiceError
from edgeproof.market.clock import parse_time
from edgeproof.sources.http import HttpClient
from edgeproof.sources.refusals import HttpError
from edgeproof.sources.tokens.fields import Row, activity, address, dig, known, number, text
from edgeproof.sources.tokens.settings import Chain

HEADERS = {"Accept": "application/json;version=20230203"}
BATCH = 30


def new_pools(service: HttpClient, chain: Chain, page: int) -> list[Row]:
    return _pools(service, chain, "new_pools", page=page)


def trending_pools(service: HttpClient, chain: Chain) -> list[Row]:
    return _pools(service, chain, "trending_pools", duration="1h")


def named_pools(service: HttpClient, chain: Chain, pools: Sequence[str]) -> list[Row]:
    try:
        return _pools(service, chain, f"pools/multi/{','.join(pools)}")
    except HttpError as error:
        if error.status == 404:  # it knows none of them
            return []
        raise


def _pools(service: HttpClient, chain: Chain, path: str, **params: Any) -> list[Row]:
    reply = service.get(f"networks/{chain.gecko_id}/{path}", {"include": "base_token,quote_token,dex", **params})
    pools, included = dig(reply, "data"), dig(reply, "included")
    if not isinstance(pools, list):
        raise ServiceError(f"{service.name} sent a reply with no list of pools. Check gecko_url.")
    tokens = {str(dig(each, "id")): dig(each, "attributes") for each in included or ()}
    rows = (_row(chain, pool, tokens) for pool in pools)
    return [row for row in rows if "token" in row and "pool" in row]


def _row(chain: Chain, pool: Any, tokens: dict[str, Any]) -> Row:
    def field(*keys: str) -> Any:
        return dig(pool, "attributes", *keys)

    base, quote, dex = (
        text(dig(pool, "relationships", name, "data", "id")) or "" for name in ("base_token", "quote_token", "dex")
    )
    token = address(base.removeprefix(f"{chain.gecko_id}_"))
    fdv, cap = number(field("fdv_usd")), number(field("market_cap_usd"))
    completed = field("launchpad_details", "completed")
    row = {
        "token": token and f"{chain.name}:{token}",
        "symbol": text(dig(tokens, base, "symbol")),
        "name": text(dig(tokens, base, "name")),
        "quote_symbol": text(dig(tokens, quote, "symbol")),
        "pool": address(field("address")),
        "dex": dex or None,
        "price_usd": number(field("base_token_price_usd")),
        "depth_usd": number(field("reserve_in_usd"), 0.5),  # the reserve counts both sides
        "fdv_usd": fdv,
        "market_cap_usd": fdv if cap is None else cap,
        "graduated": completed if isinstance(completed, bool) else None,
        "graduation_pct": number(field("launchpad_details", "graduation_percentage")),
        **activity(field("transactions"), field("volume_usd"), field("price_change_percentage")),
    }
    with suppress(InputError):
        row["created"] = parse_time(field("pool_created_at"), "pool_created_at")
    successor = address(field("launchpad_details", "migrated_destination_pool_address"))
    if completed is True and successor != row["pool"]:
        # A finished curve still shows its last price and reserve, but nothing trades there.
        row |= {"depth_usd": 0.0, "successor": successor}
    return known(row)
