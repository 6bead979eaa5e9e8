"""Candles from users' files and frames, and which symbol each belongs to."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.candles.checks import CandleRows, checked_series
from edgeproof.market.candles.freqtrade import finest_files
from edgeproof.market.candles.layouts import LoadedRows, read_batch, rows_by_symbol, symbol_of, with_headings
from edgeproof.market.candles.series import VALUES, CandleColumns, Candles, columns_of
from edgeproof.market.candles.store import DamagedSeriesError, damage_explained, stored_as
from edgeproof.market.clock import interval_name, iso
from edgeproof.market.history.layout import candle_folders
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.opening import DataFile, Source, open_table, sources_in
from edgeproof.market.tables.table import Table
from edgeproof.notices import Notice

Data: TypeAlias = "Candles | Source | Sequence[Data] | Mapping[str, Data]"

UNNAMED = "ASSET"

_PAIR = re.compile(r"^\w{2,}[-/]?(USD[TC]?|EUR)(:\w+)?$")


@dataclass(frozen=True, eq=False)
class _Unread:
    """Rows are checked only once their symbol is chosen, so that a fault in another one is no obstacle."""

    table: Table
    symbol: str
    rows: LoadedRows | None = None

    @cached_property
    def batch(self) -> CandleRows:
        with damage_explained(self.table.path):
            return read_batch(self.table, self.symbol, self.rows)


_Part = CandleColumns | _Unread | DamagedSeriesError


def read_candles(
    source: Source,
    symbol: str | None = None,
    *,
    timezone: str | None = None,
    date_format: str | None = None,
    skip_bad_rows: bool = False,
) -> Candles:
    """Reads and checks the candles of one symbol, from a file or a Polars or pandas frame.

    `symbol` chooses among several in a `symbol` column, or else names the data. Without it, the name comes
    from that column or from the file's name. `timezone`, such as "Europe/Athens" or "UTC+3", is the clock of
    times that have no offset, and `date_format`, such as "%d/%m/%Y", says how dates are written.
    Bad data raises `InputError`, which says where and what to do, unless `skip_bad_rows` can leave it out.
    """
    table = open_table(source, options=FileOptions(timezone, date_format, skip_bad_rows))
    parts = dict(_table_parts(table))
    if symbol is None and len(parts) > 1:
        raise InputError(
            f"{table.name}: there are several symbols ({', '.join(sorted(parts)):.200}). Choose one with `symbol`."
        )
    chosen = next(iter(parts)) if symbol is None else _choose(parts, symbol)
    return Candles(_series(symbol or chosen, [parts[chosen]]))


def read_markets(
    data: Data,
    symbol: str | None = None,
    *,
    timezone: str | None = None,
    date_format: str | None = None,
    skip_bad_rows: bool = False,
) -> dict[str, CandleColumns]:
    """Every symbol in `data`, in order of name. `symbol` chooses one of several, or names the only one."""
    groups = _chosen(data, symbol, FileOptions(timezone, date_format, skip_bad_rows))
    series = {name: _by_interval(parts) for name, parts in groups.items()}
    shared = set.intersection(*({*each} for each in series.values()))
    markets = {name: _one_interval(name, each, min(shared or each)) for name, each in series.items()}
    first, *others = markets.values()
    for other in others:
        if other.interval != first.interval:
            raise InputError(
                f"{first.symbol} has {interval_name(first.interval)} candles and {other.symbol} has "
                f"{interval_name(other.interval)} ones, but symbols must share one clock. "
                "Choose one with --symbol, give data of one interval, or resample the finer candles first."
            )
    return markets | {first.symbol: first.with_notes(*_history_notes(data))}


def paths_in(data: Data) -> Iterator[str | os.PathLike[str]]:
    if isinstance(data, str | os.PathLike):
        yield data
    elif isinstance(data, Mapping | Sequence):
        for each in data.values() if isinstance(data, Mapping) else data:
            yield from paths_in(each)


def _history_notes(data: Data) -> Iterator[Notice]:
    for path in paths_in(data):
        if folders := candle_folders(Path(path).expanduser()):
            text = f"{path} is a history folder, so its {folders[0].name}/ candles are used."
            other = f" For the perps, give --data {folders[1]}." if len(folders) > 1 else ""
            yield Notice("history_candles", text + other)


def _one_interval(name: str, series: Mapping[int, list[_Part]], interval: int) -> CandleColumns:
    chosen = _series(name, series[interval])
    if len(series) == 1:
        return chosen
    others = " and ".join(interval_name(other) for other in series if other != interval)
    note = (
        f"{name}: only the {interval_name(chosen.interval)} candles are used. There are {others} ones too, which "
        "may cover another period. To use those, name their file with --data."
    )
    return chosen.with_notes(Notice("coarser_candles_unused", note))


def read_series(data: Data, symbol: str | None = None) -> list[CandleColumns]:
    """Like `read_markets`, but the symbols need not share a clock, and each gives every interval that it has."""
    groups = _chosen(data, symbol, FileOptions())
    first, *others = (_series(name, each) for name, parts in groups.items() for each in _by_interval(parts).values())
    return [first.with_notes(*_history_notes(data)), *others]


def _chosen(data: Data, symbol: str | None, options: FileOptions) -> dict[str, list[_Part]]:
    groups = _grouped(data, "data", options)
    if len(groups.get(UNNAMED, ())) > 1:
        raise InputError(
            "data: several frames have no symbol. Name each, as in {'BTC': btc, 'ETH': eth}, "
            "or join the parts of one symbol, as in {'BTC': [january, february]}."
        )
    if symbol is None:
        return dict(sorted(groups.items()))
    chosen = _choose(groups, symbol)
    # A store's symbols are exact, so asking it for another must not rename the only one that it has.
    if chosen != symbol and any(map(_stored_interval, groups[chosen])):
        raise InputError(f"data: the stored candles are of {chosen}, not {symbol}. Check --symbol, or fetch those.")
    if _PAIR.search(chosen) and _letters(symbol)[:3] not in _letters(chosen):
        raise InputError(f"data: it holds {chosen}, not {symbol}. Check --data, or leave --symbol out.")
    return {symbol: groups[chosen]}


def _letters(symbol: str) -> str:
    return re.sub(r"\W|_", "", symbol.upper())


def _stored_interval(part: _Part) -> int:
    """Or 0, for a part that no store wrote."""
    return stored[1] if isinstance(part, _Unread) and (stored := stored_as(part.table)) else 0


def _by_interval(parts: Sequence[_Part]) -> dict[int, list[_Part]]:
    """A symbol at several intervals is several series, the finest first. A part too short to tell joins that one."""
    intervals = [_interval(part) for part in parts]
    known = sorted(set(filter(None, intervals))) or [0]
    return {
        interval: [part for part, own in zip(parts, intervals, strict=True) if (own or known[0]) == interval]
        for interval in known
    }


def _interval(part: _Part) -> int | None:
    if isinstance(part, CandleColumns):
        return part.interval
    return _stored_interval(part) or _batch(part).spacing


def _grouped(data: Data, label: str, options: FileOptions) -> dict[str, list[_Part]]:
    groups: dict[str, list[_Part]] = {}
    for symbol, part in _parts(data, label, options):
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


def _parts(data: Data, label: str, options: FileOptions) -> Iterator[tuple[str, _Part]]:
    """`label` says where in the argument we are, since frames have no names for an error to use."""
    if isinstance(data, Candles):
        if not len(data):
            raise InputError(f"{label}: there are no candles of {data.symbol}. Take a slice that has some.")
        yield data.symbol, columns_of(data)
    elif isinstance(data, Mapping):
        for symbol, value in data.items():
            groups = _grouped(value, f"{label}[{symbol!r}]", options)
            for part in groups[_choose(groups, symbol)]:
                yield symbol, part
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        for at, item in enumerate(data):
            yield from _parts(item, f"{label}[{at}]", options)
    elif isinstance(data, str | os.PathLike) and (folders := candle_folders(Path(data).expanduser())):
        folder = replace(data, path=folders[0]) if isinstance(data, DataFile) else folders[0]
        yield from _parts(folder, label, options)
    elif isinstance(data, str | os.PathLike) and (pairs := finest_files(data)):
        yield from _parts(pairs, label, options)
    else:
        for source in sources_in(data):
            try:
                with damage_explained(Path(source) if isinstance(source, str | os.PathLike) else None):
                    table = open_table(source, options=options)
            except DamagedSeriesError as damage:
                yield damage.symbol, damage
            else:
                yield from _table_parts(table if table.path else replace(table, name=label))


def _series(symbol: str, parts: Sequence[_Part]) -> CandleColumns:
    if len(parts) == 1 and isinstance(only := parts[0], CandleColumns):
        return only if only.symbol == symbol else replace(only, symbol=symbol)
    return checked_series(symbol, [_batch(part) for part in parts])


def _batch(part: _Part) -> CandleRows:
    if isinstance(part, DamagedSeriesError):
        raise part
    if isinstance(part, _Unread):
        return part.batch
    name = f"the candles of {part.symbol}"
    values = {name: getattr(part, name) for name in VALUES}
    return CandleRows(
        name,
        lambda at: f"{name} at {iso(part.time[at])}",
        part.time,
        values,
        part.notes,
        part.simulated,
        extra=part.extra,
    )


def _table_parts(table: Table) -> Iterator[tuple[str, _Part]]:
    table = with_headings(table)
    if groups := rows_by_symbol(table):
        yield from ((symbol, _Unread(table, symbol, rows)) for symbol, rows in groups.items())
    else:
        symbol = table.metadata.get("symbol") or (symbol_of(table.path) if table.path else UNNAMED)
        yield symbol, _Unread(table, symbol)
