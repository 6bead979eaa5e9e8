"""GoPlus: what a token's contract can do to its holders."""

from edgeproof.errors import ServiceError
from edgeproof.sources.http import HttpClient
from edgeproof.sources.tokens.fields import Row, dig, known, number

FLAGS = (
    *("is_honeypot", "cannot_buy", "cannot_sell_all", "is_open_source", "is_proxy", "is_mintable", "is_blacklisted"),
    *("is_whitelisted", "is_anti_whale", "transfer_pausable", "can_take_back_ownership", "hidden_owner"),
    *("owner_change_balance", "selfdestruct", "external_call", "slippage_modifiable", "trading_cooldown"),
    *("personal_slippage_modifiable", "anti_whale_modifiable", "honeypot_with_same_creator"),
)
_DONE, _RATE_LIMIT, _UNSUPPORTED_CHAIN = 1, 4029, 2018
_NO_ANSWER = (2, 2004, 2020, 2021)  # still syncing, bad address, not a contract, not found


def security_of(service: HttpClient, chain_id: str, address: str) -> Row:
    """Empty if GoPlus does not know the token yet. Without a key, it takes one address a call."""
    reply = service.get(f"token_security/{chain_id}", {"contract_addresses": address})
    if (code := dig(reply, "code")) not in (_DONE, *_NO_ANSWER):
        words = {_RATE_LIMIT: "too many requests", _UNSUPPORTED_CHAIN: f"it does not cover chain {chain_id}"}
        problem = words.get(code, f"code {code}") if isinstance(code, int) else "no code. Check goplus_url"
        raise ServiceError(f"{service.name} answered with an error: {problem}.")
    facts = dig(reply, "result", address.lower())
    flags = {name: {"0": False, "1": True}.get(str(dig(facts, name))) for name in FLAGS}
    buy, sell = (number(dig(facts, name), 10_000) for name in ("buy_tax", "sell_tax"))
    # One figure is charged on both sides, so it is the worse. A lone zero says nothing of the other side.
    tax = max(buy or 0.0, sell or 0.0)
    holders = dig(facts, "holders")
    shares = [number(dig(holder, "percent"), 100) for holder in holders] if isinstance(holders, list) else []
    sellable = {False: True, True: False, None: None}[flags["is_honeypot"]]
    return known(
        {
            **flags,
            "sellable": False if flags["cannot_sell_all"] or (sell or 0) >= 10_000 else sellable,
            "buy_tax_bps": buy,
            "sell_tax_bps": sell,
            "tax_bps": tax if tax or None not in (buy, sell) else None,
            "holders": number(dig(facts, "holder_count")),
            "lp_holders": number(dig(facts, "lp_holder_count")),
            "top_holders_pct": float(sum(filter(None, shares))) if shares and None not in shares else None,
            "creator_holds_pct": number(dig(facts, "creator_percent"), 100),
            "owner_holds_pct": number(dig(facts, "owner_percent"), 100),
        }
    )
