"""Candles from users' files and frames: what the columns mean, and which symbol each row belongs to."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from edgeproof.errors import InputError, unknown_name
from edgeproof.market import cells
from edgeproof.market.candle_checks import Batch, checked_series
from edgeproof.market.candle_store import stored_as
from edgeproof.market.candles import PRICES, VALUES, CandleColumns, Candles, columns_of
from edgeproof.market.clock import Times, interval_name, iso
from edgeproof.market.rows import Rows
from edgeproof.market.tables import INDEX, Source, Table, open_table, open_tables

Data: TypeAlias = "Candles | Source | Sequence[Data] | Mapping[str, Data]"
# Rows are checked only once their symbol is chosen, so that a fault in another one is no obstacle.
_Part = CandleColumns | Callable[[], Batch]

UNNAMED = "ASSET"

# In order of preference.
_OPEN_TIMES = ("open_time", "time_open", "open_timestamp", "open_date", "start_time", "time_period_start")
_TIMES = (
    *("unix", "unix_time", "unix_timestamp", "epoch", "timestamp", "timestamp_ms", "timestamp_utc"),
    *("datetime", "datetime_utc", "time", "time_ms", "time_utc", "date", "date_utc", "ts", "t"),
    *(INDEX, "index_level_0"),
)
_CLOSE_TIMES = ("close_time", "time_close", "close_timestamp", "close_date", "end_time", "time_period_end")
_VOLUMES = ("volume", "vol", "v", "base_volume")
_PAIR = re.compile(r"^\w{2,}(USD[TC]?|EUR)$")
_SYMBOLS = ("symbol", "ticker", "pair")
_INTERVAL_OR_DATE = re.compile(
    r"(?:^|[-_ ,.]+)(?:\d+(?:s|m|min|h|d|w)|[mhdw]\d\d?|daily|hourly|20\d\d(?:\d\d){0,2})"
    r"(?:$|[-_ ,.])|, \d+$",
    re.IGNORECASE,
)


def read_candles(source: Source, symbol: str | None = None) -> Candles:
    """Reads and checks the candles of one symbol, from a Parquet or CSV file or a Polars or pandas frame.

    `symbol` chooses among several in a `symbol` column, or else names the data. Without it, the name comes
    from that column or from the file's name. Bad data raises `InputError`, naming the place and the mend.
    """
    table = open_table(source)
    parts = dict(_table_parts(table))
    if symbol is None and len(parts) > 1:
        raise InputError(
            f"{table.name}: there are several symbols ({', '.join(sorted(parts)):.200}). Choose one with `symbol`."
        )
    chosen = next(iter(parts)) if symbol is None else _choose(parts, symbol)
    return Candles(_series(symbol or chosen, [parts[chosen]]))


def read_markets(data: Data, symbol: str | None = None) -> dict[str, CandleColumns]:
    """Every symbol in `data`, in order of name. `symbol` chooses one of several, or names the only one."""
    groups = _grouped(data, "data")
    if len(groups.get(UNNAMED, ())) > 1:
        raise InputError(
            "data: several frames have no symbol. Name each, as in {'BTC': btc, 'ETH': eth}, "
            "or join the parts of one symbol, as in {'BTC': [january, february]}."
        )
    if symbol is not None:
        chosen = _choose(groups, symbol)
        if _PAIR.search(chosen) and re.sub(r"\W|_", "", symbol.upper())[:3] not in chosen.upper():
            raise InputError(f"data: it holds {chosen}, not {symbol}. Check --data, or leave --symbol out.")
        groups = {symbol: groups[chosen]}
    markets = {name: _series(name, groups[name]) for name in sorted(groups)}
    first, *others = markets.values()
    for other in others:
        if other.interval != first.interval:
            raise InputError(
                f"{first.symbol} has {interval_name(first.interval)} candles and {other.symbol} has "
                f"{interval_name(other.interval)} ones, but symbols must share one clock. "
                "Give data of one interval, or resample the finer candles first."
            )
    return markets


def _grouped(data: Data, label: str) -> dict[str, list[_Part]]:
    groups: dict[str, list[_Part]] = {}
    for symbol, part in _parts(data, label):
        groups.setdefault(symbol, []).append(part)
    if not groups:
        raise InputError(f"{label} is empty. Give candles, a frame, or the path of a file or folder.")
    return groups


def _choose(symbols: Collection[str], symbol: str) -> str:
    if not isinstance(symbol, str) or not symbol.strip():
        raise InputError(f"{symbol!r} cannot name a symbol. Use text such as 'BTC'.")
    if len(symbols) == 1:
        return next(iter(symbols))
    if symbol not in symbols:
        raise InputError(f"data: {unknown_name('symbol', symbol, sorted(symbols))}")
    return symbol


def _parts(data: Data, label: str) -> Iterator[tuple[str, _Part]]:
    """`label` says where in the argument we are, since frames have no names for an error to use."""
    if isinstance(data, Candles):
        if not len(data):
            raise InputError(f"{label}: there are no candles of {data.symbol}. Take a slice that has some.")
        yield data.symbol, columns_of(data)
    elif isinstance(data, Mapping):
        for symbol, value in data.items():
            groups = _grouped(value, f"{label}[{symbol!r}]")
            for part in groups[_choose(groups, symbol)]:
                yield symbol, part
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        for at, item in enumerate(data):
            yield from _parts(item, f"{label}[{at}]")
    else:
        for table in _finest(list(open_tables(data))):
            yield from _table_parts(table if table.path else replace(table, name=label))


def _finest(tables: Sequence[Table]) -> list[Table]:
    """A store may hold a symbol at several intervals, and the finest can build the others."""
    finest = dict(sorted(filter(None, map(stored_as, tables)), reverse=True))
    return [table for table in tables if not (stored := stored_as(table)) or stored in finest.items()]


def _series(symbol: str, parts: Sequence[_Part]) -> CandleColumns:
    if len(parts) == 1 and isinstance(only := parts[0], CandleColumns):
        return only if only.symbol == symbol else replace(only, symbol=symbol)
    return checked_series(symbol, [_as_batch(p) if isinstance(p, CandleColumns) else p() for p in parts])


def _as_batch(columns: CandleColumns) -> Batch:
    name = f"the candles of {columns.symbol}"
    values = {name: getattr(columns, name) for name in VALUES}
    return Batch(
        name,
        lambda at: f"{name} at {iso(columns.time[at])}",
        columns.time,
        values,
        columns.notes,
        columns.simulated,
    )


def _table_parts(table: Table) -> Iterator[tuple[str, _Part]]:
    column = table.find(*_SYMBOLS)
    if column and (groups := table.load([column, *_needed(table)]).split(column)):
        # Two spellings of one symbol would each silently lack the other's rows.
        spellings: dict[str, str] = {}
        for symbol, rows in groups.items():
            if (first := spellings.setdefault(symbol.lower(), symbol)) != symbol:
                raise InputError(f"{rows.place(0)}: {symbol!r} is also written {first!r}. Use one spelling.")
            yield symbol, partial(_batch, table, symbol, rows)
    else:
        stored = stored_as(table)
        symbol = stored[0] if stored else _symbol_of(table.path) if table.path else UNNAMED
        yield symbol, partial(_batch, table, symbol)


def _symbol_of(path: Path) -> str:
    """The name up to its interval or date. A file that is named only by those takes its folder's name."""
    names = (path.stem, *(folder.name for folder in path.resolve().parents))
    return next(filter(None, (_INTERVAL_OR_DATE.split(name)[0] for name in names)), path.stem)


