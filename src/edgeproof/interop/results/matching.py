"""Which candles a result was traded on, and whether its fills agree with them."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.interop.results.statement import Statement
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, Floats, iso
from edgeproof.notices import Notice, abridged

# Exchanges differ by a little, and backtesters add slippage.
_LEEWAY = 0.00101
_MOST_TRIED = 2000


def candles_for(
    statement: Statement, prices: GivenCandles, name: str, symbol: str | None
) -> tuple[dict[str, CandleColumns], list[Notice]]:
    """The candles of each traded symbol. There are none if most fills contradict them."""
    traded = statement.fills["symbol"].unique().sort().to_list()
    if not traded or not prices.markets:
        return {}, []
    given = abridged(list(prices.markets))
    if None in traded:
        raise InputError(f"{name}: the file does not name its symbol. Say which of {given} it is, with --symbol.")
    found = {each: columns for each in traded if (columns := prices.find(each))}
    # Brokers and users name a market in many ways. The fills will show if it is the wrong one.
    if not found and len(traded) == 1:
        lone = next(iter(prices.markets.values())) if len(prices.markets) == 1 else None
        found = {traded[0]: columns} if (columns := lone or (prices.find(symbol) if symbol else None)) else {}
    if not found:
        text = f"The file trades {abridged(traded)}, and the candles are of {given}, so they were not used."
        return {}, [Notice("candles_unused", text)]

    fills = statement.fills.drop_nulls("price").filter(pl.col("symbol").is_in(list(found)))
    misses = _misses(fills, found, statement.bar)
    checked, outside = int(np.isfinite(misses).sum()), misses > _LEEWAY
    if not checked:
        span = f"{iso(statement.fills['time'][0])} to {iso(statement.fills['time'][-1])}"
        return {}, [Notice("candles_unused", f"No candle covers a fill, so none was used. The fills run from {span}.")]
    notes = []
    if lacking := [each for each in traded if each not in found]:
        text = f"There are no candles of {abridged(lacking)}, so it has no benchmark, and its gain cannot be split."
        notes.append(Notice("symbols_without_candles", text))
    if not outside.any():
        return found, notes
    worst, unusable = fills.row(int(np.nanargmax(misses)), named=True), 2 * outside.sum() > checked
    text = (
        f"{outside.sum():,} of {checked:,} fills are outside the range of their candle. The furthest is "
        f"{worst['symbol']} at {iso(worst['time'])}, by {100 * np.nanmax(misses):.2f}%. "
        + " ".join(_advice(fills, found, statement.bar, outside.sum() / checked))
        + (" The candles were not used." if unusable else "")
    )
    return {} if unusable else found, [*notes, Notice("fills_outside_candles", text)]


def _advice(fills: pl.DataFrame, candles: Mapping[str, CandleColumns], bar: int, share: float) -> Iterator[str]:
    sample = fills.gather_every(len(fills) // _MOST_TRIED + 1)

    def share_outside(hours: float) -> float:
        misses = _misses(sample.with_columns(pl.col("time") - int(hours * HOUR)), candles, bar)
        return float((~(misses <= _LEEWAY)).mean())

    hours = min((*range(-14, 15), 5.5), key=lambda hours: (share_outside(hours), abs(hours)))
    if hours and share_outside(hours) < share / 4:
        zone = f"UTC{int(hours):+}{':30' if hours % 1 else ''}"
        yield f"They fit if the file's times are {abs(hours):g} h {'earlier' if hours > 0 else 'later'}."
        yield f"For a file that was read as UTC, give --timezone {zone}."
    else:
        yield "Check that the candles are of the same market, and give --timezone if the file's clock is not UTC."


def _misses(fills: pl.DataFrame, candles: Mapping[str, CandleColumns], bar: int) -> Floats:
    """How far each fill is outside its candle, as a share of its price. NaN where there is no candle."""
    misses = np.full(len(fills), np.nan)
    for (symbol,), own in fills.select("symbol", "time", "price").with_row_index().group_by("symbol"):
        columns, times, prices = candles[str(symbol)], own["time"].to_numpy(), own["price"].to_numpy()
        # A backtester's candle may span several of ours. The extremes of each span are found in one pass.
        opens, at = np.unique(times, return_inverse=True)
        first = np.searchsorted(columns.close_time, opens, side="right")
        stop = np.searchsorted(columns.time, opens + max(bar, 1))
        spans = np.column_stack([first, stop]).ravel()
        # It may also fill at the last close, and stamp that with the next candle.
        before = np.append(columns.open[:1], columns.close)
        low, high = (
            extreme.reduceat(np.append(extreme(values, before[:-1]), np.nan), spans)[::2]
            for extreme, values in ((np.minimum, columns.low), (np.maximum, columns.high))
        )
        miss = np.maximum(low[at] - prices, prices - high[at]) / prices
        misses[own["index"].to_numpy()] = np.where((stop > first)[at], miss, np.nan)
    return misses
