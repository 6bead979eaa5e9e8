"""Finds the candles and the period of a signal run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.execution.kernel.layout import Layout, lay_out
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.candles.view import CandleSeries
from edgeproof.market.clock import Period, empty_period
from edgeproof.results.run import Recipe
from edgeproof.strategies.base import Setup

_SETTINGS = ("fee_bps", "slippage_bps", "order_timeout_minutes", "price_step", "quantity_step", "on_error")
# These stand in a recipe only where they differ from their defaults.
_RARER_SETTINGS = {"maker_fee_bps", "min_order_usd", "instruments", "maintenance_margin_pct", "check_look_ahead"}


@dataclass(frozen=True)
class RunData:
    markets: Mapping[str, CandleColumns]  # as they were given
    series: Mapping[str, CandleSeries]  # up to the end
    start: int
    end: int

    @property
    def interval(self) -> int:
        return next(iter(self.series.values())).interval

    def layout(self, every: int | None) -> Layout:
        return lay_out([series.columns for series in self.series.values()], every, self.start)


def load_run_data(setup: Setup, every: int | None) -> RunData:
    """Reads the candles, and cuts off those that close after the period."""
    return _within(_read(setup), setup.period, every)


def _within(markets: Mapping[str, CandleColumns], period: Period, every: int | None) -> RunData:
    first = min(int(columns.time[0]) for columns in markets.values())
    last = max(int(columns.close_time[-1]) for columns in markets.values())
    start, end = period.bounds(first, last)
    kept = {}
    for symbol, columns in markets.items():
        columns.require_multiple(every or columns.interval)
        if count := int(np.searchsorted(columns.close_time, end, side="right")):
            kept[symbol] = columns.between(0, count)
    until = max((int(columns.close_time[-1]) for columns in kept.values()), default=start)
    if until <= start:
        raise empty_period(start, end, first, last)
    return RunData(markets, {symbol: CandleSeries(columns, until) for symbol, columns in kept.items()}, start, end)


def freeze_candles(setup: Setup) -> tuple[dict[str, Candles], int]:
    markets = _read(setup)
    unsealed = _within(markets, Period(end=setup.period.end, seal=setup.period.seal), None)
    last = max(int(series.columns.close_time[-1]) for series in unsealed.series.values())
    return {symbol: Candles(columns) for symbol, columns in markets.items()}, last


def _read(setup: Setup) -> dict[str, CandleColumns]:
    return with_funding(read_markets(setup.data, setup.symbol), setup.data, setup.funding)


def signal_recipe(params: Mapping[str, Any], code_hash: str | None, data: RunData, setup: Setup) -> Recipe:
    hashes = {symbol: columns.fingerprint for symbol, columns in data.markets.items()}
    for symbol, columns in data.markets.items():
        if columns.always_funded and columns.inputs_fingerprint:
            hashes[f"{symbol} funding"] = columns.inputs_fingerprint
    rarer = setup.settings.model_dump(include=_RARER_SETTINGS, exclude_defaults=True)
    return Recipe(params, setup.settings_used(_SETTINGS, data.start, data.end) | rarer, code_hash, hashes)
