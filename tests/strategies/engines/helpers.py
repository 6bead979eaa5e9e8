"""Small histories, and engines that follow a script."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import edgeproof as ep
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR
from edgeproof.market.history.files import History

START = datetime(2025, 1, 1, tzinfo=UTC)
T0 = int(START.timestamp()) * 1000
FREE = {"fee_bps": 0, "slippage_bps": 0}


def at(hour):
    return START + timedelta(hours=hour)


def market(coin, rows):
    """A row for each hour: a flat price, (open, high, low, close), or None for a gap."""
    hours = np.array([hour for hour, row in enumerate(rows) if row is not None])
    bars = np.array([row if isinstance(row, tuple) else (row,) * 4 for row in rows if row is not None], dtype=float)
    return CandleColumns(coin, HOUR, T0 + HOUR * hours, *bars.T.copy(), np.ones(len(hours)))


def points(name, apys, *, symbol="USDC", chain="Free", tvl=1e15, first_hour=-24):
    """A point a day, or None for a day without. By default the first is dated yesterday, so it is known at hour 0."""
    kind, tvls = "lp" if "-" in symbol else "lending", tvl if isinstance(tvl, list) else [tvl] * len(apys)
    return [
        (name, T0 + round((first_hour + 24 * day) * HOUR), chain, symbol, kind, float(apy), float(tvls[day]))
        for day, apy in enumerate(apys)
        if apy is not None
    ]


def history(spot=None, perp=None, funding=None, pools=(), gas=None):
    """`funding` gives each coin's rates by hour. A perp without any pays zero every hour."""
    spot, perp = spot or {}, perp or {}
    funding = {coin: dict.fromkeys(range(1, len(rows) + 1), 0) for coin, rows in perp.items()} | (funding or {})
    payments = [(c, T0 + round(h * HOUR), float(rate)) for c, rates in funding.items() for h, rate in rates.items()]
    names = ["pool", "time", "chain", "symbol", "kind", "apy_pct", "tvl_usd"]
    return History(
        {coin: market(coin, rows) for coin, rows in spot.items()},
        {coin: market(coin, rows) for coin, rows in perp.items()},
        pl.DataFrame(sorted(payments), ["symbol", "time", "rate"], orient="row") if payments else None,
        pl.DataFrame(sorted(pools), names, orient="row") if pools else None,
        {"free": 0.0, **(gas or {})},
    )


def follow(script, data, **options):
    """Runs an engine that wants `script[hour]` at that hour. It pays no fee or slippage unless told to."""
    kinds = [] if data.pools is None else data.pools["kind"].unique().to_list()

    @ep.engine(needs=["spot"] * bool(data.spot) + ["perp"] * bool(data.perp) + kinds)
    def scripted(markets, portfolio):
        return script.get((markets.time - START) / timedelta(hours=1))

    return ep.backtest(scripted, data, **FREE | options)


def built_in(kind, data, settings=None, **fields):
    return ep.backtest({"kind": kind, **fields}, data, **FREE | (settings or {}))


def usd(run, part):
    return run.figures["return_parts"][f"{part}_pct"] / 100 * run.cash


def held(run):
    """Each trade's symbol, and the hours of its entry and its exit."""
    rows = run.trades.select("symbol", "entry_time", "exit_time").rows()
    return [(symbol, *(time and (time - START) / timedelta(hours=1) for time in times)) for symbol, *times in rows]


def warned(run, *words):
    return any(all(word in warning for word in words) for warning in run.warnings)
