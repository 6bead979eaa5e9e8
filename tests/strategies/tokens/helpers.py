"""Snapshots, written out as small tables or drawn at random."""

import math
from datetime import UTC, datetime, timedelta
from random import Random

import polars as pl

import edgeproof as ep

START = datetime(2025, 1, 1, tzinfo=UTC)
RULES = {"kind": "token_filter", "rank_by": "score"}
# So deep and cheap that trading in it is free, to well under a cent.
FREE = {"price_usd": 1.0, "depth_usd": 1e15, "fee_bps": 0.0, "tax_bps": 0.0, "sellable": True, "active": True}
ODD_NUMBERS = [math.nan, math.inf, -math.inf, -1.0, 0.0, None]
TYPES = dict.fromkeys(("price_usd", "depth_usd", "fee_bps", "tax_bps", "score", "age"), pl.Float64)


def at(minute):
    return START + timedelta(minutes=minute)


def minute_of(time):
    return time and (time - START) // timedelta(minutes=1)


def row(minute, token, score=1.0, **fields):
    return {"time": at(minute), "token": token, "score": score, **FREE, **fields}


def series(token, field, values, every=5, **fields):
    return [row(every * step, token, **{field: value}, **fields) for step, value in enumerate(values)]


def frame(rows):
    table = pl.DataFrame(rows, infer_schema_length=None, strict=False)
    return table.cast({name: kind for name, kind in TYPES.items() if name in table})


def backtest(rows, rules=None, **options):
    return ep.backtest(RULES | (rules or {}), frame(rows), **{"gas_usd": 0} | options)


def story(run):
    """Each trade, as its token, the minutes of its entry and exit, and the reason."""
    trades = run.trades.select("symbol", "entry_time", "exit_time", "reason").rows()
    return [(token, minute_of(entry), minute_of(end), reason) for token, entry, end, reason in trades]


def random_rows(seed, odd=ODD_NUMBERS):
    """Ties, gaps, honeypots, quiet tokens and values that cannot be true."""
    random = Random(seed)

    def spoilt(value):
        return random.choice(odd) if random.random() < 0.04 else value

    prices = {f"base:{number:x}": 10 ** random.uniform(-8, 2) for number in range(random.choice([2, 6, 20]))}
    honeypot_from = {token: random.randrange(80) for token in prices}
    spacing, rows = random.choice([15, 30, 60]), []
    for step in range(40):
        outage = step and random.random() < 0.1
        for token in prices:
            prices[token] *= math.exp(random.gauss(0, 0.12))
            if outage or (rows and random.random() < 0.1):
                continue
            fields = {
                "price_usd": spoilt(prices[token]),
                "depth_usd": spoilt(random.choice([None, 300.0, 8000.0, 1e5, 1e6])),
                "fee_bps": spoilt(random.choice([None, 0.0, 30.0])),
                "tax_bps": random.choice([None, 0.0, 0.0, 0.0, 200.0, 12_000.0]),
                "sellable": False if 0 <= step - honeypot_from[token] < 15 else random.choice([True, None]),
                "active": random.choice([True] * 8 + [False, None]),
                "age": spoilt(float(random.randrange(10))),
                "chain": random.choice(["base", "bnb", "solana", None]),
                "verified": random.choice([True, True, False, None]),
            }
            rows.append(row(step * spacing, token, spoilt(float(random.randrange(6))), **fields))
    return rows


def random_rules(seed):
    random = Random(-seed)
    filters = {
        "age": {"min": 1, "max": 8},
        "chain": {"one_of": ["base", "solana", "tron"]},
        "verified": {"equals": True},
    }
    return {
        "rank_by": "score",
        "rank_order": random.choice(["desc", "asc"]),
        "hold_while_in_top": random.choice([1, 3, 6]),
        "take_profit_pct": random.choice([10, 30]),
        "stop_loss_pct": random.choice([5, 15, 100]),
        "position_pct": random.choice([10, 25, 100]),
        "max_round_trip_cost_pct": random.choice([3, 12, 60]),
        "cooldown_minutes": random.choice([0, 60, 240]),
        "stale_haircut_pct": random.choice([0, 40]),
        "filters": {name: bound for name, bound in filters.items() if random.random() < 0.4},
    }
