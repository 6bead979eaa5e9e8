"""All the candles that a strategy may ask for, from freqtrade's data folder or from any other data."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.files import UNNAMED, read_candles, read_markets
from edgeproof.market.candles.freqtrade import SeriesKey, freqtrade_files, funding_rates
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import CandleColumns, Candles, columns_of
from edgeproof.market.clock import HOUR, interval_name
from edgeproof.market.symbols import coin_name, find_symbol
from edgeproof.market.tables.opening import DataFile, Source
from edgeproof.strategies.base import Setup
from edgeproof.strategies.freqtrade.config import Config, is_futures, stake_currency

TRADED = ("spot", "futures")
FUNDING = "funding_rate"


@dataclass(frozen=True, eq=False)
class CandleLibrary:
    """A file is read when it is first asked for."""

    files: Mapping[SeriesKey, DataFile]
    markets: Mapping[str, CandleColumns]  # any other data, by its own symbols
    symbol: str | None = None  # the only one to trade
    funding: Source | None = None
    read: dict[SeriesKey, CandleColumns] = field(default_factory=dict)

    @classmethod
    def of(cls, setup: Setup) -> "CandleLibrary":
        if isinstance(setup.data, CandleLibrary | FrozenPairs):
            return setup.data.library if isinstance(setup.data, FrozenPairs) else setup.data
        parts = setup.data if isinstance(setup.data, list | tuple) else [setup.data]
        found = [
            freqtrade_files(_exchange_folder(each)) if isinstance(each, str | os.PathLike) else {} for each in parts
        ]
        files = {key: file for each in found for key, file in each.items()}
        others = [part for part, own in zip(parts, found, strict=True) if not own]
        markets = with_funding(read_markets(others), others, setup.funding) if others or not files else {}
        return cls(files, markets, setup.symbol, setup.funding)

    def pairs(self, config: Config) -> list[str]:
        """Those that it has for this config's market, under freqtrade's names."""
        kind, quote = TRADED[is_futures(config)], stake_currency(config)
        ending = f"/{quote}:{quote}" if is_futures(config) else f"/{quote}"
        named = {key.pair for key in self.files if key.kind == kind}
        coins = (re.sub(rf"[-_/]{re.escape(quote)}$", "", coin_name(symbol)) for symbol in self.markets)
        return sorted(pair for pair in named | {coin + ending for coin in coins} if pair.endswith(ending))

    def select(self, config: Config, pairs: Sequence[str], interval: int) -> dict[str, CandleColumns]:
        """Those of these pairs that it has, or else all."""
        kind, known = TRADED[is_futures(config)], self.pairs(config)
        named = [find_symbol(pair, known) or pair for pair in pairs] or known
        if not (found := [pair for pair in named if self.has(pair, kind)]):
            raise InputError(f"The data has no {kind} candles of {', '.join(named) or 'any pair':.200}.")
        return {pair: self.get(SeriesKey(pair, interval, kind)) for pair in found}

    def has(self, pair: str, kind: str) -> bool:
        return any((key.pair, key.kind) == (pair, kind) for key in self.files) or bool(self._market(pair, kind))

    def get(self, key: SeriesKey) -> CandleColumns:
        """A timeframe that has no file is built from a finer one."""
        if key not in self.read:
            self.read[key] = self._rates(key) if key.kind == FUNDING else self._candles(key)
        return self.read[key]

    def _market(self, pair: str, kind: str) -> CandleColumns | None:
        if kind not in TRADED:
            return None
        if UNNAMED in self.markets and self.symbol and find_symbol(self.symbol, [pair]):
            return self.markets[UNNAMED]
        symbol = find_symbol(pair, self.markets) or find_symbol(re.sub("[/:]", "_", pair), self.markets)
        return self.markets[symbol] if symbol else None

    def _candles(self, key: SeriesKey) -> CandleColumns:
        own = [each.interval for each in self.files if (each.pair, each.kind) == (key.pair, key.kind)]
        if usable := [interval for interval in own if key.interval % interval == 0]:
            source = self._file(key._replace(interval=max(usable)))
        elif (market := self._market(key.pair, key.kind)) is not None:
            source = replace(market, symbol=key.pair, always_funded=market.always_funded or key.kind == "futures")
        else:
            raise self._missing(key, own)
        return _with_funding_of(source, source.resample(key.interval))

    def _file(self, key: SeriesKey) -> CandleColumns:
        file = self.files[key]
        columns = columns_of(read_candles(file, key.pair))
        if columns.interval != key.interval:
            raise InputError(f"{file}: its candles are {interval_name(columns.interval)} apart. Check its name.")
        rates = self.funding
        if rates is None and key.kind == "futures" and (rates := self._funding_rates(key.pair)) is None:
            raise self._missing(SeriesKey(key.pair, HOUR, FUNDING), ())
        return columns if rates is None else with_funding({key.pair: columns}, [], rates)[key.pair]

    def _funding_rates(self, pair: str) -> pl.DataFrame | None:
        keys = [key for key in self.files if (key.pair, key.kind) == (pair, FUNDING)]
        return funding_rates(self.files[min(keys)]).with_columns(symbol=pl.lit(pair)) if keys else None

    def _rates(self, key: SeriesKey) -> CandleColumns:
        """As candles whose prices are the rate, so that they are cut and altered like any others."""
        if (rates := self._funding_rates(key.pair)) is None:
            raise self._missing(key, ())
        time, rate = rates["time"].to_numpy() // HOUR * HOUR, rates["rate"].to_numpy()
        return CandleColumns(key.pair, HOUR, time, rate, rate, rate, rate, np.zeros(len(rate)))

    def _missing(self, key: SeriesKey, intervals: Collection[int]) -> InputError:
        what = "funding rates" if key.kind == FUNDING else f"{interval_name(key.interval)} {key.kind} candles"
        only = f" It has only {', '.join(map(interval_name, sorted(intervals)))}." if intervals else ""
        return InputError(
            f"the data has no {what} of {key.pair}.{only} Get them with `freqtrade download-data`, or add a --data."
        )


class FrozenPairs(dict[str, Candles]):
    """The traded pairs, as any signal strategy takes them, with the library that they came from."""

    library: CandleLibrary


def _exchange_folder(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """From user_data or user_data/data, if that holds one exchange."""
    root = Path(path).expanduser()
    if not root.is_dir() or freqtrade_files(path):
        return path
    found = [folder for folder in sorted([*root.glob("*/"), *root.glob("data/*/")]) if freqtrade_files(folder)]
    if len(found) > 1:
        raise InputError(f"{root} holds several exchanges. Name one, as in --data {found[0]}.")
    if not found:
        return path
    return replace(path, path=found[0]) if isinstance(path, DataFile) else found[0]


def traded_pairs(config: Config, library: CandleLibrary) -> tuple[list[str], list[str]]:
    """The whitelist in its own order, and the pairs in it that have no data."""
    exchange, available = config["exchange"], library.pairs(config)
    listed = [pair for entry in exchange.get("pair_whitelist") or [".*"] for pair in _expanded(entry, available)]
    barred = {pair for entry in exchange.get("pair_blacklist", ()) for pair in _expanded(entry, listed)}
    quote, kind = stake_currency(config), TRADED[is_futures(config)]
    wanted = [pair for pair in dict.fromkeys(listed) if pair not in barred and re.split("[/:]", pair)[1:2] == [quote]]
    if library.symbol:
        if not (chosen := find_symbol(library.symbol, wanted)):
            raise InputError(f"{library.symbol} is not among the config's pairs: {', '.join(wanted):.300}.")
        wanted = [chosen]
    if not (found := [pair for pair in wanted if library.has(pair, kind)]):
        has = ", ".join(sorted({*library.markets, *(key.pair for key in library.files)}))
        raise InputError(
            f"The data has no {kind} candles of the config's {quote} pairs ({', '.join(wanted) or 'none':.200}). "
            f"It has {has:.200}. Check --data, and the config's pair_whitelist and trading_mode."
        )
    return found, [pair for pair in wanted if pair not in found]


def _expanded(entry: str, pairs: Sequence[str]) -> list[str]:
    if is_pair(entry):
        return [entry.upper() if entry not in pairs else entry]
    try:
        return [pair for pair in pairs if re.fullmatch(entry, pair, re.IGNORECASE)]
    except re.error as error:
        raise InputError(f"config: the pair pattern {entry!r:.60} cannot be read: {error}.") from None


def is_pair(entry: str) -> bool:
    """As opposed to a pattern."""
    return bool(re.fullmatch(r"[\w-]+/[\w:-]+", entry))


def without_gaps(columns: CandleColumns) -> CandleColumns:
    """freqtrade shows a missing candle as a flat one with no volume, and indicators count it."""
    if not len(columns) or columns.time[-1] - columns.time[0] == (len(columns) - 1) * columns.interval:
        return columns
    clock = replace(columns, time=np.arange(columns.time[0], columns.time[-1] + 1, columns.interval))
    return _with_funding_of(columns, columns.on_clock_of(clock))


def _with_funding_of(source: CandleColumns, target: CandleColumns) -> CandleColumns:
    if source.funding is None or target is source or not len(target):
        return target
    slots = np.searchsorted(np.append(target.time[0], target.close_time), source.close_time)
    return replace(target, funding=np.bincount(slots, source.funding, len(target) + 2)[1:-1].astype(np.float64))
