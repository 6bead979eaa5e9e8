"""Puts funding payments on the candles at whose close they are charged."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.files import UNNAMED, Data, paths_in
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR, NEVER, Times
from edgeproof.market.funding import FundingTable, rate_warnings
from edgeproof.market.history.layout import funding_file
from edgeproof.market.symbols import matching_symbols
from edgeproof.market.tables.opening import DataFile, Source, open_table
from edgeproof.market.tables.pandas_frames import as_frame
from edgeproof.notices import Notice

Markets = dict[str, CandleColumns]


def with_funding(markets: Markets, data: Data, funding: Source | None) -> Markets:
    """`markets`, as read from `data`, with the rates in `funding`, which every position pays.

    Without it, the candles of a history folder get that folder's rates, which only a position with leverage pays.
    """
    if funding is not None:
        return _funded(markets, funding, always=True)
    # Only leverage needs a file that nobody asked for, so a fault in it is a warning.
    try:
        found = _found(data)
        return _funded(markets, found, always=False) if found else markets
    except InputError as error:
        note = Notice("funding_unread", f"The history folder's funding is not used. {error}")
        return _noted(markets, note)


def _found(data: Data) -> DataFile | None:
    files = {
        file.resolve(): replace(path, path=file) if isinstance(path, DataFile) else DataFile(file)
        for path in paths_in(data)
        if (file := funding_file(Path(path)))
    }
    if len(files) > 1:
        raise InputError("The candles come from several such folders. Name one table with --funding.")
    return next(iter(files.values()), None)


def _noted(markets: Markets, *notes: Notice) -> Markets:
    """One symbol carries the notes, so that they are said once."""
    symbol, columns = next(iter(markets.items()))
    return markets | {symbol: columns.with_notes(*notes)}


def _funded(markets: Markets, source: Source, *, always: bool) -> Markets:
    opened, lone = open_table(as_frame(source, "rate")), None
    if not opened.path:
        # A frame has no file name to tell its market by.
        opened, lone = replace(opened, name="funding"), next(iter(markets)) if len(markets) == 1 else None
    table = FundingTable(opened, lone)
    funded = {}
    for symbol, columns in markets.items():
        funded[symbol] = replace(columns, funding=None, always_funded=always)
        if name := _name_in(table.symbols, symbol, opened.name):
            spellings = {each: name for each in table.symbols if each.upper() == name}
            payments = table.payments(spellings)
            doubts = rate_warnings(payments["rate"].to_numpy()) if always else []
            funded[symbol] = _with_payments(funded[symbol], payments).with_notes(
                *(each.about(symbol) for each in doubts)
            )
    return _noted(funded, *opened.options.take_notes())


def _name_in(symbols: Collection[str], symbol: str, place: str) -> str | None:
    """In capitals, since letter case does not tell markets apart."""
    names = sorted({name.upper() for name in symbols})
    if symbol == UNNAMED and len(names) == 1:
        return names[0]
    matches = matching_symbols(symbol.upper(), names)
    if len(matches) > 1:
        raise InputError(
            f"{place}: {symbol} may be any of {', '.join(matches):.200}. "
            "Keep the rows of one, or give the candles its exact name with --symbol."
        )
    return next(iter(matches), None)


def _with_payments(columns: CandleColumns, payments: pl.DataFrame) -> CandleColumns:
    times, rates = payments["time"].to_numpy(), payments["rate"].to_numpy()
    # A candle takes all that fell due since the last close, so a gap in the candles loses no payment.
    edges = np.append(columns.time[0], columns.close_time)
    slots = np.searchsorted(edges, times)
    due = np.bincount(slots, rates, len(edges) + 1)[1:-1].astype(np.float64)
    is_paid = np.bincount(slots, minlength=len(edges) + 1)[1:-1] > 0

    starts, ends = _unrecorded(times)
    lacks_one = starts[np.searchsorted(ends, edges[:-1], side="right")] <= edges[1:]
    due[lacks_one & ~is_paid] = np.nan
    if columns.always_funded and (count := int((lacks_one & is_paid).sum())):
        text = f"{columns.symbol}: candles that have only some of their funding payments, and pay those: {count:,}."
        columns = columns.with_notes(Notice("funding_partial", text))
    return replace(columns, funding=due)


def _unrecorded(times: Times) -> tuple[Times, Times]:
    """The first and last time of each run of payments that the table lacks: before it, in its holes and after it."""
    steps = np.diff(times)
    if len(steps):
        # Exchanges change a market's interval, so the usual one is that of the payments nearby.
        nearby = pl.Series(steps).rolling_quantile(0.5, "lower", window_size=5, min_samples=1, center=True)
        usual = np.minimum(nearby.to_numpy(), DAY).astype(np.int64)
    else:
        usual = np.array([HOUR])
    holes = np.flatnonzero(2 * steps > 3 * usual)
    starts = times[holes] + usual[holes]
    ends = np.maximum(starts, times[holes + 1] - usual[holes])
    return (
        np.concatenate([[-NEVER], starts, times[-1:] + usual[-1]]),
        np.concatenate([times[:1] - usual[0], ends, [NEVER]]),
    )
