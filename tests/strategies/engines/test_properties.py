"""What holds for every engine, on rough histories with gaps, jumps, wicks and markets that end."""

import random
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR
from tests.strategies.engines.helpers import T0, at, history, points

DAYS, COINS = 14, ("BTC", "ETH", "SOL")


@ep.engine(needs=["spot", "perp", "lending", "lp"])
def erratic(markets, portfolio):
    """Its dice are loaded with all that it can see, so any leak from the future changes what it does."""
    coins, perps, pools = markets.coins(), markets.coins(perp=True), markets.pools("lending") + markets.pools("lp")
    seen = (
        [markets.price(c) for c in coins],
        [(markets.price(c, perp=True), markets.funding_apr_pct(c, 8)) for c in perps],
    )
    dice = random.Random(repr((markets.time, seen, pools)))
    if dice.random() < 0.6:
        return None
    targets = [ep.spot(coin, 1) for coin in coins] + [ep.pool(quote.pool, 1, apy_haircut_pct=20) for quote in pools]
    for coin in perps * 2:
        side, stop = dice.choice(["long", "long", "short"]), dice.choice([None, 3])
        targets.append(ep.perp(coin, side, 1, leverage=dice.choice([0.5, 3, 20]), stop_loss_pct=stop))
    chosen = {
        target.symbol: target
        for target in targets
        if dice.random() < (0.8 if target.symbol in portfolio.holdings else 0.1)
    }
    shares = [dice.random() ** 3 for _ in chosen]
    return [
        replace(target, weight_pct=None if dice.random() < 0.2 else 100 * share / sum(shares))
        for target, share in zip(chosen.values(), shares, strict=True)
    ]


ENGINES = {
    "dca": {"kind": "dca", "period_days": 0.25, "dip_pct": 2, "dip_multiplier": 3, "amount_usd": 200},
    "basket": {"kind": "basket", "count": 2, "lookback_days": 1, "rebalance_days": 0.04, "trend_days": 1},
    "yield": {"kind": "yield", "pools_held": 2, "payback_days": 365},
    "lp": {"kind": "lp", "pools_held": 2, "payback_days": 365, "max_volatility_pct": 900, "apy_haircut_pct": 10},
    "carry": {"kind": "carry", "lookback_hours": 8, "markets_held": 2, "leverage": 5},
    "trend": {"kind": "trend", "fast_hours": 3, "slow_hours": 12, "leverage": 10, "stop_loss_pct": 12},
    "own": erratic,
}


@cache
def rough(seed):
    dice, hours = np.random.default_rng(seed), 24 * DAYS

    def candles(path, length):
        opens = np.append(100, path[:-1]) * np.exp(dice.normal(0, 0.002, hours))
        wicks = 1 + 0.3 * dice.random((hours, 2)) ** 200
        rows = [(o, max(o, c) * up, min(o, c) / down, c) for o, c, (up, down) in zip(opens, path, wicks, strict=True)]
        return [None if 5 < hour < hours - 5 and dice.random() < 0.05 else rows[hour] for hour in range(length)]

    paths = {coin: 100 * np.exp(np.cumsum(0.006 * dice.standard_t(3, hours))) for coin in COINS}
    spot, perp = ({c: candles(paths[c], hours - end * (c == "SOL")) for c in COINS} for end in (60, 90))
    funding = {
        c: {h: dice.normal(2e-5, 5e-5) * n for h in range(n, hours + 1, n)}
        for c, n in zip(COINS, (1, 8, 1), strict=True)
    }
    pools = []
    for number, symbol in enumerate(["USDC"] * 4 + ["WETH-USDC", "WBTC-WETH", "SOL-USDT", "USDC-USDT"]):
        apys = [dice.uniform(0, 150 if "-" in symbol else 35) if dice.random() < 0.6 else None for _ in range(DAYS)]
        apys[0] = apys[-1] = 9
        chain = ("Ethereum", "Base", "Arbitrum")[number % 3]
        pools += points(f"pool {number}", apys, symbol=symbol, chain=chain, tvl=1e7, first_hour=-24 + 5 * (number % 2))
    return history(spot, perp, funding, pools)


def spliced(past, future, time):
    """What was known of one history by `time`, and the rest from another."""

    def candles(old, new):
        fields = ("time", "open", "high", "low", "close", "volume")
        joined = (np.append(getattr(old, f)[old.time < time], getattr(new, f)[new.time >= time]) for f in fields)
        return CandleColumns(old.symbol, HOUR, *joined)

    def rows(old, new, known):
        return pl.concat([old.filter(known <= time), new.filter(known > time)]).sort(old.columns[:2])

    stamp = pl.col("time")
    return replace(
        past,
        spot={coin: candles(past.spot[coin], future.spot[coin]) for coin in COINS},
        perp={coin: candles(past.perp[coin], future.perp[coin]) for coin in COINS},
        funding=rows(past.funding, future.funding, stamp),
        pools=rows(past.pools, future.pools, stamp + DAY * (stamp % DAY == 0).cast(pl.Int64)),
    )


@cache
def rough_run(name, seed):
    return ep.backtest(ENGINES[name], rough(seed), cash=10_000)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(("seed", "hour"), [(0, 120), (1, 143), (2, 200), (3, 264)])
def test_the_future_changes_nothing_before_it(name, seed, hour):
    first = rough_run(name, seed)
    second = ep.backtest(ENGINES[name], spliced(rough(seed), rough(seed + 1), T0 + hour * HOUR), cash=10_000)
    for table, known in (("equity", "time"), ("decisions", "time"), ("trades", "exit_time")):
        cut = pl.col(known) < at(hour) if table == "trades" else pl.col(known) <= at(hour)
        assert getattr(first, table).filter(cut).equals(getattr(second, table).filter(cut))
    assert first.end <= at(hour) or not first.equity.equals(second.equity)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("seed", range(6))
def test_the_books_balance_and_nothing_is_borrowed(name, seed):
    run = rough_run(name, seed)
    assert len(run.trades)
    assert sum(run.figures["return_parts"].values()) == pytest.approx(run.return_pct, abs=1e-8)
    assert run.trades["pnl"].sum() == pytest.approx(run.final_equity - run.cash, abs=1e-6)
    assert run.trades.select("^.*_pnl$").sum_horizontal().to_list() == pytest.approx(
        run.trades["pnl"].to_list(), abs=1e-6
    )
    assert run.trades.select("fees_pnl", "gas_pnl", "bridging_pnl").to_numpy().max() <= 1e-9
    assert run.plots["holdings_usd"].rows.drop("time").to_numpy().min() > -1e-6
