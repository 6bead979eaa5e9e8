"""A simulated launchpad, for demos, tests and benchmarks. It is unkind on purpose.

Unless an edge is planted, the expected price of a token that can be sold never rises, whatever its past. So no rule
can expect a profit, even before costs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, MINUTE, TIME_TYPE, Floats
from edgeproof.market.simulation.candles import SIMULATION_START

_Counts = NDArray[np.int64]
_Flags = NDArray[np.bool_]

_STEP = 5 * MINUTE
_STEPS_AN_HOUR = HOUR // _STEP
_LONGEST_LIFE = DAY // _STEP  # launches begin this long before the first snapshot, so it is like any other
_FOLLOWED_STEPS = _STEPS_AN_HOUR + 1  # after going quiet
_ROWS_A_LAUNCH, _MOST_ROWS = 33, 10_000_000

# A constant-product curve with the proportions of the Pons launchpad. Its opening depth is virtual, and is not
# carried into the pool at graduation.
_SUPPLY = 1e9
_OPENING_DEPTH_USD, _CLOSING_DEPTH_USD = 5_000.0, 17_500.0
_OPENING_PRICE = _OPENING_DEPTH_USD / _SUPPLY
_CLOSING_PRICE = _OPENING_PRICE * (_CLOSING_DEPTH_USD / _OPENING_DEPTH_USD) ** 2
_POOL_SHARE = 1 - _OPENING_DEPTH_USD / _CLOSING_DEPTH_USD
_FEE_BPS = 100.0
_TAXES_BPS = {0.0: 0.6, 100.0: 0.15, 200.0: 0.1, 500.0: 0.1, 1000.0: 0.05}  # with their shares

# Chances and returns for one step.
_DRIFT, _VOLATILITY = -0.004, 0.09
_RUG, _VANISH = 0.012, 0.001
_QUIET, _QUIET_IF_SPENT, _QUIET_IF_GRADUATED = 0.03, 0.15, 0.015

# The planted edge begins around this smart_money_pct. It fades as a token grows, so that it cannot compound for ever.
_EDGE_FROM_PCT, _EDGE_LIFT, _EDGE_SAFETY = 37, 0.026, 0.9
_EDGE_HALVED_AT_PRICE = 5 * _CLOSING_PRICE

_RECORDED = ("id", "price", "tax_bps", "graduated", "concentration", "smart_money_pct", "holders")
_TOTALS = ("volume", "trades", "buyers")
_SYMBOLS = [
    first + second
    for first in ("", "BABY", "BASED", "DARK", "GIGA", "MOON", "SAD", "TURBO")
    for second in ("APE", "BEAN", "CAT", "DOG", "DUCK", "FROG", "GOAT", "HAT", "MOTH", "OWL", "TOAD", "YAK")
]


def simulate_launches(
    days: float = 5, *, seed: int = 0, edge: bool = False, launches_per_hour: float = 60
) -> pl.DataFrame:
    """Seeded 5-minute snapshots of new tokens, with curves, graduations, rugs, honeypots and outages.

    `smart_money_pct` is noise, unless `edge` is true: then tokens with about 40 or more tend to rise, and rug less.
    A snapshot has about three rows for each launch an hour. Runs on the result are labelled as simulated.
    """
    rows = (days + 1) * 24 * launches_per_hour * _ROWS_A_LAUNCH
    if not (days * DAY >= 2 * _STEP and launches_per_hour >= 1 and rows <= _MOST_ROWS):
        raise InputError(
            f"{days} days of {launches_per_hour} launches an hour: a simulation has at least 2 snapshots "
            f"and 1 launch an hour, and at most about {_MOST_ROWS:,} rows."
        )
    steps = round(days * DAY / _STEP)
    random = np.random.default_rng(seed)
    launches = random.poisson(launches_per_hour / _STEPS_AN_HOUR, _LONGEST_LIFE + steps)
    first_steps = np.repeat(np.arange(-_LONGEST_LIFE, steps), launches)
    history = _history(random, _launch(random, first_steps, edge))

    outages = 1 + random.choice(steps - 2, steps // 250, replace=False)
    seen = pl.col("step").is_between(0, steps - 1) & ~pl.col("step").is_in(outages.tolist())
    return _snapshots(random, _with_last_hour(history).filter(seen).sort("step", "id"), len(first_steps))


@dataclass
class _Tokens:
    """The tokens that are still followed, all of one age."""

    id: _Counts
    first_step: _Counts
    first_age_minutes: Floats
    tax_bps: Floats
    hype: Floats  # trades a step when new
    concentration: Floats  # how much of the buying is one wallet's
    smart_money_pct: Floats
    lift: Floats  # the planted edge
    rug_chance: Floats
    trap_age: Floats  # the age in steps from which a honeypot refuses sales

    price: Floats
    graduated: _Flags
    in_gap: _Flags
    rugged: _Flags
    quiet_steps: _Counts
    holders: _Counts
    # Since launch:
    volume: Floats
    trades: _Counts
    buyers: _Counts

    @property
    def depth(self) -> Floats:
        return _OPENING_DEPTH_USD * np.sqrt(self.price / _OPENING_PRICE) * np.where(self.graduated, _POOL_SHARE, 1)


def _launch(random: Generator, first_steps: _Counts, edge: bool) -> _Tokens:
    count = len(first_steps)
    smart_money_pct = 100 * random.beta(1.5, 5, count)
    favour = edge / (1 + np.exp((_EDGE_FROM_PCT - smart_money_pct) / 2))
    danger = 1 - _EDGE_SAFETY * favour
    concentration = random.beta(1.5, 4.5, count)
    honeypot = random.random(count) < 0.04 * danger
    opening_buys = np.minimum(random.lognormal(np.log(1_500), 0.9, count), 10_000)
    return _Tokens(
        id=np.arange(count),
        first_step=first_steps,
        first_age_minutes=random.uniform(0.1, _STEP / MINUTE, count).round(1),
        tax_bps=random.choice(list(_TAXES_BPS), count, p=list(_TAXES_BPS.values())),
        hype=random.lognormal(np.log(10), 0.8, count),
        concentration=concentration,
        smart_money_pct=smart_money_pct,
        lift=_EDGE_LIFT * favour,
        rug_chance=_RUG * (0.5 + 2 * concentration) * danger,
        trap_age=np.where(honeypot, random.integers(-6, 12, count), np.inf),
        price=_OPENING_PRICE * (1 + opening_buys / _OPENING_DEPTH_USD) ** 2,
        graduated=np.zeros(count, bool),
        in_gap=np.zeros(count, bool),
        rugged=np.zeros(count, bool),
        quiet_steps=np.zeros(count, np.int64),
        holders=np.ones(count, np.int64),
        volume=opening_buys,
        trades=np.ones(count, np.int64),
        buyers=np.ones(count, np.int64),
    )


def _history(random: Generator, tokens: _Tokens) -> pl.DataFrame:
    """The rows of every token, in order of age. Tokens do not affect each other, so they can all age together."""
    parts: list[dict[str, NDArray[Any]]] = []
    for age in range(_LONGEST_LIFE):
        _trade(random, tokens, age)
        parts.append(
            {
                "step": tokens.first_step + age,
                "age_minutes": (tokens.first_age_minutes + age * _STEP / MINUTE).round(1),
                "depth_usd": np.where(tokens.in_gap, 0, tokens.depth),
                "sellable": (age < tokens.trap_age) & ~tokens.in_gap,
                "active": tokens.quiet_steps == 0,
                **{name: getattr(tokens, name) for name in (*_RECORDED, *_TOTALS)},
            }
        )
        # Vanishing says nothing about what would have come next, so a sale at the last row dodges no rug.
        followed = (tokens.quiet_steps < _FOLLOWED_STEPS) & (random.random(len(tokens.id)) >= _VANISH)
        tokens = _Tokens(**{name: values[followed] for name, values in vars(tokens).items()})
    return pl.DataFrame({name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])})


def _trade(random: Generator, tokens: _Tokens, age: int) -> None:
    """One step of trading."""
    count, depth = len(tokens.id), tokens.depth
    spent = tokens.rugged | (tokens.price < 1.2 * _OPENING_PRICE)
    quiet_chance = np.select([spent, tokens.graduated], [_QUIET_IF_SPENT, _QUIET_IF_GRADUATED], _QUIET)
    quiet = (tokens.quiet_steps > 0) | (random.random(count) < quiet_chance) | (age >= _LONGEST_LIFE - _FOLLOWED_STEPS)
    tokens.quiet_steps = tokens.quiet_steps + quiet

    interest = tokens.hype * np.where(spent, 0.2, 1) * random.lognormal(0, 0.5, count) / np.sqrt(1 + age / 12)
    trades = random.poisson(np.where(quiet, 0, interest * np.sqrt(depth / _OPENING_DEPTH_USD)))
    trapped = age >= tokens.trap_age
    rug = (trades > 0) & (random.random(count) < tokens.rug_chance)
    spread = _VOLATILITY * random.lognormal(0, 0.4, count) * (1 + 2 / (1 + age))
    shock = np.exp(spread * random.standard_normal(count) - spread**2 / 2)  # its mean is exactly 1
    shock = np.select([rug, trapped], [random.uniform(0.01, 0.2, count), 1 + spread / 4], shock)

    # Only the part of a price above the curve's floor moves. A floor that reflected prices would be free money.
    floor = np.where(tokens.graduated, 0, _OPENING_PRICE)
    moved = floor + (tokens.price - floor) * shock * (1 + _DRIFT)
    moved *= 1 + tokens.lift / (1 + tokens.price / _EDGE_HALVED_AT_PRICE)
    moved = np.where(trades > 0, moved, tokens.price)
    graduating = ~tokens.graduated & (moved >= _CLOSING_PRICE)
    tokens.price = np.where(graduating, _CLOSING_PRICE, moved)

    buyers = random.binomial(trades, 0.5 * (1 - tokens.concentration))
    leavers = random.binomial(tokens.holders - 1, np.select([(trades == 0) | trapped, rug], [0, 0.5], 0.03))
    tokens.holders = tokens.holders + buyers - np.minimum(leavers, trades - buyers)
    tokens.volume = tokens.volume + np.abs(tokens.depth - depth) + trades * random.lognormal(np.log(50), 0.4, count)
    tokens.trades, tokens.buyers = tokens.trades + trades, tokens.buyers + buyers
    tokens.graduated, tokens.rugged = tokens.graduated | graduating, tokens.rugged | rug
    # The pool opens a little after the curve closes, and some snapshots fall in between.
    tokens.in_gap = graduating & (random.random(count) < 0.3)


def _with_last_hour(history: pl.DataFrame) -> pl.DataFrame:
    """For a token under an hour old, the last hour is all of its life."""
    hour_ago = history.with_row_index().select(pl.col("index").shift(_STEPS_AN_HOUR).over("id")).to_series()
    return history.with_columns(
        change_1h_pct=100 * (pl.col("price") / pl.col("price").gather(hour_ago).fill_null(_OPENING_PRICE) - 1),
        **{name: pl.col(name) - pl.col(name).gather(hour_ago).fill_null(0) for name in _TOTALS},
    )


def _snapshots(random: Generator, rows: pl.DataFrame, launched: int) -> pl.DataFrame:
    def sometimes_unknown(column: pl.Expr) -> pl.Expr:
        return pl.when(pl.Series(random.random(len(rows)) >= 0.02)).then(column)

    addresses = "simulated:0x" + pl.Series(random.bytes(20 * launched).hex(" ", 20).split())
    symbols = pl.Series(_SYMBOLS).gather(random.integers(len(_SYMBOLS), size=launched))
    buyers, concentration = pl.col("buyers"), pl.col("concentration")
    top_buyer_pct = pl.when(buyers > 0).then(100 * (concentration + (1 - concentration) / buyers))
    smart_money_pct = pl.col("smart_money_pct") + pl.Series(random.normal(0, 1, len(rows)))
    return rows.select(
        time=(SIMULATION_START + _STEP * pl.col("step")).cast(TIME_TYPE),
        token=addresses.gather(rows["id"]),
        symbol=symbols.gather(rows["id"]),
        price_usd="price",
        depth_usd="depth_usd",
        fee_bps=_FEE_BPS,
        tax_bps="tax_bps",
        sellable="sellable",
        active="active",
        age_minutes="age_minutes",
        graduated="graduated",
        market_cap_usd=pl.col("price") * _SUPPLY,
        volume_1h_usd=pl.col("volume").round(2),
        trades_1h="trades",
        change_1h_pct="change_1h_pct",
        buyers_1h=buyers,
        top_buyer_pct=sometimes_unknown(top_buyer_pct.round(1)),
        holders=sometimes_unknown(pl.col("holders")),
        smart_money_pct=sometimes_unknown(smart_money_pct.clip(0, 100).round(1)),
        simulated=True,
    )
