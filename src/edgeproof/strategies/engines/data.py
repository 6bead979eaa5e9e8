"""Finds the data and the period of an engine's run."""

import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.clock import DAY, HOUR, SECOND, Times, empty_period, floor_time, iso
from edgeproof.market.history.chains import chain_name
from edgeproof.market.history.files import History, history_of, read_history, require_coins
from edgeproof.market.history.hourly import POINT_LIFETIME, HourlyHistory, known_at
from edgeproof.strategies.base import Setup
from edgeproof.strategies.engines.engine import Engine
from edgeproof.strategies.engines.targets import perp_symbol


@dataclass(frozen=True)
class EngineData:
    history: History
    hourly: HourlyHistory
    first: int  # the period that the parts share, within the one asked for
    last: int
    start: int
    end: int
    has_data: NDArray[np.bool_]  # for each hour from `first` to `last`
    checked_prices: list[str]


def load_engine_data(engine: Engine, setup: Setup) -> EngineData:
    named = engine.named_coins()
    coins = {*named, *(symbol.removesuffix(perp_symbol("")) for symbol in setup.held)} if named else set()
    history = _needed(engine, _read(engine, setup, coins), coins)
    # For each part: when its data became known, how long a datum lasts, and how far it reaches back and on.
    parts: dict[str, tuple[Times, int, int, int]] = {}
    for name, candles in (("spot", history.spot), ("perp", history.perp)):
        if name in engine.needs:
            closes = [columns.close_time for columns in candles.values()]
            parts[f"{name} candles"] = (np.concatenate([np.empty(0, np.int64), *closes]), 0, HOUR, 0)
    if "perp" in engine.needs:
        paid = np.empty(0, np.int64) if history.funding is None else history.funding["time"].to_numpy()
        parts["funding"] = (floor_time(paid + HOUR - SECOND - 1, HOUR), 7 * HOUR, HOUR, HOUR)
    if kinds := [kind for kind in ("lending", "lp") if kind in engine.needs]:
        points = np.empty(0, np.int64) if history.pools is None else history.pools["time"].to_numpy()
        known = known_at(points)
        # The last point serves for a day, but not into the future.
        parts[f"{' or '.join(kinds)} pools"] = (
            known,
            POINT_LIFETIME,
            0,
            max(min(DAY, time.time_ns() // 10**6 - int(known.max(initial=0))), 0),
        )
    if missing := [name for name, (times, *_) in parts.items() if not len(times)]:
        raise InputError(f"The history has no {' and no '.join(missing)}, which this engine needs. Add them.")
    chains = [] if history.pools is None else sorted(history.pools["chain"].unique())
    for chain in engine.named_chains():
        if chain_name(chain) not in map(chain_name, chains):
            raise InputError(f"chains: {unknown_name('chain', chain, chains)}")

    spans = {name: (int(times.min()) - back, int(times.max()) + on) for name, (times, _, back, on) in parts.items()}
    first, last = max(span[0] for span in spans.values()), min(span[1] for span in spans.values())
    if last - first < HOUR:
        listed = "; ".join(f"{name} from {iso(a)} to {iso(b)}" for name, (a, b) in spans.items())
        raise InputError(f"The parts of the history share no period: {listed}. Add data so that they overlap.")
    start, end = setup.period.bounds(first, last)
    begin, stop = floor_time(max(start, first) + HOUR - 1, HOUR), floor_time(min(end, last), HOUR)
    if begin >= stop:
        raise empty_period(start, end, first, last)

    hours = np.arange(begin + HOUR, stop + 1, HOUR)
    has_data = np.ones(len(hours), dtype=bool)
    for times, lifetime, _, _ in parts.values():
        ordered = np.sort(times)
        has_data &= np.searchsorted(ordered, hours, side="right") > np.searchsorted(ordered, hours - lifetime)
    hourly = HourlyHistory.of(history, stop, setup.settings.coin_aliases)
    return EngineData(history, hourly, begin, stop, start, end, has_data, setup.settings.checked_prices)


def freeze_history(engine: Engine, setup: Setup) -> tuple[History, int]:
    history = _read(engine, setup, ())
    return history, load_engine_data(engine, replace(setup, data=history)).last


def _read(engine: Engine, setup: Setup, coins: Collection[str]) -> History:
    if setup.symbol:
        raise InputError("An engine takes no symbol. Name coins in its rules.")
    setup.refuse_funding("An engine pays that of its history folder.")
    data = setup.data[0] if isinstance(setup.data, list | tuple) and len(setup.data) == 1 else setup.data
    if isinstance(data, History):
        return data
    if isinstance(data, Mapping):
        return history_of(data, engine.needs)
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            "An engine runs on one history folder. Give its path, once. "
            "In Python you may also give frames, as in {'spot': {'BTC': btc, 'ETH': eth}}."
        )
    return read_history(data, engine.needs, coins)


def _needed(engine: Engine, history: History, coins: Collection[str]) -> History:
    """Only the engine's own parts, so that the others cannot change its period or its recipe."""
    candles = {}
    for part, markets in (("spot", history.spot), ("perp", history.perp)):
        if part in engine.needs:
            require_coins(part, coins, markets)
            candles[part] = {coin: markets[coin] for coin in sorted(coins or markets)}
    funding, pools = history.funding, history.pools
    perps = list(candles.get("perp", ()))
    if perps and funding is not None and len(funding) and not funding["symbol"].is_in(perps).any():
        raise InputError(
            f"The funding has no row for {', '.join(perps[:6])}: its symbols are like {funding['symbol'][0]!r}. "
            "Name them as the perps' files are named, or add their rows."
        )
    return replace(
        history,
        spot=candles.get("spot", {}),
        perp=candles.get("perp", {}),
        funding=None if funding is None else funding.filter(pl.col("symbol").is_in(perps)),
        pools=None if pools is None else pools.filter(pl.col("kind").is_in(list(engine.needs))),
    )
