"""Markets in which the outcome of the gate can be worked out by hand."""

from random import Random

import polars as pl

import edgeproof as ep
from tests.strategies.tokens.helpers import frame, row

RULES = {"kind": "token_filter", "rank_by": "score", "position_pct": 100}
HOURS = 96


def holding(token, **fields):
    """Rules that buy one token at the first step, and keep it."""
    never = {"take_profit_pct": 1e5, "stop_loss_pct": 100}
    return RULES | never | {"filters": {"token": {"equals": token}}} | fields


def paths(*, first=0, without=(), **tokens):
    """Hourly snapshots up to hour 96. A token is at 1, and takes each new price from its hour on."""
    return frame(
        row(60 * hour, token, price_usd=moves.get(max((at for at in moves if at <= hour), default=None), 1.0))
        for hour in range(first, HOURS + 1)
        if hour not in without
        for token, moves in tokens.items()
    )


def gate(current, fixes, data, **options):
    return ep.gate(current, fixes, data, **{"gas_usd": 0} | options)


def launches(hours=HOURS):
    """Each hour two tokens start, and live for an hour. The busier one mostly falls, unless `quality` is high."""
    random, rows = Random(1), []
    for hour in range(hours + 1):
        for score in (1.0, 2.0):
            good = score == 1 or hour % 3 == 0
            facts = {"quality": random.uniform(60, 90) if good else random.uniform(10, 40), "noise": random.random()}
            price = 1 + random.gauss(0.01 if good else -0.02, 0.003)
            name = f"t{hour}-{score:g}"
            rows += [row(60 * hour, name, score, **facts), row(60 * hour + 60, name, price_usd=price, active=False)]
    return frame(rows).filter(pl.col("time") <= row(60 * hours, "")["time"])


GOOD_FIX = RULES | {"filters": {"quality": {"min": 50}}}

DIP = """
import edgeproof as ep

@ep.strategy(every="1h")
def dip(market, target_pct: float = 1.0, stop_pct: float = 0.5, fails: bool = False):
    if fails:
        raise RuntimeError("broken on purpose")
    return ep.long(take_profit_pct=target_pct, stop_loss_pct=stop_pct)
"""

OWN_ENGINE = """
import edgeproof as ep

@ep.engine()
def hold(markets, portfolio, coin="X", weight_pct=100.0):
    markets.price(coin)
    return [ep.spot(coin, weight_pct)]
"""


def written(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def with_params(path, **params):
    return {"kind": "signal", "strategy": str(path), "params": params}


def failed(fix):
    return [name for name, check in fix.checks.items() if not check.passed]
