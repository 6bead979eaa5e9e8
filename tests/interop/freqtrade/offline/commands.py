"""Runs the freqtrade command lines that standard input lists as JSON, on an exchange that is made up.

Its markets have fine steps and no minimum order, so that rounding hides no difference.
"""

import json
import sys

import sitecustomize
from freqtrade.exchange import Exchange
from freqtrade.main import main

STEP = 1e-8
TIER = {"minNotional": 0, "maxNotional": 1e15, "maintenanceMarginRate": 0.005, "maxLeverage": 100, "info": {"cum": 0}}


def market(pair):
    base, _, rest = pair.partition("/")
    quote, _, settle = rest.partition(":")
    is_perp = bool(settle)
    return {
        "id": base + quote,
        "symbol": pair,
        "base": base,
        "quote": quote,
        "settle": settle or None,
        "type": "swap" if is_perp else "spot",
        "spot": not is_perp,
        "swap": is_perp,
        "contract": is_perp,
        "linear": is_perp or None,
        "contractSize": 1.0 if is_perp else None,
        "active": True,
        "info": {},
        **dict.fromkeys(("margin", "future", "option", "inverse"), False),
        **dict.fromkeys(("maker", "taker"), 0.001),
        "precision": {"amount": STEP, "price": STEP},
        "limits": {kind: {"min": None, "max": None} for kind in ("amount", "cost", "price", "leverage")},
    }


def list_markets(exchange, *_arguments, **_keywords):
    """The whitelist's pairs, and BTC and ETH, which strategies read as informative pairs."""
    config = exchange._config
    quote = config["stake_currency"] + (f":{config['stake_currency']}" if config["trading_mode"] == "futures" else "")
    pairs = {*config["exchange"]["pair_whitelist"], f"BTC/{quote}", f"ETH/{quote}"}
    markets = [market(pair) for pair in sorted(pairs)]
    exchange._api_async.set_markets(markets)
    exchange._markets = exchange._api.set_markets(markets)
    exchange._leverage_tiers = {pair: [exchange.parse_leverage_tier(TIER)] for pair in pairs if ":" in pair}


if __name__ == "__main__":
    assert sitecustomize.refuse_network
    Exchange.reload_markets = list_markets
    Exchange.fill_leverage_tiers = lambda exchange: None
    for command in json.load(sys.stdin):
        try:
            main(command)
        except SystemExit as stop:
            if stop.code:
                raise
