"""A history laid out on the hourly clock, and what was known of it at one hour."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR, SECOND, Floats, Times
from edgeproof.market.history.files import History

DOLLAR = "USD"
POINT_LIFETIME = 72 * HOUR
YEAR_HOURS = 365 * 24

_STABLECOINS = "USDC USDT DAI USDS USDC.E USDT.E USDBC USDT0 USDG PYUSD FDUSD"
COIN_ALIASES = {
    **dict.fromkeys(_STABLECOINS.split(), DOLLAR),
    **dict.fromkeys(("WBTC", "CBBTC", "TBTC", "BTCB", "BTC.B", "WBTC.E"), "BTC"),
    "WETH": "ETH",
    "WETH.E": "ETH",
    "WBNB": "BNB",
    "WSOL": "SOL",
    "WAVAX": "AVAX",
    "WPOL": "POL",
    "WMATIC": "POL",
    # Large curators' vaults that lend USDC or USDT. Another name, such as XUSDT, may have a price of its own.
    **{f"{curator}USD[CT]*": DOLLAR for curator in ("STEAK", "BBQ", "GT", "RE7", "SPARK", "MW", "SM")},
}


class Prices:
    """One market, with a row for every hour from its first candle on. A row is known when its hour ends."""

    __slots__ = ("closes", "first", "high", "last_close", "latest", "low", "open")

    def __init__(self, columns: CandleColumns, until: int) -> None:
        self.first = int(columns.time[0])
        hours = np.arange(self.first, max(until, self.first + HOUR), HOUR)
        source = np.searchsorted(columns.time, hours, side="right") - 1
        self.closes: Floats = columns.close[source]  # the last close stands through a gap
        self.closes.flags.writeable = False
        self.last_close: memoryview[Any] = self.closes.data
        self.latest: memoryview[Any] = (columns.time[source] + HOUR).data  # when that close was made
        self.open: memoryview[Any] = columns.open[source].data
        self.high: memoryview[Any] = columns.high[source].data
        self.low: memoryview[Any] = columns.low[source].data

    def known(self, now: int) -> int:
        """How many rows are known."""
        return max((now - self.first) // HOUR, 0)


class Funding:
    """One market's payments, each at the first hourly step that is not before it."""

    __slots__ = ("times", "total")

    def __init__(self, times: Times, rates: Floats) -> None:
        # A payment recorded within a second after the hour was made on the hour.
        steps = -((SECOND - times) // HOUR) * HOUR
        self.times: memoryview[int] = steps.data
        self.total: memoryview[Any] = np.append(0.0, np.cumsum(rates)).data

    def between(self, start: int, end: int) -> tuple[int, float]:
        """The number of payments after `start` and up to `end`, and the sum of their rates."""
        first, stop = bisect_right(self.times, start), bisect_right(self.times, end)
        return stop - first, self.total[stop] - self.total[first]


class PoolQuote(NamedTuple):
    """A pool's latest usable point."""

    pool: str
    chain: str
    symbol: str
    kind: str
    coins: tuple[str, ...]  # what its tokens are priced as; "USD" for a dollar stablecoin
    apy_pct: float
    week_apy_pct: float  # the mean of the points in the seven days up to this one
    tvl_usd: float


@dataclass(frozen=True, eq=False, slots=True)
class PoolSeries:
    name: str
    chain: str
    symbol: str
    kind: str
    coins: tuple[str, ...]
    known_at: memoryview[int]
    apy_pct: memoryview[Any]
    week_apy_pct: memoryview[Any]
    tvl_usd: memoryview[Any]

    def quote(self, now: int) -> PoolQuote | None:
        at = bisect_right(self.known_at, now) - 1
        if at < 0 or now - self.known_at[at] > POINT_LIFETIME:
            return None
        figures = self.apy_pct[at], self.week_apy_pct[at], self.tvl_usd[at]
        return PoolQuote(self.name, self.chain, self.symbol, self.kind, self.coins, *figures)


def known_at(times: Times) -> Times:
    """A point stamped at midnight is only a date, so it is known from the end of that day."""
    return np.where(times % DAY == 0, times + DAY, times)


@dataclass(frozen=True, eq=False)
class HourlyHistory:
    spot: Mapping[str, Prices]
    perp: Mapping[str, Prices]
    funding: Mapping[str, Funding]
    pools: Mapping[str, PoolSeries]

    @classmethod
    def of(cls, history: History, until: int, aliases: Mapping[str, str]) -> HourlyHistory:
        table = COIN_ALIASES | {token.upper(): coin.upper() for token, coin in aliases.items()}
        # GHO = "USDC" means what USDC means.
        table = {token: table.get(coin, coin) for token, coin in table.items()}
        funding = {}
        if (frame := history.funding) is not None:
            times, rates = frame["time"].to_numpy(), frame["rate"].to_numpy()
            funding = {coin: Funding(times[rows], rates[rows]) for coin, rows in _runs(frame["symbol"])}
        return cls(
            {coin: Prices(columns, until) for coin, columns in history.spot.items()},
            {coin: Prices(columns, until) for coin, columns in history.perp.items()},
            funding,
            {} if history.pools is None else dict(_pool_series(history.pools, table)),
        )


def _runs(names: pl.Series) -> Iterator[tuple[str, slice]]:
    stop = 0
    for length, name in names.rle().struct.unnest().iter_rows():
        yield name, slice(stop, stop := stop + length)


def _pool_series(frame: pl.DataFrame, aliases: Mapping[str, str]) -> Iterator[tuple[str, PoolSeries]]:
    times, apys, tvls = known_at(frame["time"].to_numpy()), frame["apy_pct"].to_numpy(), frame["tvl_usd"].to_numpy()
    for name, rows in _runs(frame["pool"]):
        order = np.argsort(times[rows], kind="stable")
        known, apy, tvl = times[rows][order], apys[rows][order], tvls[rows][order]
        totals, stops = np.append(0.0, np.cumsum(apy)), np.arange(1, len(apy) + 1)
        firsts = np.searchsorted(known, known - 7 * DAY, side="right")
        week = (totals[stops] - totals[firsts]) / (stops - firsts)
        chain, symbol, kind = (frame[column][rows.start] for column in ("chain", "symbol", "kind"))
        coins = _coins(symbol.upper(), kind, aliases)
        yield name, PoolSeries(name, chain, symbol, kind, coins, known.data, apy.data, week.data, tvl.data)


def _coins(symbol: str, kind: str, aliases: Mapping[str, str]) -> tuple[str, ...]:
    if kind == "lp":
        tokens = re.split(r"\s*[-/]\s*", symbol)
        # Anything but a pair keeps its whole name, which no market prices.
        return tuple(_coin(token, aliases) for token in tokens) if len(tokens) == 2 else (f"{symbol} LP",)
    # A pattern must not take a pair's name for one token.
    return (aliases.get(symbol, symbol) if re.search(r"[-/\s]", symbol) else _coin(symbol, aliases),)


def _coin(token: str, aliases: Mapping[str, str]) -> str:
    """The token's own alias, or else that of the last pattern that fits it."""
    fitting = (aliases[name] for name in reversed(list(aliases)) if "*" in name and fnmatchcase(token, name))
    return aliases.get(token) or next(fitting, token)


class HourView:
    """What was known at one hour."""

    __slots__ = ("_history", "now")

    def __init__(self, history: HourlyHistory, now: int) -> None:
        self._history = history
        self.now = now

    def _prices(self, coin: str, perp: bool) -> Prices | None:
        return (self._history.perp if perp else self._history.spot).get(coin)

    def coins(self, perp: bool, hours: int, fresh_within: int) -> list[str]:
        markets = self._history.perp if perp else self._history.spot
        return [
            coin
            for coin, prices in markets.items()
            if (known := prices.known(self.now)) >= hours and self.now - prices.latest[known - 1] <= fresh_within
        ]

    def closes(self, coin: str, perp: bool, most: int) -> Floats:
        """Up to `most` hourly closes, the latest last."""
        if not (prices := self._prices(coin, perp)):
            return np.empty(0)
        known = prices.known(self.now)
        return prices.closes[max(known - most, 0) : known]

    def candle(self, coin: str, perp: bool) -> tuple[float, float, float, float] | None:
        """Open, high, low and close of the hour that has just ended, if it has a candle."""
        prices = self._prices(coin, perp)
        if not prices or (row := prices.known(self.now) - 1) < 0 or prices.latest[row] != self.now:
            return None
        return prices.open[row], prices.high[row], prices.low[row], prices.last_close[row]

    def funding(self, coin: str, hours: int) -> tuple[int, float]:
        """The number of payments in the last `hours`, and the sum of their rates."""
        payments = self._history.funding.get(coin)
        return payments.between(self.now - hours * HOUR, self.now) if payments else (0, 0.0)

    def funding_age(self, coin: str) -> int:
        """The time since the first recorded payment."""
        payments = self._history.funding.get(coin)
        return max(self.now - payments.times[0], 0) if payments else 0

    def pool(self, name: str, ago: int = 0) -> PoolQuote | None:
        series = self._history.pools.get(name)
        return series.quote(self.now - ago) if series else None

    def pools(self, kind: str) -> list[PoolQuote]:
        now = self.now
        return [
            quote for series in self._history.pools.values() if series.kind == kind and (quote := series.quote(now))
        ]