def _needed(table: Table) -> list[str]:
    others = [table.find("date"), table.find("time"), table.find(*_CLOSE_TIMES), table.find(*_VOLUMES)]
    volumes = [name for name in table.columns if name.startswith("volume_")]
    return [_time_column(table), *_price_columns(table), *filter(None, others), *volumes]


def _time_column(table: Table) -> str:
    if column := table.find(*_OPEN_TIMES, *_TIMES):
        return column
    if closing := table.find(*_CLOSE_TIMES):
        raise _closing_times(table, closing)
    return table.require("time")


def _price_columns(table: Table) -> list[str]:
    return [table.require(name, name[0], f"{name}_price", f"price_{name}") for name in PRICES]


def _volume_column(table: Table, symbol: str) -> str | None:
    """Beside "Volume BTC", a plain "Volume" is in the quote currency, so the coin's own comes first."""
    base = re.split("[-_/]|(?<=.)(?:usd[a-z]?|eur|gbp|btc|eth)$", symbol.lower())[0]
    return table.find(f"volume_{base}", *_VOLUMES)


def _closing_times(table: Table, column: str) -> InputError:
    return InputError(f"{table.name}: {column!r} says when each candle closed. Add its opening time as 'open_time'.")


def _batch(table: Table, symbol: str, rows: Rows | None = None) -> Batch:
    if rows is None:
        rows = table.load(_needed(table))
    time = _opening_times(table, rows)
    volume = _volume_column(table, symbol)
    if volume and (volume not in rows.frame.columns or _is_blank(rows.frame[volume])):
        volume = None
    arrays = rows.floats(*_price_columns(table), *([volume] if volume else []))
    notes: tuple[str, ...] = ()
    if not volume:
        arrays.append(np.zeros(len(rows)))
        notes = (f"{table.name}: there is no 'volume' column with values, so the volume of {symbol} is 0.",)
    if table.path is None:
        # A frame may share memory with arrays that its owner goes on changing.
        time, arrays = time.copy(), [array.copy() for array in arrays]
    return Batch(table.name, rows.place, time, dict(zip(VALUES, arrays, strict=True)), notes, table.simulated)


def _is_blank(column: pl.Series) -> bool:
    return all(cells.text(part).is_null().all() for part in (column.head(1), column))


def _opening_times(table: Table, rows: Rows) -> Times:
    column, date = _time_column(table), table.find("date")
    if date and column != date and cells.text(rows.frame[column].head(1)).str.contains(r"^\d\d?:\d\d").any():
        joined = pl.concat_str(rows.texts(date), rows.texts(column), separator=" ").alias(column)
        rows = replace(rows, frame=rows.frame.with_columns(joined))
    time = rows.times(column)
    # A vague name such as "timestamp" may only repeat the closing time.
    if len(rows) and (closing := table.find(*_CLOSE_TIMES)):
        readings = cells.time_readings(rows.frame[closing].head(1))
        if any(reading[0] == time[0] for reading in readings):
            raise _closing_times(table, column)
    return time
