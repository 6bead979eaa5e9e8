"""An engine's exposure. Its markets are the coins that its holdings are made of, and dollar lending."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, Floats, Times
from edgeproof.market.history.hourly import DOLLAR
from edgeproof.results import exposure
from edgeproof.strategies.engines.holding import Holding

LENDING = "Dollar lending"

# For each open holding at the end of an hour: itself, its exposure, and what it has cost so far and would to close.
# The list is flat, since a tuple for each keeps the garbage collector busy enough to double a backtest's time.
Held = list[Any]


def engine_exposure(
    hours: Sequence[Held],
    closed: Sequence[Holding],
    start: int,
    spot: Mapping[str, CandleColumns],
    perp: Mapping[str, CandleColumns],
    lending: Floats,
) -> pl.DataFrame:
    """`lending` is what a dollar that was lent has grown to, after each hour."""
    times = start + HOUR * np.arange(len(hours) + 1, dtype=np.int64)
    clock = exposure.coarse_times(times)
    steps = (np.searchsorted(clock, times[1:]) - 1).tolist()
    # For each market: its net and gross position summed over the hours of each step, and its costs.
    sums: dict[tuple[str, bool], list[list[float]]] = defaultdict(lambda: [[0.0] * (len(clock) - 1) for _ in range(3)])
    ended: dict[int | None, Held] = defaultdict(list)
    for holding in closed:
        ended[holding.trade.exit_time] += (holding, 0.0, holding.trade.costs + holding.trade.funding)
    paid: dict[int, float] = {}
    for step, opened, held in zip(steps, times[:-1].tolist(), hours, strict=True):
        flat = held + ended.get(opened, [])
        for holding, usd, costs in zip(flat[::3], flat[1::3], flat[2::3], strict=True):
            new_costs, paid[id(holding)] = costs - paid.get(id(holding), 0.0), costs
            # A full-range pool is half of each coin. Its dollar half has no price, and counts only in the gross.
            coins = [coin for coin in holding.coins if coin != DOLLAR] or [DOLLAR] * len(holding.coins)
            for coin in coins:
                net, gross, spent = sums[coin, holding.kind == "perp"]
                net[step] += holding.trade.side * usd / len(holding.coins)
                gross[step] += usd / len(coins)
                spent[step] += new_costs / len(coins)

    markets, length = [], np.diff(clock) / HOUR
    for (coin, is_perp), (net, gross, spent) in sums.items():
        if coin == DOLLAR:
            name, prices = LENDING, np.append(1.0, lending)[np.searchsorted(times, clock)]
        else:
            name, prices = f"{coin} perp" if is_perp else coin, _prices((perp if is_perp else spot)[coin], clock)
        moves = exposure.moves_of(prices)
        markets.append(
            exposure.market_rows(name, clock, moves, np.array(net) / length, np.array(gross) / length, np.array(spent))
        )
    return exposure.exposure_table(markets)


def _prices(candles: CandleColumns, times: Times) -> Floats:
    rows = np.searchsorted(candles.close_time, times, side="right") - 1
    return np.where(rows < 0, candles.open[0], candles.close[rows])
